#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr auto all = std::to_array<Builtin>({
    {"ls", commands::ls, "[-laAdhnrRSt1] [PATH...]", "List files"},
    {"cd", commands::cd, "[-LP] [DIRECTORY | -]", "Change the working directory"},
    {"pwd", commands::pwd, "[-LP]", "Print the working directory"},
    {"cat", commands::cat, "[FILE...]", "Print files"},
    {"echo", commands::echo, "[-neE] [WORD...]", "Print words"},
    {"cp", commands::cp, "[-rapdHLPfnvT] SOURCE... TARGET", "Copy files"},
    {"mv", commands::mv, "[-fnvT] SOURCE... TARGET", "Move or rename files"},
    {"ln", commands::ln, "[-sfnLPvT] SOURCE... [TARGET]", "Make hard or symbolic links"},
    {"readlink", commands::readlink, "[-fenv] PATH...", "Print where links lead"},
    {"rm", commands::rm, "[-rfdv] PATH...", "Remove files"},
    {"mkdir", commands::mkdir, "[-pv] DIRECTORY...", "Make directories"},
    {"rmdir", commands::rmdir, "DIRECTORY...", "Remove empty directories"},
    {"touch", commands::touch, "[-achm] [-r FILE] FILE...", "Make files, or set their times"},
    {"chmod", commands::chmod, "[-R] MODE PATH...", "Set modes"},
    {"chown", commands::chown, "[-Rh] [OWNER][:GROUP] PATH...", "Set owners"},
    {"truncate", commands::truncate, "[-c] -s [+-<>/%]SIZE FILE...", "Set the size of files"},
    {"dd", commands::dd, "[if= of= bs= count= skip= seek= conv= iflag= oflag= status=]",
     "Copy blocks"},
    {"stat", commands::stat, "[-L] [-c FORMAT] PATH...", "Print attributes"},
    {"df", commands::df, "[-hk] [PATH...]", "Print the volume's size and free space"},
    {"sync", commands::sync, "[FILE...]", "Make all writes durable"},
    {"sha256sum", commands::sha256sum, "[FILE...]", "Print checksums"},
    {"find", commands::find, "[PATH...] [-type f|d|l|p|s|c|b] [-name PATTERN] [-exec COMMAND {} +]",
     "Walk directories"},
    {"du", commands::du, "[-sachkmb] [-d DEPTH] [PATH...]", "Print the space that files take"},
    {"head", commands::head, "[-qv] [-n|-c [-]COUNT] [FILE...]", "Print the start of files"},
    {"tail", commands::tail, "[-qv] [-n|-c [+]COUNT] [FILE...]", "Print the end of files"},
    {"wc", commands::wc, "[-lwmc] [FILE...]", "Count lines, words and bytes"},
    {"cmp", commands::cmp, "[-ls] [-n COUNT] FILE [FILE]", "Compare two files", 2},
    {"grep", commands::grep, "[-EFivwxclLnoqsHhar] [-m|-A|-B|-C COUNT] [-e|-f] PATTERN [PATH...]",
     "Print the lines that match", 2},
    {"od", commands::od, "[-bcdosxv] [-A RADIX] [-t TYPE] [-j|-N|-w BYTES] [FILE...]",
     "Print bytes as numbers"},
    {"branch", commands::give_to_format,
     "list | fork|snapshot FROM NAME | create|delete NAME | diff OLD NEW | restore OLD PATH | ...",
     "Manage a store's versions"},
    {"scrub", commands::give_to_format, "", "Check all of a store's metadata"},
    {"disks", commands::disks, "", "List the disks, and what is on them"},
    {"open", commands::open, "[-w] [--salvage] [--raw] [--branch NAME] DISK",
     "Open a disk or partition; -w to write"},
    {"close", commands::close, "[-f] DISK...", "Close it, so that it can be removed"},
    {"transfer", commands::transfer, "[MODE]", "Pick or print the transfer mode"},
    {"route", commands::route, "PATH", "Print which server answers for a file"},
    {"stats", commands::stats, "[-mHr]", "Print or reset the servers' counts"},
    {"caps", commands::caps, "", "Print the delegation tree"},
    {"stack", commands::stack, "", "Print the servers"},
    {"kill", commands::kill, "SERVER | [-SIGNAL] %JOB...", "Crash a server, or signal a job"},
    {"as", commands::as, "APP COMMAND...", "Run a command as another app", 1, true},
    {"sh", commands::sh, "FILE | -c COMMANDS", "Run commands in a copy of the shell", 1, true},
    {"time", commands::time, "[-p] COMMAND...", "Print how long a command takes", 1, true},
    {"jobs", commands::jobs, "", "List the jobs that & has started"},
    {"wait", commands::wait, "[%JOB...]", "Wait for jobs to end"},
    {"sleep", commands::sleep, "SECONDS...", "Let time pass"},
    {"export", commands::export_variables, "[NAME=VALUE...]", "Set or print programs' environment"},
    {"unset", commands::unset, "NAME...", "Take variables out of it"},
    {"true", [](Invocation&) {}, "", "Succeed"},
    {"false", [](Invocation& call) { call.set_status(1); }, "", "Fail"},
    {"help", commands::help, "[COMMAND]", "Print this list, or one line of it"},
    {"exit", commands::exit, "[STATUS]", "End the shell"},
    {"poweroff", commands::poweroff, "", "Shut down cleanly"},
});

std::string describe(std::string synopsis, std::string_view summary) {
    constexpr std::size_t column = 39;
    if (synopsis.size() >= column) {
        synopsis += "\n" + std::string(column, ' ');
    }
    return pad_right(synopsis, column).append(summary).append("\n");
}

} // namespace

std::span<const Builtin> builtins() {
    return all;
}

const Builtin* find_builtin(std::string_view name) {
    const auto* found = std::ranges::find(all, name, &Builtin::name);
    return found != all.end() ? found : nullptr;
}

void commands::help(Invocation& call) {
    bool found = false;
    for (const Builtin& builtin : all) {
        if (call.operands().empty() || call.operands()[0] == builtin.name) {
            call.print(describe(std::string(builtin.name).append(" ").append(builtin.usage),
                                builtin.summary));
            found = true;
        }
    }
    if (call.operands().empty()) {
        call.print(describe("PATH [ARGUMENT...]", "Run a program from the file system"));
        call.print("\nQuotes, * ? [...], > >> < 2> and | & ; && || work as in sh.\n");
    } else if (!found) {
        call.fail("no command is named " + quoted(call.operands()[0]));
    }
}

} // namespace shell
