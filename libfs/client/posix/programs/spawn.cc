// Starting children, and collecting them.
#include <protocol/family.h>
#include <protocol/spawn.h>
#include <protocol/stack.h>
#include <sys/wait.h>
#include <task/family.h>
#include <unistd.h>

#include "libfs/client/posix/attributes.h"
#include "libfs/client/posix/console.h"
#include "libfs/client/posix/inheritance.h"
#include "libfs/client/posix/programs/estate.h"
#include "libfs/client/posix/programs/image.h"
#include "libfs/client/posix/programs/legacy.h"

namespace posix {
namespace {

namespace family = task::family;

l4::ThreadId root_task() {
    return {task::own_startup().root_thread};
}

// By child: see Estate::bequeath. Never destroyed, since children outlast the exit handlers.
std::map<pid_t, std::vector<KeptFile>>& lent_files() {
    static auto& all = *new std::map<pid_t, std::vector<KeptFile>>;
    return all;
}

template <typename Text>
std::vector<Text> words_of(char* const* list) {
    std::vector<Text> words;
    for (; list != nullptr && *list != nullptr; ++list) {
        words.emplace_back(*list);
    }
    return words;
}

std::uint64_t bits_of(const sigset_t& signals) {
    std::uint64_t bits = 0;
    for (int signal = 1; signal < family::signal_count; ++signal) {
        bits |= sigismember(&signals, signal) == 1 ? family::bit_of(signal) : 0;
    }
    return bits;
}

std::string start_of_legacy(const Image& image, bool is_stranger,
                            std::span<const std::string_view> environment) {
    const std::string_view directory = is_stranger ? "" : working_directory;
    const std::string_view program = is_stranger ? "" : std::string_view(image.path());
    const Legacy legacy{.creation_mask = creation_mask,
                        .transfer_mode = std::to_underlying(transfer_mode_for(environment)),
                        .is_terminal = console_is_terminal() ? 1U : 0U,
                        .directory_length = directory.size(),
                        .program_length = program.size()};
    std::string text(reinterpret_cast<const char*>(&legacy), sizeof legacy);
    return text.append(directory).append(program);
}

Result<void> bequeath(task::Id child, const SpawnAttributes& attributes, std::string_view legacy) {
    const auto has = [&](int flag) { return (attributes.flags & flag) != 0; };
    if (legacy.size() > protocol::max_program_piece) {
        return fail(E2BIG);
    }
    if (has(POSIX_SPAWN_SETPGROUP) && attributes.group < 0) {
        return fail(EINVAL);
    }
    sigset_t blocked = attributes.mask;
    if (!has(POSIX_SPAWN_SETSIGMASK)) {
        sigprocmask(SIG_BLOCK, nullptr, &blocked);
    }
    const std::uint64_t defaults = has(POSIX_SPAWN_SETSIGDEF) ? bits_of(attributes.defaults) : 0;
    return protocol::Spawn::Client{root_task()}.bequeath(
        child.raw, has(POSIX_SPAWN_SETPGROUP) ? attributes.group : -1, bits_of(blocked),
        family::mailbox().ignored & ~defaults, std::as_bytes(std::span(legacy)));
}

Result<pid_t> spawn(const char* path, bool searches, std::span<const FileAction> actions,
                    const SpawnAttributes& attributes, char* const* argv, char* const* envp) {
    if (attributes.app.size() > protocol::max_task_name) {
        return fail(ESRCH);
    }
    Estate estate;
    for (const FileAction& action : actions) {
        TRY(estate.apply(action));
    }
    auto words = words_of<std::string>(argv);
    words.resize(std::max<std::size_t>(words.size(), 1)); // as on Linux, argv[0] is always there
    Image image = TRY(Image::find(path, searches, words));
    auto created = task::Child::create(image.name(), attributes.app);
    if (!created) {
        return fail(created.error() == fs::Error::busy ? EAGAIN : errno_of(created.error()));
    }
    task::Child& child = *created;
    TRY(image.load(child));

    const bool is_stranger = !attributes.app.empty();
    const std::vector<std::string_view> arguments(words.begin(), words.end());
    const auto environment = words_of<std::string_view>(envp);
    std::string legacy = start_of_legacy(image, is_stranger, environment);
    std::vector<KeptFile> lent = TRY(estate.bequeath(child.id(), is_stranger, legacy));
    TRY(bequeath(child.id(), attributes, legacy));
    task::Launch launch{.arguments = arguments, .environment = environment, .may_connect = true};
    if (!is_stranger && root().is_open()) {
        launch.root_directory = TRY(root().delegate(child.id(), fs::all_rights));
    }
    if (const auto started = child.start(launch); !started) {
        return fail(started.error() == fs::Error::invalid_argument ? E2BIG
                                                                   : errno_of(started.error()));
    }
    const pid_t process = family::process_of(child.id());
    child.detach();
    lent_files()[process] = std::move(lent);
    return process;
}

// Those that ended while SIGCHLD was ignored have gone without a wait.
void forget_vanished_children() {
    std::erase_if(lent_files(),
                  [](const auto& child) { return !family::send_signal(child.first, 0); });
}

int spawn_for_c(pid_t* process, const char* path, bool searches,
                const posix_spawn_file_actions_t* list, const posix_spawnattr_t* attributes,
                char* const* argv, char* const* envp) {
    const task::Guard guard;
    if ((family::mailbox().ignored & family::bit_of(SIGCHLD)) != 0) {
        forget_vanished_children();
    }
    const auto actions = list != nullptr ? std::span((*list)->actions) : std::span<FileAction>();
    const auto started =
        spawn(path, searches, actions, attributes != nullptr ? **attributes : SpawnAttributes(),
              argv, envp);
    if (started && process != nullptr) {
        *process = *started;
    }
    return started ? 0 : static_cast<int>(started.error().value);
}

// No program is ever stopped, so WUNTRACED changes nothing.
Result<pid_t> await_child(pid_t whom, int* status, int options) {
    if ((options & ~(WNOHANG | WUNTRACED)) != 0) {
        return fail(EINVAL);
    }
    // A child's end goes before the EINTR of its own SIGCHLD.
    for (task::Wait wait = task::Wait::over;;) {
        const std::uint64_t seen = family::bell();
        const auto ended = protocol::Family::Client{root_task()}.reap(whom);
        if (!ended) {
            forget_vanished_children();
            return fail(ECHILD);
        }
        const auto process = static_cast<pid_t>(ended->process);
        if (process != 0 && status != nullptr) {
            *status = static_cast<int>(ended->signal != 0 ? ended->signal : ended->status << 8);
        }
        if (process != 0 || (options & WNOHANG) != 0) {
            lent_files().erase(process);
            return process;
        }
        if (wait == task::Wait::interrupted) {
            return fail(EINTR);
        }
        wait = await_bell(seen);
    }
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int posix_spawn(pid_t* process, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
    return spawn_for_c(process, path, false, actions, attributes, argv, envp);
}
int posix_spawnp(pid_t* process, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
    return spawn_for_c(process, name, true, actions, attributes, argv, envp);
}

pid_t waitpid(pid_t whom, int* status, int options) {
    const task::Guard guard;
    const Result<pid_t> ended = await_child(whom, status, options);
    // This takes the child's SIGCHLD from the mailbox, so its handler has run before the return.
    const sigset_t none{};
    sigprocmask(SIG_BLOCK, &none, nullptr);
    return to_c(ended);
}
pid_t wait(int* status) {
    return waitpid(-1, status, 0);
}

// An app's parent is the root task, which stands where init does.
pid_t getppid() {
    return std::max(task::family::mailbox().parent, 1);
}
pid_t getpgrp() {
    const int group = task::family::mailbox().group;
    return group != 0 ? group : getpid();
}
}
