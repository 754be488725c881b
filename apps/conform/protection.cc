// What may only be read stays as it is, and a refusal says so.
#include "apps/conform/case.h"
#include "libfs/common/path.h"

using namespace conform;

namespace {

template <typename T>
void denied(std::string_view step, const Result<T>& result) {
    if constexpr (requires { T::operation; }) {
        refused(step, result, Error::access_denied, Error::read_only, T::operation.otherwise);
    } else {
        refused(step, result, Error::access_denied, Error::read_only);
    }
}

void try_attributes(const Handle& file) {
    refused("set_times", file.set_times(0, 0), Error::access_denied, Error::read_only,
            Error::not_supported);
    denied("set_attributes", file.ask(call::SetAttributes{protocol::field_mode, {.mode = 0400}}));
    denied("set_extended", file.ask(call::SetExtended{.name = "user.conform"}));
    denied("remove_extended", file.ask(call::RemoveExtended{"user.conform"}));
}

void try_names(const Handle& root, const std::string& path, std::uint64_t kind) {
    denied("rename", root.rename(path, root, path + "~"));
    denied("rename_to_new", root.ask(path, root, path + "~", call::RenameToNew{}));
    denied("link", root.ask(path, root, path + "~", call::Link{}));
    if (kind == protocol::kind_directory) {
        refused("remove", root.remove(path, kind), Error::access_denied, Error::read_only,
                Error::not_empty);
    } else {
        denied("remove", root.remove(path, protocol::kind_file));
    }
}

} // namespace

CASE(a_protected_file_cannot_be_changed_in_any_way, protected_file) {
    const std::string path = target.protected_file.value_or("");
    const Handle& root = target.root;
    during("at /" + path);
    auto file = root.open(path, fs::all_rights);
    if (!file) {
        file = MUST("open to read", root.open(path, fs::read_rights));
    }
    for (const Mode mode : call_modes) {
        denied("write in " + std::string(fs::name(mode)) + " mode",
               poke(file->handle.base(), 0, mode));
    }
    if (const auto route = file->handle.route(protocol::right_write, 0)) {
        denied("write by a route", poke(route->target, 0));
    } else {
        denied("route for writing", route);
    }
    denied("write in mapped mode", file->handle.write(0, pattern(Sample::least), Mode::mapped));
    denied("punch", file->handle.ask(call::Punch{.offset = 0, .length = 1}));
    denied("allocate", file->handle.ask(call::Allocate{.offset = target.sample.end, .length = 1}));
    if (target.is_tree) {
        refused("resize", file->handle.resize(0), Error::access_denied, Error::read_only,
                Error::invalid_argument);
        try_attributes(file->handle);
        denied("open with open_truncate",
               root.open(path, fs::read_rights, protocol::open_truncate));
        try_names(root, path, protocol::kind_file);
    }
    return {};
}

CASE(a_read_only_directory_refuses_every_change, frozen) {
    const std::string directory = target.frozen_directory.value_or("");
    const std::string fresh = fs::join_paths(directory, "conform.new");
    const Handle& root = target.root;
    during("in /" + directory);
    denied("create", root.open(fresh, fs::read_rights, protocol::open_create));
    denied("make_directory", root.make_directory(fresh));
    denied("make_node", root.ask(fresh, call::MakeNode{.kind = protocol::kind_fifo}));
    try_attributes(MUST("open", root.open(directory, fs::read_rights)).handle);

    // One of each kind. What a view has put there belongs to another volume.
    constexpr auto mounts = protocol::attribute_mount_point | protocol::attribute_above_mount;
    std::vector<const Listed*> tried;
    for (const Listed& each : target.seen) {
        const fs::Attributes& attributes = each.entry.attributes;
        const auto is_like = [&](const Listed* other) {
            return other->entry.attributes.kind == attributes.kind;
        };
        if (fs::parent_path(each.name) != directory || (attributes.flags & mounts) != 0 ||
            std::ranges::any_of(tried, is_like)) {
            continue;
        }
        during("at /" + each.name);
        if (!tried.empty()) {
            denied("exchange", root.ask(each.name, root, tried.back()->name, call::Exchange{}));
        }
        tried.push_back(&each);
        try_names(root, each.name, attributes.kind);
    }
    return {};
}
