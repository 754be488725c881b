// idl/calls.idl: symbolic links, special files, hard links, and the further renames.
#include "apps/conform/case.h"

using namespace conform;
using fs::all_rights;
using fs::read_rights;
using protocol::kind_file;
using protocol::kind_symbolic_link;
using protocol::open_itself;

namespace {

call::MakeNode link_to(std::string_view target) {
    return {.kind = kind_symbolic_link, .target = target};
}

// `path` in `directory` is a link. No call may follow it, wherever it leads.
void check_stops(const Handle& directory, const std::string& path) {
    refused("open a link", directory.open(path, read_rights), Error::meets_link);
    refused("open a link with open_directory",
            directory.open(path, read_rights, protocol::open_directory), Error::meets_link);
    refused("open through a link", directory.open(path + "/x", read_rights), Error::meets_link);
    refused("status through a link", directory.status(path + "/x"), Error::meets_link);
    refused("lookup through a link", directory.lookup(path + "/x/y"), Error::meets_link);
}

Result<std::string> check_target(const Handle& directory, const std::string& path) {
    const auto link = MUST("read_link", directory.ask(path, call::ReadLink{}));
    equal("names after the last", link.names_after, 0);
    const auto midway = MUST("read_link midway", directory.ask(path + "/x/y", call::ReadLink{}));
    equal("names after one midway", midway.names_after, 2);
    equal("target of one midway", midway.target, link.target);
    const fs::Attributes attributes = MUST("status of a link", directory.status(path));
    equal("kind", attributes.kind, kind_symbolic_link);
    equal("size", attributes.size, link.target.size());
    return link.target;
}

Result<void> check_no_bytes(const Handle& directory, const std::string& path, std::uint64_t kind) {
    if (kind != kind_symbolic_link) {
        refused("open to read", directory.open(path, read_rights), Error::nothing_there);
    }
    const auto itself = MUST("open_itself", directory.open(path, read_rights, open_itself));
    equal("kind that open_itself gives", itself.attributes.kind, kind);
    if (peek(itself.handle.base(), 0).value_or(0) != 0) {
        unmet("read after open_itself", "no bytes", "some");
    }
    return {};
}

Result<std::uint64_t> identity_at(const Handle& directory, std::string_view path) {
    return MUST("status of " + std::string(path), directory.status(path)).identity;
}

} // namespace

CASE(links_and_special_files_that_are_there_are_not_opened, tree) {
    std::uint64_t kinds = 1 << kind_file | 1 << protocol::kind_directory;
    bool found = false;
    for (const auto& [path, entry] : target.seen) {
        const std::uint64_t kind = entry.attributes.kind;
        auto itself = (kinds >> kind % 64 & 1) != 0
                          ? fs::fail(Error::access_denied)
                          : target.root.open(path, read_rights, open_itself);
        if (!itself && itself.error() == Error::access_denied) {
            continue;
        }
        during("at /" + path);
        found = true;
        kinds |= std::uint64_t{1} << kind % 64;
        const bool is_link = kind == kind_symbolic_link;
        if (!TRY(declares(MUST("open_itself", std::move(itself)).handle,
                          is_link ? protocol::volume_has_symbolic_links
                                  : protocol::volume_has_special_files))) {
            unmet("features", "one for this kind of file", "none");
        }
        TRY(check_no_bytes(target.root, path, kind));
        if (is_link) {
            check_stops(target.root, path);
            const auto told = target.root.ask(path, call::ReadLink{});
            if (told || told.error() != Error::invalid_argument || keeps_volume(target.root)) {
                TRY(check_target(target.root, path));
            }
        }
    }
    return found ? Result<void>() : skip("found none");
}

CASE(a_symbolic_link_is_stored_and_never_followed, workspace) {
    const Handle here = TRY(target.new_directory("links"));
    TRY(target.create("links/file", 7));
    refused("read_link of a file", here.ask("file", call::ReadLink{}), Error::invalid_argument);
    TRY(offered(here, protocol::volume_has_symbolic_links, here.ask("first", link_to("file"))));
    MUST("make_directory", here.make_directory("inner"));
    for (const std::string& text : {std::string("file"), std::string("inner"),
                                    std::string("/../a//b/"), std::string(999, 't')}) {
        during("to " + text.substr(0, 20));
        MUST("make_node", here.ask("link", link_to(text)));
        equal("target", TRY(check_target(here, "link")), text);
        TRY(check_no_bytes(here, "link", kind_symbolic_link));
        check_stops(here, "link");
        refused("truncate through it",
                here.open("link", all_rights, protocol::open_create | protocol::open_truncate),
                Error::meets_link);
        refused("make_directory through it", here.make_directory("link/x"), Error::meets_link);
        refused("make_node through it", here.ask("link/x", link_to("x")), Error::meets_link);
        refused("rename through it", here.rename("file", here, "link/x"), Error::meets_link);
        refused("remove through it", here.remove("link/x", kind_file), Error::meets_link);
        refused("make_node again", here.ask("link", link_to("x")), Error::already_exists);
        refused("remove it as a directory", here.remove("link", protocol::kind_directory),
                Error::not_directory);
        MUST("rename it", here.rename("link", here, "moved"));
        equal("target after a rename", TRY(check_target(here, "moved")), text);
        MUST("remove it", here.remove("moved", kind_file));
    }
    during("");
    equal("size of what it led to", MUST("status", here.status("file")).size, 7);
    return {};
}

