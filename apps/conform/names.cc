// idl/directory.idl
#include <map>
#include <memory>

#include "apps/conform/case.h"
#include "libfs/client/spelling.h"

using namespace conform;
using fs::all_rights;
using fs::read_rights;
using protocol::kind_directory;
using protocol::kind_file;
using protocol::open_create;

namespace {

Result<Offset> size_of(const Handle& directory, std::string_view path) {
    return MUST("status of " + std::string(path), directory.status(path)).size;
}

} // namespace

CASE(a_path_cannot_leave_its_directory, tree) {
    const Handle& directory = target.workspace.is_open() ? target.workspace : target.root;
    for (const char* path : {"..", "../x", "/x", "a/../../x", ".", "a//b", "a/"}) {
        during(std::string("path ") + path);
        refused("open", directory.open(path, read_rights), Error::invalid_argument);
        refused("lookup", directory.lookup(path), Error::invalid_argument);
        refused("make_directory", directory.make_directory(path), Error::invalid_argument);
        refused("remove", directory.remove(path, kind_file), Error::invalid_argument);
        refused("rename", directory.rename("x", directory, path), Error::invalid_argument);
        refused("read_link", directory.ask(path, call::ReadLink{}), Error::invalid_argument);
        refused("make_node", directory.ask(path, call::MakeNode{.kind = protocol::kind_fifo}),
                Error::invalid_argument);
        refused("link", directory.ask(path, directory, "x", call::Link{}), Error::invalid_argument);
    }
    return {};
}

CASE(a_name_that_resembles_the_parent_is_not_it, workspace) {
    const Handle jail = TRY(target.new_directory("jail"));
    for (const char* path : {".. ", ".. /sample", ".../sample", "..\\sample"}) {
        refused(std::string("open ") + path, jail.open(path, read_rights), Error::not_found,
                Error::invalid_argument);
    }
    return {};
}

CASE(a_file_has_no_names_in_it, readable) {
    const Handle file = TRY(target.open_sample(read_rights));
    refused("open through a file", file.open("x", read_rights), Error::not_directory);
    refused("list a file", list_all(file), Error::not_directory);
    refused("open a file with open_directory",
            target.root.open(target.sample.path, read_rights, protocol::open_directory),
            Error::not_directory);
    if (target.is_tree) {
        refused("status of a path through a file", target.root.status(target.sample.path + "/x"),
                Error::not_directory, Error::access_denied);
    }
    return {};
}

CASE(the_root_lists_what_can_be_looked_up, tree) {
    const auto listed = list_all(target.root);
    if (!listed && listed.error() == Error::access_denied) {
        return skip("the root may not be listed");
    }
    for (const auto& [name, entry] : MUST("list", listed)) {
        during("at /" + name);
        const auto found = target.root.lookup(name);
        if (found || found.error() != Error::access_denied) {
            const fs::Attributes attributes = MUST("lookup", found).attributes;
            equal("kind in the listing", entry.attributes.kind, attributes.kind);
            if (attributes.kind == kind_file) {
                equal("size in the listing", entry.attributes.size, attributes.size);
            }
        }
    }
    return {};
}

