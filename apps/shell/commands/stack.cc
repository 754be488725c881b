// The commands that show and steer the stack itself.
#include "apps/shell/commands/stack.h"

#include <baklava.h>
#include <protocol/server.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "apps/shell/commands/commands.h"
#include "apps/shell/language/background.h"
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

posix::Result<void> add_statistics(std::vector<Row>& rows, const ServerInfo& server, bool by_mode) {
    const auto counts = TRY(protocol::Inspect::Client{server.thread}.statistics());
    std::uint64_t bytes = 0;
    for (std::size_t mode = 0; mode < fs::mode_names.size(); ++mode) {
        const protocol::ModeCount& count = counts.modes[mode];
        bytes += count.bytes;
        if (by_mode) {
            rows.push_back({server.name, std::string(fs::mode_names[mode]),
                            std::to_string(count.requests), std::to_string(count.bytes)});
        }
    }
    if (!by_mode) {
        rows.push_back({server.name, std::to_string(counts.requests), std::to_string(bytes)});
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

// Nothing for a server's root, which needs no telling.
std::string path_of(const protocol::Inspect::Client& server, const CapabilityRecord& record) {
    std::array<char, protocol::max_path> buffer;
    const std::string path(server.path_of(record.id, buffer).value_or(""));
    return path.empty() || path == "/"
               ? ""
               : ", at " + quoted_if_needed(path.starts_with('/') ? path : "/" + path);
}

void print_children(Invocation& call, const protocol::Inspect::Client& server,
                    const std::vector<CapabilityRecord>& records, std::uint64_t parent,
                    std::size_t depth) {
    for (const CapabilityRecord& record : records) {
        if (record.parent == parent && !call.output_failed()) {
            call.print(std::string(2 * depth, ' ') + describe(record) + path_of(server, record) +
                       "\n");
            print_children(call, server, records, record.id, depth + 1);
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
    print_children(call, client, records, 0, 1);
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

template <typename Inspect>
void inspect_each(Invocation& call, Inspect inspect) {
    for (const ServerInfo& server : list_servers(call)) {
        if (server.running) {
            check(call, inspect(server), server.name);
        }
    }
}

// By number, or by name with or without "SIG". The numbers are Linux's, as people know them.
std::optional<int> parse_signal(std::string_view text) {
    struct Signal {
        std::string_view name;
        std::string_view usual_number;
        int number;
    };
    constexpr auto signals = std::to_array<Signal>({{"HUP", "1", SIGHUP},
                                                    {"INT", "2", SIGINT},
                                                    {"QUIT", "3", SIGQUIT},
                                                    {"ABRT", "6", SIGABRT},
                                                    {"KILL", "9", SIGKILL},
                                                    {"USR1", "10", SIGUSR1},
                                                    {"USR2", "12", SIGUSR2},
                                                    {"PIPE", "13", SIGPIPE},
                                                    {"ALRM", "14", SIGALRM},
                                                    {"TERM", "15", SIGTERM}});
    text.remove_prefix(text.starts_with("SIG") ? 3 : 0);
    for (const Signal& signal : signals) {
        if (text == signal.name || text == signal.usual_number) {
            return signal.number;
        }
    }
    return std::nullopt;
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
    if (!call.expect_operands(0, "m=modes H=headings r=reset")) {
        return;
    }
    std::vector<Row> rows;
    inspect_each(call, [&](const ServerInfo& server) -> posix::Result<void> {
        if (!call.has('r')) {
            return add_statistics(rows, server, call.has('m'));
        }
        TRY(protocol::Inspect::Client{server.thread}.reset_statistics());
        return {};
    });
    if (!rows.empty() && (call.has('H') || isatty(STDOUT_FILENO) != 0)) {
        rows.insert(rows.begin(), call.has('m') ? Row{"SERVER", "MODE", "REQUESTS", "BYTES"}
                                                : Row{"SERVER", "REQUESTS", "BYTES"});
        call.print(table(rows, call.has('m') ? "<<>>" : "<>>"));
        return;
    }
    for (const Row& row : rows) {
        for (const std::string& cell : row) {
            call.print(cell + (&cell == &row.back() ? "\n" : " "));
        }
    }
}

void commands::caps(Invocation& call) {
    if (call.expect_operands(0)) {
        inspect_each(call,
                     [&](const ServerInfo& server) { return print_capabilities(call, server); });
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
    std::span<const std::string> names = call.operands();
    std::optional<int> signal;
    if (!names.empty() && names[0].starts_with('-')) {
        const bool is_apart = names[0] == "-s" && names.size() > 1;
        const std::string text = is_apart ? names[1] : names[0].substr(1);
        names = names.subspan(is_apart ? 2 : 1);
        signal = text == "-" ? std::nullopt : parse_signal(text);
        if (!signal && text != "-") {
            call.misuse(quoted_if_needed(text) + ": invalid signal specification");
            return;
        }
    }
    if (names.empty()) {
        call.misuse("missing operand");
    }
    for (const std::string& name : names) {
        const auto servers = name.starts_with('%') ? std::vector<ServerInfo>() : list_servers(call);
        const auto server = std::ranges::find(servers, name, &ServerInfo::name);
        if (server == servers.end()) {
            if (!background::signal(call, name, signal.value_or(SIGTERM))) {
                call.fail("no server is named " + quoted(name));
            }
        } else if (signal && signal != SIGKILL) {
            call.fail(quoted_if_needed(name) + ": a server takes no signal but KILL");
        } else {
            check<void>(call, task::kill(task::id_of(server->thread.raw)), name);
        }
    }
}

void commands::poweroff(Invocation& call) {
    if (call.expect_operands(0)) {
        const bool all_is_well = background::finish(background::Parting::stop);
        call.fail("cannot power off", posix::errno_of(task::power_off(all_is_well ? 0 : 1)));
    }
}

} // namespace shell
