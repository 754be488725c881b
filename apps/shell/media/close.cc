// close: stops a volume's servers from the top down, and says whether all that was written is safe.
#include <protocol/server.h>
#include <task/family.h>
#include <task/stack.h>
#include <task/task.h>

#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/stack.h"
#include "apps/shell/interruption.h"
#include "apps/shell/media/disks.h"
#include "libfs/common/path.h"

namespace shell {
namespace media {
namespace {

// A program that has a capability in the server. This shell and the one that started it keep
// routes to directories, which don't count.
std::optional<std::string> user_of(const std::string& name) {
    const auto servers = task::servers().value_or(std::vector<task::ServerInfo>{});
    const auto server = std::ranges::find(servers, name, &task::ServerInfo::name);
    if (server == servers.end() || !server->running) {
        return std::nullopt;
    }
    std::array<protocol::CapabilityRecord, protocol::max_records> buffer{};
    for (std::uint64_t position = 0;;) {
        const auto reply = protocol::Inspect::Client{server->thread}.capabilities(position, buffer);
        if (!reply || reply->records.empty()) {
            return std::nullopt;
        }
        for (const protocol::CapabilityRecord& record : reply->records) {
            const task::Id holder{record.holder};
            if (!task::is_server(holder) && holder != task::self() &&
                task::family::process_of(holder) != task::family::mailbox().parent) {
                return shell::name_of(record.holder);
            }
        }
        position = reply->next;
    }
}

Attempt<> check_unused(const Shown& shown) {
    const std::optional<std::string> path = path_of(shown);
    if (path && fs::is_within(working_directory().value_or("/").substr(1), path->substr(1))) {
        return Refusal("the working directory is in " + *path + "; leave it, or give --force");
    }
    if (const auto user = user_of(shown.server)) {
        return Refusal(shown.point + " is in use by " + quoted_if_needed(*user) +
                       "; --force closes it all the same");
    }
    return {};
}

// `name` is a volume, the point at which one is shown, or a disk for all its volumes.
Attempt<std::string> close(const std::string& name, bool by_force) {
    Turn turn;
    TRY(turn.begin());
    std::vector<Shown> closing;
    std::string staying;
    for (const Shown& each : turn.shown()) {
        if (name == each.point || name == volume_of(each.server) || name == disk_of(each.server)) {
            TRY(by_force ? Attempt<>() : check_unused(each));
            closing.push_back(each);
        } else if (disk_of(each.server) == disk_of(name)) {
            staying += (staying.empty() ? "" : ", ") + volume_of(each.server);
        }
    }
    if (closing.empty()) {
        return Refusal(quoted(name) + " is not open");
    }
    const interruption::Deferral deferral; // the user must hear how it went
    for (const Shown& each : closing) {
        TRY(turn.remove(each.server));
    }
    if (!TRY(turn.end())) {
        return Refusal(name + " is closed, but not cleanly" +
                       (std::ranges::all_of(closing, &Shown::read_only)
                            ? ""
                            : ": what was written since the last sync may be lost"));
    }
    return staying.empty() ? disk_of(name) + " is closed, and safe to remove\n"
                           : name + " is closed; still open: " + staying + "\n";
}

} // namespace
} // namespace media

void commands::close(Invocation& call) {
    if (!call.parse_options("f=force")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    for (const std::string& operand : call.operands()) {
        const auto verdict = media::close(last_name(operand), call.has('f'));
        if (media::conclude(call, verdict)) {
            call.print(*verdict);
        }
    }
}

} // namespace shell
