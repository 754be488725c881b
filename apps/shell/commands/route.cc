// route: which servers answer for a file, and where its bytes lie.
//
// Asking for a route to write can move the bytes, as in an image on a backing file. So all that
// concerns reading is found out first, by an open that can only read.
#include <fcntl.h>

#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/stack.h"

namespace shell {
namespace {

using fs::Offset;

// What one right leads to.
struct Survey {
    std::string base;
    std::string server;
    std::string layout; // lines
};

std::string line(std::string word, std::initializer_list<Offset> numbers) {
    for (const Offset number : numbers) {
        word += " " + std::to_string(number);
    }
    return word;
}

// A server may take a route back at any moment, and then gives another.
fs::Result<std::pair<fs::Route, fs::Layout>> route_at(fs::Handle& file, fs::Rights right,
                                                      Offset offset) {
    constexpr unsigned attempts = 8;
    for (unsigned attempt = 0; attempt < attempts; ++attempt) {
        const fs::Route route = TRY(file.route(right, offset));
        auto layout =
            route.covers(offset) && !route.hole ? fs::layout_of(route.target) : fs::Layout{};
        if (layout || !fs::is_end(layout.error())) {
            return std::pair(route, TRY(std::move(layout)));
        }
        file.forget_route(right);
    }
    return fs::fail(fs::Error::busy);
}

// A route may start before `from`, up to where the file has been described.
std::string extents_of(const fs::Layout& layout, Offset from, Offset to) {
    std::string lines;
    Offset offset = layout.start;
    for (const fs::Extent& extent : layout.extents) {
        const Offset start = std::max(offset, from);
        const Offset end = std::min(offset + extent.length, to);
        if (start < end) {
            lines += line("extent", {start, extent.offset + start - offset, end - start}) + "\n";
        }
        offset += extent.length;
    }
    return lines;
}

// A server that keeps the bytes to itself has no routes to tell of their holes.
std::string holes_of(const fs::Handle& file, Offset offset, Offset end) {
    const auto seek = [&](Offset from, std::uint64_t wanted) {
        const auto sought = file.ask(fs::call::Seek{.offset = from, .wanted = wanted});
        return sought ? std::min(sought->found, end) : end;
    };
    std::string lines;
    for (offset = seek(offset, protocol::seek_hole); offset < end;) {
        const Offset data = std::max(seek(offset, protocol::seek_data), offset + 1);
        lines += line("hole", {offset, data - offset}) + "\n";
        offset = std::max(seek(data, protocol::seek_hole), data);
    }
    return lines;
}

// The server is that of the first bytes that are no hole. A file without such bytes has none to
// route to, so its base server is the one that answers.
posix::Result<Survey> survey(const std::string& path, fs::Rights right, bool with_layout) {
    posix::Location location;
    TRY(location.resolve(AT_FDCWD, path.c_str()));
    auto [file, attributes] =
        TRY(right == protocol::right_read ? location.open(fs::read_rights)
                                          : location.open(fs::write_rights, protocol::open_probe));
    if (attributes.kind == protocol::kind_directory) {
        return posix::fail(EISDIR);
    }
    Survey found{name_of(file.base().server)};
    for (Offset offset = 0; offset == 0 || offset < attributes.size;) {
        const auto [route, layout] = TRY(route_at(file, right, offset));
        if (!route.covers(offset)) {
            break;
        }
        const Offset end = std::min(route.end, attributes.size);
        if (route.hole) {
            found.layout += line("hole", {offset, end - offset}) + "\n";
        } else {
            const std::string server = name_of(route.target.server);
            if (found.server.empty()) {
                found.server = server;
            } else if (server != found.server) {
                found.layout += line("range", {offset, end - offset}) + " " + server + "\n";
            }
            if (!with_layout) {
                break;
            }
            found.layout += layout.extents.empty() ? holes_of(file, offset, end)
                                                   : extents_of(layout, offset, route.end);
        }
        offset = route.end;
    }
    found.server = found.server.empty() ? found.base : found.server;
    return found;
}

posix::Result<void> print_route(Invocation& call, const std::string& path) {
    const auto reading = survey(path, protocol::right_read, true);
    if (!reading && reading.error().value != EACCES) {
        return std::unexpected(reading.error());
    }
    const auto writing = survey(path, protocol::right_write, !reading);
    const Survey shown = TRY(reading || !writing ? reading : writing);
    call.print("base " + shown.base + "\nread " + (reading ? reading->server : "-") + "\nwrite " +
               (writing ? writing->server : "-") + "\n" + shown.layout);
    return {};
}

} // namespace

void commands::route(Invocation& call) {
    if (call.expect_operands(1)) {
        check(call, print_route(call, call.operands()[0]), call.operands()[0]);
    }
}

} // namespace shell