// A view may show one file in two places, so through a layer only differences count.
CASE(no_two_files_share_an_identity, tree) {
    struct Holder {
        const Listed* first;
        unsigned names;
    };
    const bool is_layer =
        !keeps_volume(target.root) &&
        fs::volume_number(target.root.status("").value_or(fs::Attributes{}).identity) != 0;
    const auto start_of = [&](const std::string& path) {
        const auto file = target.root.open(path, read_rights);
        std::vector<std::byte> bytes(4096);
        const bool is_read = file && read_at(file->handle.base(), 0, bytes, Mode::string);
        return is_read ? std::optional(bytes) : std::nullopt;
    };
    std::map<std::uint64_t, Holder> holders;
    std::vector<Listed> all = target.seen;
    if (target.workspace.is_open()) {
        TRY(target.create("twin", 1));
        for (const auto& [name, entry] : MUST("list", list_all(target.workspace))) {
            if (name == "twin" || name == "sample") {
                all.push_back({fs::join_paths(fs::parent_path(target.sample.path), name), entry});
            }
        }
    }
    for (const Listed& each : all) {
        const fs::Attributes& one = each.entry.attributes;
        during("at /" + each.name);
        if (const auto status = target.root.status(each.name)) {
            equal("identity in the listing", one.identity, status->identity);
        }
        auto& [first, names] = holders.try_emplace(one.identity, &each, 0).first->second;
        if (++names == 1) {
            continue;
        }
        const fs::Attributes& other = first->entry.attributes;
        bool is_same = one.kind == other.kind && one.size == other.size &&
                       (is_layer || (one.kind != kind_directory && names <= one.links));
        if (is_same && one.kind == kind_file && !is_layer) {
            is_same = start_of(each.name) == start_of(first->name);
        }
        if (!is_same) {
            unmet("identity", "its own", "that of /" + first->name);
        }
    }
    return {};
}

CASE(open_obeys_its_flags, workspace) {
    const Handle& here = target.workspace;
    constexpr auto only_new = open_create | protocol::open_exclusive;
    refused("open a missing name", here.open("flags", read_rights), Error::not_found);
    refused("create in a missing directory", here.open("none/x", all_rights, open_create),
            Error::not_found);
    Handle file = MUST("create", here.open("flags", all_rights, only_new)).handle;
    MUST("write", file.write_all(0, pattern(10)));
    refused("open_exclusive again", here.open("flags", all_rights, only_new),
            Error::already_exists);
    equal("size after open_create",
          MUST("open_create", here.open("flags", all_rights, open_create)).attributes.size, 10);
    const auto cut = MUST("open_truncate", here.open("flags", all_rights, protocol::open_truncate));
    equal("size that open_truncate gives", cut.attributes.size, 0);
    equal("size after open_truncate", MUST("attributes", file.attributes()).size, 0);

    const Handle inner = TRY(target.new_directory("flags.d"));
    refused("open a directory to write", here.open("flags.d", all_rights), Error::is_directory);
    refused("read a directory", peek(inner.base(), 0), Error::is_directory);
    const auto longest = MUST("volume", here.volume()).max_name;
    refused("create a name longer than the volume's max_name",
            here.open(std::string(longest + 1, 'n'), all_rights, open_create),
            Error::name_too_long);
    return {};
}

CASE(lookup_gives_the_canonical_name_and_changes_nothing, workspace) {
    const Handle here = TRY(target.new_directory("Spelled"));
    const std::string path = "Spelled/Crème brûlée.txt";
    const fs::Found absent = MUST("lookup of a missing name", target.workspace.lookup(path));
    equal("kind of a missing name", absent.attributes.kind, protocol::kind_absent);
    equal("canonical form of a missing name", absent.canonical, path);
    equal("entries after the lookup", MUST("list", list_all(here)).size(), 0);
    refused("lookup below a missing name", here.lookup("none/x"), Error::not_found);

    TRY(target.create(path, 3));
    equal("canonical name", MUST("lookup", target.workspace.lookup(path)).canonical, path);
    const fs::Found other = MUST("lookup", target.workspace.lookup("Spelled/Crème brûlée.TXT"));
    const fs::Spelling spelling = MUST("features", fs::Spelling::of(here));
    if (MUST("spell", spelling.key(here, "a.txt")) == MUST("spell", spelling.key(here, "a.TXT"))) {
        equal("canonical form of another spelling", other.canonical, path);
    } else {
        equal("kind of a name that the volume tells apart", other.attributes.kind,
              protocol::kind_absent);
    }
    return {};
}

