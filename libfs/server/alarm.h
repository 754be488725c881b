// Wakes a server once, after a delay. A receive time-out would do that too, but would take every
// call off the kernel's fast path. So a thread, started at first need, sleeps and sends a message.
#pragma once

#include <l4/types.h>

#include "libfs/common/types.h"

namespace fs {

// Its thread uses it until the task ends.
class Alarm {
public:
    // Does nothing if it is set already.
    [[nodiscard]] Result<void> set(std::int64_t nanoseconds) {
        return set_ ? Result<void>() : start(nanoseconds);
    }

    // Whether `sender` is the alarm's thread. If so, the alarm is no longer set.
    [[nodiscard]] bool acknowledge(l4::ThreadId sender);

private:
    Result<void> start(std::int64_t nanoseconds);
    [[noreturn]] static void run(void* self);

    l4::ThreadId thread_ = l4::ThreadId::nil();
    std::int64_t delay_ = 0;
    bool set_ = false;
};

} // namespace fs
