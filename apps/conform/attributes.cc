// idl/calls.idl: features, modes, owners, extended attributes and locks.
#include <task/task.h>

#include "apps/conform/case.h"

using namespace conform;
using protocol::lock_exclusive;
using protocol::lock_none;
using protocol::lock_shared;

namespace {

// What volume_has_owners promises.
constexpr unsigned owner_fields =
    protocol::field_mode | protocol::field_owner | protocol::field_group;

void check_owners(std::string_view when, const fs::Attributes& got, unsigned mode, unsigned owner,
                  unsigned group) {
    during(std::string(when));
    equal("known fields", got.known & owner_fields, owner_fields);
    equal("mode", got.mode, mode);
    equal("owner", got.owner, owner);
    equal("group", got.group, group);
    during("");
}

Result<void> check_read_only_mark(const Handle& directory, std::string_view name,
                                  const Handle& file) {
    equal("flags", MUST("status", directory.status(name)).flags, protocol::attribute_read_only);
    refused("open to write", directory.open(name, fs::write_rights), Error::access_denied);
    refused("set an owner", file.ask(call::SetAttributes{protocol::field_owner, {.owner = 5}}),
            Error::not_permitted, Error::not_supported);
    constexpr fs::Rights rights = protocol::right_change | protocol::right_attributes;
    const Handle again = MUST("open to change", directory.open(name, rights)).handle;
    MUST("let the owner write",
         again.ask(call::SetAttributes{protocol::field_mode, {.mode = 0644}}));
    equal("flags", MUST("open to write", directory.open(name, fs::write_rights)).attributes.flags,
          0);
    return {};
}

Result<call::Lock> lock(const Handle& file, std::uint64_t type, Offset start, Offset end) {
    return file.ask(call::Lock{{type, start, end}});
}

} // namespace

CASE(features_are_the_flags_of_the_volume, readable) {
    const Handle file = TRY(target.open_sample(fs::read_rights));
    constexpr std::uint64_t lasting = ~protocol::volume_read_only;
    equal("features", MUST("features", file.ask(call::Features{})).flags & lasting,
          MUST("volume", file.volume()).flags & lasting);
    return {};
}

