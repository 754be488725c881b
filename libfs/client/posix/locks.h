// What the descriptor table has to do with advisory locks.
#pragma once

#include "libfs/client/posix/descriptors.h"

namespace posix {

// Unless it is set, neither of the next two need be called.
extern bool has_locks;
// Closing any descriptor of a file ends the program's record locks on that file.
void end_program_locks(OpenFile& file);
// An open's own locks end with it.
void forget_own_locks(OpenFile& file);

[[nodiscard]] Result<void> control_lock(OpenFile& file, int command, struct flock* lock);

} // namespace posix
