// idl/file.idl's routes, and the holes of idl/calls.idl.
#include "apps/conform/case.h"

using namespace conform;
using protocol::right_read;
using protocol::right_write;

namespace {

// A file of islands has data in the first and the last stretch, and in every second one between.
constexpr std::size_t stretch = 64 * 1024;
constexpr std::size_t islands = 3;

constexpr std::size_t glimpse = 512;
constexpr unsigned most_ranges = 40;

Result<Handle> make_islands(const Target& target, std::string_view name) {
    Handle file = TRY(target.create(name, 0));
    for (std::size_t index = 0; index < islands; ++index) {
        MUST("write", file.write_all(2 * index * stretch, pattern(stretch, index)));
    }
    return file;
}

Result<void> check_zeros(std::string_view step, const Handle& file, Offset start, Offset end) {
    const std::size_t size = std::min<Offset>(glimpse, end - start);
    for (const Offset offset : {start, end - size}) {
        same_bytes(step, TRY(contents(file, offset, size)), std::vector<std::byte>(size));
    }
    return {};
}

Result<void> check_route(const Handle& file, const fs::Route& route, Offset start, Offset end) {
    if (route.hole) {
        equal("whether a hole's target is the base", route.target == file.base(), 1);
        return check_zeros("read a hole at the server", file, start, end);
    }
    std::vector<std::byte> bytes(std::min<Offset>(glimpse, end - start));
    for (const Offset offset : {start, end - bytes.size()}) {
        const std::size_t count = MUST("read", read_at(route.target, offset, bytes, Mode::string));
        same_bytes("read by the route, against the server", std::span(bytes).first(count),
                   TRY(contents(file, offset, bytes.size())));
    }
    return {};
}

Result<fs::Route> covering_route(const Handle& file, fs::Rights right, Offset offset) {
    const fs::Route route = MUST("route", fs::fetch_route(file.base(), right, offset));
    if (!route.covers(offset)) {
        unmet("route at " + text(offset), "one that covers it", "one that doesn't");
        return fs::fail(Error::out_of_range);
    }
    return route;
}

// Whether they lead below, to the base or into a hole, routes cover the file and tell the truth.
// A capability keeps several, so none may end because the next was fetched.
Result<void> check_routes(const Handle& file, Offset start, Offset size) {
    std::vector<fs::Route> routes;
    for (Offset offset = start; offset < size && routes.size() < protocol::max_routes;) {
        const fs::Route route = TRY(covering_route(file, right_read, offset));
        std::erase_if(routes,
                      [&](const auto& old) { return old.overlaps(route.start, route.end); });
        routes.push_back(route);
        offset = route.end;
    }
    for (const fs::Route& route : routes) {
        TRY(check_route(file, route, std::max(route.start, start), std::min(route.end, size)));
    }
    return {};
}

Result<void> check_seeks(const Handle& file, Offset size) {
    const auto seek = [&](Offset offset, std::uint64_t wanted) {
        return file.ask(call::Seek{.offset = offset, .wanted = wanted});
    };
    if (const auto first = seek(0, protocol::seek_hole);
        !first && first.error() == Error::not_supported) {
        return {};
    }
    Offset hole = 0;
    for (unsigned count = 0; hole < size && count < most_ranges; ++count) {
        const auto sought = seek(hole, protocol::seek_data);
        const bool is_last = !sought && sought.error() == Error::nothing_there;
        const Offset data = is_last ? size : MUST("seek data", sought).found;
        const Offset next =
            is_last ? size : MUST("seek a hole", seek(data, protocol::seek_hole)).found;
        if (data < hole || next > size || (!is_last && next <= data)) {
            unmet("seek from " + text(hole), "data, then a hole, within the file",
                  text(data) + " and " + text(next));
            return {};
        }
        if (data > hole) {
            TRY(check_zeros("read what seek calls a hole", file, hole, data));
        }
        hole = next;
    }
    refused("seek data at the end", seek(size, protocol::seek_data), Error::nothing_there);
    refused("seek a hole at the end", seek(size, protocol::seek_hole), Error::nothing_there);
    return {};
}

// By the routes that `reader` has kept, mapped or not.
Result<void> check_reader(std::string_view step, Handle& reader, Offset offset) {
    for (const Mode mode : {Mode::string, Mode::mapped}) {
        std::vector<std::byte> bytes(2 * glimpse);
        bytes.resize(MUST(step, reader.read(offset, bytes, mode)));
        same_bytes(step, bytes, TRY(contents(reader, offset, 2 * glimpse)));
    }
    return {};
}

} // namespace