CASE(modes_and_owners_are_set_by_mask, workspace) {
    const Handle& here = target.workspace;
    Handle file = TRY(target.create("owned", 1));
    const fs::Attributes values{.mode = 0451, .owner = 70'000, .group = 80'000};
    TRY(offered(here, 0, file.ask(call::SetAttributes{protocol::field_mode, values})));
    refused("an unknown bit", file.ask(call::SetAttributes{std::uint64_t{1} << 63, {}}),
            Error::invalid_argument);
    if (!TRY(declares(here, protocol::volume_has_owners))) {
        return check_read_only_mark(here, "owned", file);
    }
    check_owners("mode only", MUST("status", here.status("owned")), 0451, 0, 0);
    MUST("set the group", file.ask(call::SetAttributes{protocol::field_group, {.group = 80'000}}));
    check_owners("group only", MUST("attributes", file.attributes()), 0451, 0, 80'000);
    Handle directory = TRY(target.new_directory("owned.d"));
    MUST("set all", directory.ask(call::SetAttributes{owner_fields, values}));
    check_owners("a directory", MUST("status", here.status("owned.d")), 0451, 70'000, 80'000);
    return {};
}

CASE(something_new_has_its_mode_from_the_start, workspace) {
    const Handle& here = target.workspace;
    if (!TRY(declares(here, protocol::volume_has_owners))) {
        return skip("the volume has no modes");
    }
    const fs::Creating creating({owner_fields, 0500, 7, 8});
    const auto made = MUST("create", here.open("private", fs::all_rights, protocol::open_create));
    check_owners("a file", made.attributes, 0500, 7, 8);
    MUST("make_directory", here.make_directory("private.d"));
    check_owners("a directory", MUST("status", here.status("private.d")), 0500, 7, 8);
    const auto old = MUST("open", here.open("sample", fs::all_rights, protocol::open_create));
    check_owners("a file that was there", old.attributes, 0644, 0, 0);
    return {};
}

CASE(extended_attributes_are_set_listed_and_removed, workspace) {
    const Handle file = TRY(target.create("extended", 1));
    const auto value = pattern(300);
    const auto set = [&](std::string_view name, ConstBytes bytes, std::uint64_t flags = 0) {
        return file.ask(call::SetExtended{.flags = flags, .value = bytes, .name = name});
    };
    TRY(offered(file, protocol::volume_has_extended_attributes, set("user.a", value)));
    const Handle other = MUST("open", target.workspace.open("extended", fs::read_rights)).handle;
    const auto get = [&](std::string_view name) { return other.ask(call::GetExtended{name}); };
    const auto is_listed = [&](const std::string& name) -> Result<bool> {
        const auto names = MUST("list_extended", other.ask(call::ListExtended{})).names;
        return ('\0' + std::string(names.begin(), names.end())).contains('\0' + name + '\0');
    };
    same_bytes("get", MUST("get", get("user.a")).value, value);
    refused("extended_create again", set("user.a", {}, protocol::extended_create),
            Error::already_exists);
    refused("extended_replace of a missing name", set("user.b", {}, protocol::extended_replace),
            Error::no_attribute);
    refused("set a name of no known kind", set("other.a", value), Error::not_supported);
    MUST("set an empty value", set("user.a", {}, protocol::extended_replace));
    same_bytes("get an empty value", MUST("get", get("user.a")).value, {});
    equal("listed", TRY(is_listed("user.a")), 1);
    MUST("remove", file.ask(call::RemoveExtended{"user.a"}));
    equal("listed after its removal", TRY(is_listed("user.a")), 0);
    refused("get after its removal", get("user.a"), Error::no_attribute);
    refused("remove it again", file.ask(call::RemoveExtended{"user.a"}), Error::no_attribute);
    return {};
}

CASE(a_lock_belongs_to_one_open_and_ends_with_it, readable) {
    if (!target.is_tree) {
        return skip("one file has one open");
    }
    Handle one = TRY(target.open_sample(fs::read_rights));
    const Handle other = TRY(target.open_sample(fs::read_rights));
    const auto obstacle = [&](Offset start, Offset end) -> Result<std::string> {
        const auto [type, from, to] =
            MUST("test_lock", other.ask(call::TestLock{{lock_exclusive, start, end}})).obstacle;
        return type == lock_none ? "none" : text(type) + " from " + text(from) + " to " + text(to);
    };
    const auto first = lock(one, lock_exclusive, 10, 30);
    TRY(offered(one, 0, first));
    equal("holds", first->holds, 1);
    equal("obstacle", TRY(obstacle(29, 40)), "2 from 10 to 30");
    equal("obstacle beside it", TRY(obstacle(30, 40)), "none");
    refused("share what is exclusive", lock(other, lock_shared, 0, 11), Error::locked);
    refused("lock no bytes", lock(other, lock_shared, 5, 5), Error::invalid_argument);

    Handle child(MUST("delegate", fs::delegate(one.base(), task::self(), fs::read_rights)));
    MUST("change a part by a delegated capability", lock(child, lock_shared, 15, 20));
    MUST("close that capability", child.close());
    equal("obstacle in that part", TRY(obstacle(16, 17)), "1 from 15 to 20");
    MUST("share that part", lock(other, lock_shared, 15, 20));
    refused("take what is shared", lock(one, lock_exclusive, 15, 16), Error::locked);
    equal("holds after unlocking", MUST("unlock", lock(other, lock_none, 0, ~0UL)).holds, 0);

    MUST("lock the last byte", lock(one, lock_exclusive, ~0UL - 1, ~0UL));
    refused("lock all", lock(other, lock_shared, 30, ~0UL), Error::locked);
    MUST("close", one.close());
    MUST("lock all after the close", lock(other, lock_exclusive, 0, ~0UL));
    return {};
}