CASE(a_long_listing_has_each_name_once_and_resumes_anywhere, workspace) {
    constexpr std::size_t count = protocol::max_entries + 2;
    const Handle here = TRY(target.new_directory("many"));
    for (std::size_t index = 0; index < count; ++index) {
        MUST("create", here.open(text(index), all_rights, open_create));
    }
    const auto listed = MUST("list", list_all(here));
    equal("entries", listed.size(), count);
    for (std::size_t index = 0; index < count; ++index) {
        const std::string name = text(index);
        equal("entries named " + name, std::ranges::count(listed, name, &Listed::name), 1);
    }
    if (listed.size() == count) {
        const auto rest = std::make_unique<fs::Listing>();
        MUST("list from an entry's next", here.list(listed[6].entry.next, *rest));
        equal("the name after the seventh", rest->empty() ? "" : rest->name(0), listed[7].name);
    }
    return {};
}

CASE(directories_are_made_and_removed, workspace) {
    const Handle& here = target.workspace;
    MUST("make_directory", here.make_directory("made"));
    equal("kind", MUST("status", here.status("made")).kind, kind_directory);
    refused("make it again", here.make_directory("made"), Error::already_exists);
    refused("make one over a file", here.make_directory("sample"), Error::already_exists);
    refused("make one in a missing one", here.make_directory("none/x"), Error::not_found);
    TRY(target.create("made/file", 1));
    refused("remove a full directory", here.remove("made", kind_directory), Error::not_empty);
    refused("remove a directory as a file", here.remove("made", kind_file), Error::is_directory);
    refused("remove a file as a directory", here.remove("made/file", kind_directory),
            Error::not_directory);
    MUST("remove a file", here.remove("made/file", kind_file));
    refused("remove it again", here.remove("made/file", kind_file), Error::not_found);
    MUST("remove a directory", here.remove("made", kind_directory));
    refused("open what was removed", here.open("made", read_rights), Error::not_found);
    return {};
}

CASE(a_removed_file_lives_until_its_last_close, workspace) {
    Handle old = TRY(target.create("reused", 5000));
    const auto before = TRY(contents(old, 0, 5000));
    MUST("remove", target.workspace.remove("reused", kind_file));
    Handle fresh = TRY(target.create("reused", 0));
    MUST("write", fresh.write_all(0, pattern(5000, 1)));
    same_bytes("read the removed file", TRY(contents(old, 0, 5000)), before);
    const auto identity = MUST("attributes", old.attributes()).identity;
    if (MUST("attributes", fresh.attributes()).identity == identity) {
        unmet("identities of two open files", "two", "one");
    }
    return {};
}

CASE(rename_moves_and_replaces, workspace) {
    const Handle& here = target.workspace;
    const Handle inner = TRY(target.new_directory("moved"));
    Handle file = TRY(target.create("first", 11));
    TRY(target.create("moved/second", 22));
    MUST("rename over a file in another directory", here.rename("first", inner, "second"));
    refused("open the old name", here.open("first", read_rights), Error::not_found);
    equal("size at the new name", TRY(size_of(inner, "second")), 11);
    MUST("append to the file, still open", file.append(pattern(1)));
    MUST("rename to the same name", inner.rename("second", inner, "second"));
    MUST("rename a directory", here.rename("moved", here, "settled"));
    equal("size in the renamed directory", TRY(size_of(here, "settled/second")), 12);
    equal("size through its open capability", TRY(size_of(inner, "second")), 12);

    MUST("make_directory", here.make_directory("empty"));
    refused("rename a missing name", here.rename("first", here, "x"), Error::not_found);
    refused("a file over a directory", here.rename("settled/second", here, "empty"),
            Error::is_directory);
    refused("a directory over a file", here.rename("empty", here, "settled/second"),
            Error::not_directory);
    refused("over a full directory", here.rename("empty", here, "settled"), Error::not_empty);
    refused("a directory into itself", here.rename("settled", here, "settled/x"),
            Error::invalid_argument);
    return must("a directory over an empty one", here.rename("settled", here, "empty"));
}
