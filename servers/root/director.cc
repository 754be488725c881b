#include "servers/root/director.h"

#include <protocol/director.h>
#include <protocol/server.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "libfs/common/result.h"
#include "servers/root/output.h"
#include "servers/root/own_thread.h"
#include "servers/root/task.h"

namespace root {
namespace {

using protocol::FileId;
using protocol::Result;
using task::console::Stream;
using Connections = std::array<FileId, protocol::max_below>;

// How long a server may take to accept `stop`, when it may be waiting for a dead one.
constexpr l4::Time stuck_server_patience = l4::Time::period(500'000);

// Connecting recurses once a layer.
std::array<std::byte, 32 * 1024 + max_servers * (sizeof(Connections) + 512)> stack;
Wiring* wiring = nullptr;

// Prints "SERVER WHAT: the error, in words". Not inlined, to keep the recursion's frames small.
[[gnu::noinline]] void explain(Stream stream, const WiredServer& server, protocol::Error error,
                               const char* what, std::string_view path = "") {
    std::array<char, 32> words{};
    std::string_view{protocol::name(error)}.copy(words.data(), words.size() - 1);
    std::ranges::replace(words, '_', ' ');
    const std::string_view name = server.record->name;
    print(stream, Line{"%.*s %s%.*s: %s", int(name.size()), name.data(), what, int(path.size()),
                       path.data(), words.data()}
                      .text());
}

Result<FileId> connect(const Dependency& on, task::Id holder, std::string_view label);

Result<std::span<const FileId>> connect_below(const WiredServer& server, std::string_view label,
                                              Connections& room) {
    std::size_t count = 0;
    for (const Dependency& on : server.record->on) {
        room[count++] = TRY(connect(on, server.id, label));
    }
    return std::span{room}.first(count);
}

Result<FileId> connect(const Dependency& on, task::Id holder, std::string_view label) {
    const WiredServer& server = wiring->servers[on.server];
    Connections room;
    std::span<const FileId> below;
    if (server.per_app) {
        below = TRY(connect_below(server, label, room));
    }
    const std::string_view relative = on.path.substr(on.path.starts_with('/') ? 1 : 0);
    const auto connection =
        protocol::Server::Client{server.thread()}.connect(holder.raw, label, below, relative);
    if (!connection) {
        explain(Stream::error, server, connection.error(), "cannot open /", relative);
    }
    return connection;
}

Result<void> start(WiredServer& server) {
    Connections room;
    const auto below = TRY(connect_below(server, server.record->name, room));
    const auto per_app = protocol::Server::Client{server.thread()}.start(below);
    if (!per_app) {
        // The server has told the user why.
        explain(Stream::log, server, per_app.error(), "did not start");
        return std::unexpected(per_app.error());
    }
    server.started = true;
    server.per_app = *per_app != 0;
    const std::string_view name = server.record->name;
    print(Stream::log, Line{"%.*s started", int(name.size()), name.data()}.text());
    return {};
}

Result<void> boot() {
    for (WiredServer& server : wiring->servers) {
        TRY(start(server));
    }
    for (WiredApp& app : wiring->apps) {
        if (!app.record->on.empty()) {
            app.root_directory = TRY(connect(app.record->on.front(), app.id, app.record->label));
        }
        for (std::size_t i = 0; i < app.inspectors.size(); ++i) {
            const protocol::Server::Client server{wiring->servers[i].thread()};
            app.inspectors[i] = server.connect_inspector(app.id.raw).value_or(0);
        }
    }
    return {};
}

bool stop_servers(bool degraded) {
    const l4::Time patience = degraded ? stuck_server_patience : l4::Time::never();
    bool clean = true;
    for (const WiredServer& server : std::views::reverse(wiring->servers)) {
        if (!server.started) {
            clean = false;
            continue;
        }
        const protocol::Server::Client client{server.thread(),
                                              l4::Timeouts::make(patience, l4::Time::never())};
        if (const auto stopped = client.stop(); !stopped) {
            clean = false;
            explain(degraded ? Stream::log : Stream::error, server, stopped.error(),
                    "did not stop cleanly");
        }
    }
    return clean;
}

[[noreturn]] void direct() {
    const protocol::Direction::Client service{l4::kip().root_task_id()};
    static_cast<void>(service.booted(boot() ? 1 : 0));

    std::array<char, Line::capacity> buffer;
    auto report = service.next_report(buffer);
    for (; report && !report->text.empty(); report = service.next_report(buffer)) {
        print(Stream::error, {report->text.data(), report->text.size()});
    }
    static_cast<void>(service.stopped(stop_servers(!report || report->degraded != 0) ? 1 : 0));
    give_up(Status::crash, Line{"the run did not end"});
}

} // namespace

bool start_director(Wiring& tasks) {
    wiring = &tasks;
    return start_own_thread(OwnThread::director, direct, stack, priority::director);
}

} // namespace root