CASE(routes_and_seeks_agree_with_the_bytes, readable) {
    const Handle sample = TRY(target.open_sample(fs::read_rights));
    TRY(check_routes(sample, target.sample.start, target.sample.end));
    TRY(check_seeks(sample, target.sample.end));
    const auto sparse = std::ranges::find_if(target.seen, [](const Listed& each) {
        const fs::Attributes& attributes = each.entry.attributes;
        return attributes.kind == protocol::kind_file && attributes.allocated < attributes.size;
    });
    if (sparse != target.seen.end()) {
        during("at /" + sparse->name);
        if (const auto file = target.root.open(sparse->name, fs::read_rights)) {
            TRY(check_routes(file->handle, 0, file->attributes.size));
            TRY(check_seeks(file->handle, file->attributes.size));
        }
    }
    return {};
}

CASE(a_gap_reads_as_zeros_until_anyone_writes_there, workspace) {
    constexpr Offset size = (2 * islands - 1) * stretch;
    Handle file = TRY(make_islands(target, "gaps"));
    Handle reader = MUST("open", target.workspace.open("gaps", fs::read_rights)).handle;
    TRY(check_zeros("read the gap", file, stretch, 2 * stretch));
    TRY(check_routes(file, 0, size));
    TRY(check_seeks(file, size));
    for (const Offset offset : {stretch - glimpse, stretch + stretch / 2, 2 * stretch - glimpse}) {
        during("at " + text(offset));
        TRY(check_reader("read", reader, offset));
        const auto data = pattern(2 * glimpse, offset);
        MUST("write", file.write_all(offset, data));
        same_bytes("read at the server", TRY(contents(reader, offset, data.size())), data);
        TRY(check_reader("read after another handle's write", reader, offset));
    }
    during("after the writes");
    TRY(check_routes(file, 0, size));
    return check_seeks(file, size);
}

CASE(punch_takes_its_range_from_every_route, workspace) {
    constexpr Offset start = stretch - 100;
    constexpr Offset end = 2 * stretch + 100;
    Handle file = TRY(target.create("punched", 3 * stretch));
    Handle user = MUST("open", target.workspace.open("punched", fs::all_rights)).handle;
    auto model = TRY(contents(file, 0, 3 * stretch));
    TRY(check_reader("read", user, stretch));
    const FileId reader = MUST("route", user.route(right_read, stretch)).target;
    const FileId writer = MUST("route", user.route(right_write, stretch)).target;
    TRY(offered(file, protocol::volume_has_holes,
                file.ask(call::Punch{.offset = start, .length = end - start})));
    std::fill(&model[start], &model[end], std::byte{0});

    // The blocks that were freed may be this file's now.
    const Handle heir = TRY(target.create("heir", 2 * stretch));
    std::array<std::byte, glimpse> bytes{};
    if (const auto count = read_at(reader, stretch, bytes, Mode::string)) {
        same_bytes("read on the old route", bytes, std::vector<std::byte>(glimpse));
    } else {
        refused("read on the old route", count, Error::bad_capability);
    }
    for (const Offset offset : {Offset{0}, start - glimpse, Offset{stretch}, end - glimpse}) {
        TRY(check_reader("read at " + text(offset), user, offset));
    }
    if (const auto written = poke(writer, stretch)) {
        model[stretch] = pattern(1).front();
    } else {
        refused("write on the old route", written, Error::bad_capability);
    }
    same_bytes("read all", TRY(contents(file, 0, 4 * stretch)), model);
    same_bytes("read another file", TRY(contents(heir, 0, 2 * stretch)), pattern(2 * stretch));
    return check_seeks(file, model.size());
}

CASE(allocate_gives_storage_and_changes_no_byte, workspace) {
    Handle file = TRY(target.create("allocated", 100));
    auto model = TRY(contents(file, 0, 100));
    const auto allocate = [&](Offset length, std::uint64_t flags) {
        return file.ask(call::Allocate{.offset = 0, .length = length, .flags = flags});
    };
    TRY(offered(file, 0, allocate(stretch, 0)));
    model.resize(stretch);
    if (const Offset got = MUST("attributes", file.attributes()).allocated; got < stretch) {
        unmet("bytes of storage", "at least " + text(stretch), text(got));
    }
    if (const auto kept = allocate(2 * stretch, protocol::allocate_keeps_size); !kept) {
        refused("allocate_keeps_size", kept, Error::not_supported);
    }
    MUST("allocate less than there is", allocate(1, 0));
    refused("allocate nothing", allocate(0, 0), Error::invalid_argument);
    same_bytes("read", TRY(contents(file, 0, 3 * stretch)), model);
    return {};
}
