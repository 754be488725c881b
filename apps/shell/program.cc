#include "apps/shell/program.h"

#include <fcntl.h>
#include <unistd.h>

#include "apps/shell/text.h"
#include "libfs/client/posix/inheritance.h"

namespace shell {
namespace {

constexpr int not_runnable_status = 126;
constexpr int crashed_status = 139;

posix::Result<task::Ending> run(const Words& words) {
    const Descriptor file = TRY(Descriptor::open(words[0], O_RDONLY));
    task::Child child = TRY(task::Child::create(last_name(words[0])));
    for (bool first = true;; first = false) {
        const std::string_view piece = TRY(read_some(file.number(), copy_buffer()));
        if (first && !piece.starts_with("\177ELF")) {
            return posix::fail(ENOEXEC);
        }
        if (piece.empty()) {
            break;
        }
        TRY(child.load(std::as_bytes(std::span(piece))));
    }
    TRY(posix::start_heir(child, std::vector<std::string_view>(words.begin(), words.end())));
    return child.wait();
}

} // namespace

int run_program(const Words& words) {
    const auto ending = run(words);
    if (!ending) {
        Invocation shell({"shell"});
        if (ending.error().value == EPROTO) {
            shell.fail(quoted_if_needed(words[0]) +
                       ": built for another version of Baklava; rebuild it");
        } else {
            shell.check(OrErrno<void>(std::unexpect, ending.error().value), words[0]);
        }
        return ending.error().value == ENOENT ? not_found_status : not_runnable_status;
    }
    // What `find -exec` prints next must follow what the program appended.
    lseek(STDOUT_FILENO, 0, SEEK_END);
    lseek(STDERR_FILENO, 0, SEEK_END);
    return ending->crashed ? crashed_status : ending->status;
}

} // namespace shell
