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
    {"transfer", commands::transfer, "[MODE]", "Pick or print the transfer mode"},
    {"route", commands::route, "PATH", "Print which server answers for a file"},
    {"stats", commands::stats, "[-m]", "Print each server's requests and bytes"},
    {"caps", commands::caps, "", "Print the delegation tree"},
    {"stack", commands::stack, "", "Print the servers"},
    {"kill", commands::kill, "SERVER", "End a server as a crash would"},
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
        call.print("\nQuotes, * ? [...], > >> < 2> and ; && || work as in sh.\n");
    } else if (!found) {
        call.fail("no command is named " + quoted(call.operands()[0]));
    }
}

} // namespace shell
