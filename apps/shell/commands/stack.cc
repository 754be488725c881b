// The commands that show and steer the stack itself.
#include "apps/shell/commands/stack.h"

#include <baklava.h>
#include <protocol/server.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>

#include <algorithm>
#include <cstring>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "libfs/client/posix/paths.h"

namespace shell {
namespace {

using protocol::CapabilityRecord;
using task::ServerInfo;

// Waits a little for those that are restarting, so that a script sees the outcome of its `kill`.
std::vector<ServerInfo> list_servers(Invocation& call) {
    constexpr std::int64_t pause = 2'000'000;
    const std::int64_t deadline = task::now() + 1000 * pause;
    auto servers = task::servers();
    while (servers && std::ranges::any_of(*servers, &ServerInfo::restarting) &&
           task::now() < deadline) {
        task::sleep(pause);
        servers = task::servers();
    }
    if (!servers) {
        call.fail("cannot list the servers", posix::errno_of(servers.error()));
        return {};
    }
    return *std::move(servers);
}

posix::Result<void> print_statistics(Invocation& call, const ServerInfo& server) {
    const auto counts = TRY(protocol::Inspect::Client{server.thread}.statistics());
    const auto print = [&](const std::string& name, std::uint64_t requests, std::uint64_t bytes) {
        call.print(name + " " + std::to_string(requests) + " " + std::to_string(bytes) + "\n");
    };
    std::uint64_t bytes = 0;
    for (std::size_t mode = 0; mode < fs::mode_names.size(); ++mode) {
        const protocol::ModeCount& count = counts.modes[mode];
        bytes += count.bytes;
        if (call.has('m')) {
            print((server.name + " ").append(fs::mode_names[mode]), count.requests, count.bytes);
        }
    }
    if (!call.has('m')) {
        print(server.name, counts.requests, bytes);
    }
    return {};
}

std::string describe(const CapabilityRecord& record) {
    std::string rights = "rwca";
    for (std::size_t bit = 0; bit < rights.size(); ++bit) {
        rights[bit] = (record.rights >> bit & 1) != 0 ? rights[bit] : '-';
    }
    std::string text = in_base(record.id, 16) + " " + rights + " held by " + name_of(record.holder);
    const std::string_view label(&record.label[0], strnlen(&record.label[0], sizeof record.label));
    if (!label.empty()) {
        text.append(" for ").append(label);
    }
    if (record.extents > 0) {
        text += ", " + std::to_string(record.bytes) + " bytes in " +
                std::to_string(record.extents) + (record.extents == 1 ? " extent" : " extents");
    }
    return text;
}

void print_children(Invocation& call, const std::vector<CapabilityRecord>& records,
                    std::uint64_t parent, std::size_t depth) {
    for (const CapabilityRecord& record : records) {
        if (record.parent == parent) {
            call.print(std::string(2 * depth, ' ') + describe(record) + "\n");
            print_children(call, records, record.id, depth + 1);
        }
    }
}

posix::Result<void> print_capabilities(Invocation& call, const ServerInfo& server) {
    const protocol::Inspect::Client client{server.thread};
    std::vector<CapabilityRecord> records;
    std::array<CapabilityRecord, 64> buffer{};
    for (std::uint64_t position = 0;;) {
        const auto reply = TRY(client.capabilities(position, buffer));
        if (reply.records.empty()) {
            break;
        }
        records.insert(records.end(), reply.records.begin(), reply.records.end());
        position = reply.next;
    }
    call.print(server.name + "\n");
    print_children(call, records, 0, 1);
    return {};
}

std::string state_of(const ServerInfo& server) {
    if (!server.running) {
        return server.restarting ? "restarting" : "ended";
    }
    if (server.restarts == 0) {
        return "running";
    }
    return "running (" + std::to_string(server.restarts) +
           (server.restarts == 1 ? " restart)" : " restarts)");
}

void inspect_each(Invocation& call, posix::Result<void> (*print)(Invocation&, const ServerInfo&)) {
    for (const ServerInfo& server : list_servers(call)) {
        if (server.running) {
            check(call, print(call, server), server.name);
        }
    }
}

} // namespace

std::string name_of(std::uint64_t thread) {
    return task::name_of(task::id_of(thread)).value_or("?");
}

std::string root_server_name() {
    return name_of(task::locate(0).value_or(task::first_location()).thread.raw);
}

void commands::transfer(Invocation& call) {
    if (call.operands().empty()) {
        call.print(std::string(baklava_transfer()) + "\n");
    } else if (call.expect_operands(1) && baklava_set_transfer(call.operands()[0].c_str()) != 0) {
        std::string known;
        for (const std::string_view name : fs::mode_names) {
            known.append(name).append(", ");
        }
        call.fail("unknown mode " + cited(call.operands()[0]) + "; the modes are " + known +
                  "auto");
    }
}

void commands::stats(Invocation& call) {
    if (call.expect_operands(0, "m")) {
        inspect_each(call, print_statistics);
    }
}

void commands::caps(Invocation& call) {
    if (call.expect_operands(0)) {
        inspect_each(call, print_capabilities);
    }
}

void commands::stack(Invocation& call) {
    if (!call.expect_operands(0)) {
        return;
    }
    std::vector<Row> rows;
    for (const ServerInfo& server : list_servers(call)) {
        rows.push_back({server.name, server.type, state_of(server)});
        for (const std::string& below : server.on) {
            rows.back().resize(4, "on");
            rows.back().back() += " " + below;
        }
    }
    call.print(table(rows, "<<<<"));
}

void commands::kill(Invocation& call) {
    if (!call.expect_operands(1)) {
        return;
    }
    const std::string& name = call.operands()[0];
    for (const ServerInfo& server : list_servers(call)) {
        if (server.name == name) {
            check<void>(call, task::kill(task::id_of(server.thread.raw)), name);
            return;
        }
    }
    call.fail("no server is named " + quoted(name));
}

void commands::poweroff(Invocation& call) {
    if (call.expect_operands(0)) {
        call.fail("cannot power off", posix::errno_of(task::power_off()));
    }
}

} // namespace shell
