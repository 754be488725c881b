// An open file that other programs have too. The root task keeps what they have in common
// (idl/shared_open.idl): the flags that F_SETFL changes, and a file's position or a pipe's bytes.
#pragma once

#include <task/id.h>

#include "libfs/client/posix/descriptors.h"

namespace posix {

// For an end of a pipe that this task holds.
[[nodiscard]] OpenFile* open_pipe(std::uint64_t end, int flags);

// Gives a child a part in a file or a pipe.
[[nodiscard]] Result<void> share_with(OpenFile& file, task::Id child);
[[gnu::cold]] void end_sharing(OpenFile& file);

// Both do nothing for a file that isn't shared.
[[nodiscard]] Result<void> fetch_flags(OpenFile& file);
[[nodiscard]] Result<void> publish_flags(const OpenFile& file);

// Between these two, the file's position and flags are up to date, and no other program moves it.
// The file may stop being shared, if the others have gone.
[[nodiscard]] Result<void> take_position(OpenFile& file, std::size_t to_write);
void put_position(const OpenFile& file);

template <typename Action>
auto with_position(OpenFile& file, std::size_t to_write, Action action) -> decltype(action()) {
    if (file.shared() == 0 || file.stream != nullptr) {
        return action();
    }
    TRY(take_position(file, to_write));
    const auto result = action();
    put_position(file);
    return result;
}

} // namespace posix
