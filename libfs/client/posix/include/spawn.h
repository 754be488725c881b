#pragma once

#include_next <spawn.h>

__BEGIN_DECLS
int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* actions, const char* path);
int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t* actions, int descriptor);

// For an operator: the program is to run as this app of the stack file.
int posix_spawnattr_setapp_np(posix_spawnattr_t* attributes, const char* app);
__END_DECLS