CASE(special_files_are_stored, workspace) {
    const Handle here = TRY(target.new_directory("special"));
    TRY(offered(here, protocol::volume_has_special_files,
                here.ask("first", call::MakeNode{.kind = protocol::kind_fifo})));
    for (auto kind = protocol::kind_fifo; kind <= protocol::kind_block_device; ++kind) {
        const std::string name = "kind " + text(kind);
        const std::uint64_t device =
            kind >= protocol::kind_character_device ? 8 << protocol::device_minor_bits | 17 : 0;
        during(name);
        MUST("make_node", here.ask(name, call::MakeNode{.kind = kind, .device = device}));
        equal("device", MUST("status", here.status(name)).device, device);
        TRY(check_no_bytes(here, name, kind));
        refused("status through it", here.status(name + "/x"), Error::not_directory);
    }
    during("");
    refused("make_node of a directory",
            here.ask("x", call::MakeNode{.kind = protocol::kind_directory}),
            Error::invalid_argument);
    return {};
}

CASE(a_hard_link_is_the_same_file, workspace) {
    const Handle here = TRY(target.new_directory("hard"));
    Handle file = TRY(target.create("hard/one", 100));
    TRY(offered(here, protocol::volume_has_hard_links, here.ask("one", here, "two", call::Link{})));
    equal("identity", TRY(identity_at(here, "two")), TRY(identity_at(here, "one")));
    equal("links", MUST("attributes", file.attributes()).links, 2);
    refused("link to a name in use", here.ask("one", here, "two", call::Link{}),
            Error::already_exists);
    refused("link a missing name", here.ask("none", here, "x", call::Link{}), Error::not_found);
    refused("link a directory", target.workspace.ask("hard", here, "x", call::Link{}),
            Error::not_permitted);
    MUST("rename one name to the other", here.rename("one", here, "two"));
    MUST("append", file.append(pattern(1)));
    const auto bytes = TRY(contents(file, 0, 200));
    MUST("close", file.close());
    MUST("remove the first name", here.remove("one", kind_file));
    const auto other = MUST("open the second", here.open("two", read_rights));
    equal("links after that", other.attributes.links, 1);
    same_bytes("read by the second", TRY(contents(other.handle, 0, 200)), bytes);
    return {};
}

CASE(rename_to_new_replaces_nothing, workspace) {
    const Handle here = TRY(target.new_directory("to new"));
    TRY(target.create("to new/one", 1));
    TRY(target.create("to new/two", 2));
    TRY(offered(here, 0, here.ask("one", here, "three", call::RenameToNew{})));
    refused("open the old name", here.open("one", read_rights), Error::not_found);
    refused("to a name in use", here.ask("three", here, "two", call::RenameToNew{}),
            Error::already_exists);
    equal("size at that name", MUST("status", here.status("two")).size, 2);
    equal("size at the new name", MUST("status", here.status("three")).size, 1);
    return {};
}

CASE(exchange_swaps_two_names, workspace) {
    const Handle here = TRY(target.new_directory("swapped"));
    const Handle inner = TRY(target.new_directory("swapped/one"));
    TRY(target.create("swapped/one/file", 1));
    TRY(target.create("swapped/two", 2));
    TRY(offered(here, protocol::volume_exchanges, here.ask("one", here, "two", call::Exchange{})));
    equal("size at the first name", MUST("status", here.status("one")).size, 2);
    equal("size beneath the second", MUST("status", here.status("two/file")).size, 1);
    equal("size through the open directory", MUST("status", inner.status("file")).size, 1);
    refused("with a missing name", here.ask("one", here, "none", call::Exchange{}),
            Error::not_found);
    refused("with what lies beneath it", here.ask("two", here, "two/file", call::Exchange{}),
            Error::invalid_argument);
    return {};
}
