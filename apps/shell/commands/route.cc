// route: which servers answer for a file, and where its bytes lie.
#include <fcntl.h>

#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/stack.h"

namespace shell {
namespace {

// Opens with each right that the rules allow.
posix::Result<fs::OpenedHandle> open_widely(const std::string& path) {
    posix::Location location;
    TRY(location.resolve(AT_FDCWD, path.c_str()));
    for (const fs::Rights rights : {fs::all_rights, fs::read_rights, fs::write_rights}) {
        if (auto opened = location.open(rights)) {
            return *std::move(opened);
        }
    }
    return TRY(location.open(fs::read_rights));
}

// The first that is no hole. A file without such bytes has none to route to, so its base server is
// the one that answers.
fs::Result<fs::Route> first_route(fs::Handle& handle, fs::Rights right) {
    for (fs::Offset offset = 0;;) {
        const fs::Route route = TRY(handle.route(right, offset));
        if (!route.covers(offset) || !route.hole) {
            return route.covers(offset) ? route : fs::Route{handle.base(), 0, 0};
        }
        offset = route.end;
    }
}

// A route may start before `from`, up to where the file has been printed. False if it has
// no extents, and so reaches all of its server's file.
posix::Result<bool> print_extents(Invocation& call, const fs::Route& route, fs::Offset from) {
    const fs::Layout layout = TRY(fs::layout_of(route.target));
    fs::Offset offset = layout.start;
    for (const fs::Extent& extent : layout.extents) {
        const fs::Offset start = std::max(offset, from);
        const fs::Offset end = std::min(offset + extent.length, route.end);
        if (start < end) {
            call.print("extent " + std::to_string(start) + " " +
                       std::to_string(extent.offset + start - offset) + " " +
                       std::to_string(end - start) + "\n");
        }
        offset += extent.length;
    }
    return !layout.extents.empty();
}

// A server that keeps the bytes to itself has no routes to tell of their holes.
void print_holes(Invocation& call, const fs::Handle& file, fs::Offset offset, fs::Offset end) {
    const auto seek = [&](fs::Offset from, std::uint64_t wanted) {
        const auto sought = file.ask(fs::call::Seek{.offset = from, .wanted = wanted});
        return sought ? std::min(sought->found, end) : end;
    };
    for (offset = seek(offset, protocol::seek_hole); offset < end;) {
        const fs::Offset data = std::max(seek(offset, protocol::seek_data), offset + 1);
        call.print("hole " + std::to_string(offset) + " " + std::to_string(data - offset) + "\n");
        offset = std::max(seek(data, protocol::seek_hole), data);
    }
}

posix::Result<void> print_route(Invocation& call, const std::string& path) {
    fs::OpenedHandle opened = TRY(open_widely(path));
    if (opened.attributes.kind == protocol::kind_directory) {
        return posix::fail(EISDIR);
    }
    fs::Handle& handle = opened.handle;
    // This first, since marking a volume dirty may move bytes, and so end a route for reading.
    const auto writing = first_route(handle, protocol::right_write);
    const auto reading = first_route(handle, protocol::right_read);
    call.print("base " + name_of(handle.base().server) + "\n");
    call.print("read " + (reading ? name_of(reading->target.server) : "-") + "\n");
    call.print("write " + (writing ? name_of(writing->target.server) : "-") + "\n");
    if (!reading && !writing) {
        return {};
    }
    const fs::Rights right = reading ? protocol::right_read : protocol::right_write;
    const std::uint64_t usual = (reading ? reading : writing)->target.server;
    for (fs::Offset offset = 0; offset < opened.attributes.size;) {
        const fs::Route route = TRY(handle.route(right, offset));
        if (!route.covers(offset)) {
            break;
        }
        const std::string range =
            std::to_string(offset) + " " +
            std::to_string(std::min(route.end, opened.attributes.size) - offset);
        if (route.hole) {
            call.print("hole " + range + "\n");
        } else {
            if (route.target.server != usual) {
                call.print("range " + range + " " + name_of(route.target.server) + "\n");
            }
            if (!TRY(print_extents(call, route, offset))) {
                print_holes(call, handle, offset, std::min(route.end, opened.attributes.size));
            }
        }
        offset = route.end;
    }
    return {};
}

} // namespace

void commands::route(Invocation& call) {
    if (call.expect_operands(1)) {
        check(call, print_route(call, call.operands()[0]), call.operands()[0]);
    }
}

} // namespace shell
