// For a server that takes writes before it passes them on, and so must know beforehand.
#pragma once

#include <task/task.h>

#include "libfs/client/handle.h"

namespace fs {

// Asking for a write route would tell too, but would have a FAT below mark itself dirty.
[[nodiscard]] inline bool may_write(const Handle& file) {
    const auto child = file.delegate(task::self(), protocol::right_write);
    if (child) {
        static_cast<void>(revoke(file.base(), *child)); // or it ended with the server below
    }
    return child.has_value();
}

} // namespace fs
