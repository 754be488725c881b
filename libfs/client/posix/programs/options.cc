#include "libfs/client/posix/programs/options.h"

#include <sys/syslimits.h>

#include <cerrno>
#include <new>

namespace {

using Verb = posix::FileAction::Verb;

int add_action(posix_spawn_file_actions_t* list, posix::FileAction action) {
    for (const int descriptor : {action.descriptor, action.source}) {
        if (descriptor < 0 || descriptor >= OPEN_MAX) {
            return EBADF;
        }
    }
    (*list)->actions.push_back(std::move(action));
    return 0;
}

template <typename T>
int assign(T& target, const T& value) {
    target = value;
    return 0;
}

} // namespace

extern "C" {

int posix_spawn_file_actions_init(posix_spawn_file_actions_t* list) {
    *list = new (std::nothrow) __posix_spawn_file_actions;
    return *list != nullptr ? 0 : ENOMEM;
}
int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t* list) {
    delete *list;
    return 0;
}
int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t* list, int descriptor,
                                     const char* path, int flags, mode_t mode) {
    return add_action(list, {Verb::open, descriptor, 0, path, flags, mode});
}
int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t* list, int descriptor) {
    return add_action(list, {Verb::close, descriptor});
}
int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t* list, int source, int copy) {
    return add_action(list, {Verb::copy, copy, source});
}
int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* list, const char* path) {
    return add_action(list, {.verb = Verb::enter_path, .path = path});
}
int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t* list, int descriptor) {
    return add_action(list, {.verb = Verb::enter_descriptor, .source = descriptor});
}

int posix_spawnattr_init(posix_spawnattr_t* attributes) {
    *attributes = new (std::nothrow) posix::SpawnAttributes;
    return *attributes != nullptr ? 0 : ENOMEM;
}
int posix_spawnattr_destroy(posix_spawnattr_t* attributes) {
    delete *attributes;
    return 0;
}

// Every program is root, so there are no IDs to reset. Scheduling can't be set.
int posix_spawnattr_setflags(posix_spawnattr_t* attributes, short flags) {
    constexpr int known = POSIX_SPAWN_RESETIDS | POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                          POSIX_SPAWN_SETSIGMASK;
    return (flags & ~known) != 0 ? EINVAL : assign((*attributes)->flags, flags);
}
int posix_spawnattr_getflags(const posix_spawnattr_t* attributes, short* flags) {
    return assign(*flags, (*attributes)->flags);
}
int posix_spawnattr_setpgroup(posix_spawnattr_t* attributes, pid_t group) {
    return assign((*attributes)->group, group);
}
int posix_spawnattr_getpgroup(const posix_spawnattr_t* attributes, pid_t* group) {
    return assign(*group, (*attributes)->group);
}
int posix_spawnattr_setsigdefault(posix_spawnattr_t* attributes, const sigset_t* signals) {
    return assign((*attributes)->defaults, *signals);
}
int posix_spawnattr_getsigdefault(const posix_spawnattr_t* attributes, sigset_t* signals) {
    return assign(*signals, (*attributes)->defaults);
}
int posix_spawnattr_setsigmask(posix_spawnattr_t* attributes, const sigset_t* signals) {
    return assign((*attributes)->mask, *signals);
}
int posix_spawnattr_getsigmask(const posix_spawnattr_t* attributes, sigset_t* signals) {
    return assign(*signals, (*attributes)->mask);
}

// An empty name would mean the caller's own app, with all its rights.
int posix_spawnattr_setapp_np(posix_spawnattr_t* attributes, const char* app) {
    return app[0] == '\0' ? ESRCH : assign((*attributes)->app, std::string(app));
}
}
