// The built-in commands. table.cc says how each is used.
#pragma once

#include <span>
#include <string_view>

#include "apps/shell/invocation.h"

namespace shell {

struct Builtin {
    std::string_view name;
    void (*run)(Invocation&);
    std::string_view usage;
    std::string_view summary;
    int failure_status = 1;    // if it is more, then 1 is an answer
    bool runs_command = false; // and has that one's status, even after Ctrl-C
};

std::span<const Builtin> builtins();
const Builtin* find_builtin(std::string_view name); // or null

namespace commands {

// These need only POSIX.
void cat(Invocation& call);
void cd(Invocation& call);
void chmod(Invocation& call);
void chown(Invocation& call);
void cmp(Invocation& call);
void cp(Invocation& call);
void dd(Invocation& call);
void df(Invocation& call);
void du(Invocation& call);
void echo(Invocation& call);
void find(Invocation& call);
void grep(Invocation& call);
void head(Invocation& call);
void ln(Invocation& call);
void ls(Invocation& call);
void mkdir(Invocation& call);
void mv(Invocation& call);
void od(Invocation& call);
void pwd(Invocation& call);
void readlink(Invocation& call);
void rm(Invocation& call);
void rmdir(Invocation& call);
void sha256sum(Invocation& call);
void stat(Invocation& call);
void sync(Invocation& call);
void tail(Invocation& call);
void touch(Invocation& call);
void truncate(Invocation& call);
void wc(Invocation& call);

// These are about the shell itself, and what it runs.
void as(Invocation& call);
void exit(Invocation& call);
void export_variables(Invocation& call);
void help(Invocation& call);
void jobs(Invocation& call);
void sh(Invocation& call);
void sleep(Invocation& call);
void time(Invocation& call);
void unset(Invocation& call);
void wait(Invocation& call);

// These change the stack, for disks that come and go. They are in media/.
void close(Invocation& call);
void disks(Invocation& call);
void open(Invocation& call);

// These look at the stack.
void caps(Invocation& call);
void give_to_format(Invocation& call); // branch and scrub
void kill(Invocation& call);
void poweroff(Invocation& call);
void route(Invocation& call);
void stack(Invocation& call);
void stats(Invocation& call);
void transfer(Invocation& call);

} // namespace commands

// Removes `path` and all below it, reporting what it can't. It follows no link.
bool remove_tree(Invocation& call, const std::string& path, bool is_directory, bool verbose);

// The name of the server that the shell's root is in.
std::string root_server_name();

} // namespace shell
