// Waiting for a device. An interrupt is only a hint to look again, and the naps between looks are
// short, so a line that is shared, wrong or missing costs time and nothing else.
#pragma once

#include <l4/syscalls.h>
#include <task/hardware.h>
#include <task/restart.h>
#include <task/task.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "libfs/driver/attempt.h"

namespace driver {

inline void sleep(Microseconds time) {
    task::sleep(std::int64_t(time) * 1000);
}

inline constexpr Microseconds longest_nap = 16 * millisecond;

// False if `ready` was still false when the time was up.
[[nodiscard]] bool poll(Microseconds limit, auto ready, auto take_nap) {
    const Microseconds deadline = l4::system_clock() + limit;
    for (Microseconds nap = millisecond;; nap = std::min(2 * nap, longest_nap)) {
        const bool late = l4::system_clock() >= deadline; // first, since this thread may be held up
        if (ready()) {
            return true;
        }
        if (late) {
            return false;
        }
        task::note_progress(); // a slow device has its own time-out, and is not a hung server
        take_nap(nap);
    }
}

[[nodiscard]] bool poll(Microseconds limit, auto ready) {
    return poll(limit, ready, sleep);
}

// Waits for commands.
class Waiter {
public:
    explicit Waiter(Microseconds limit) : limit_(limit) {}

    void listen_on(std::optional<unsigned> line) { line_ = line; }

    // `ready` must also make the device drop its interrupt.
    [[nodiscard]] bool until(auto ready) {
        ++commands_;
        return poll(limit_, ready, [this](Microseconds time) { nap(time); });
    }

    [[nodiscard]] std::string summary() const {
        return format("%lu commands, %lu interrupts", commands_, interrupts_);
    }

private:
    // While the line works, a short time-out would only keep the kernel setting its timer.
    void nap(Microseconds time) {
        time = std::exchange(was_interrupted_, false) ? longest_nap : time;
        if (!line_) {
            sleep(time);
        } else if (const auto fired = task::hardware::await_interrupt(*line_, time)) {
            was_interrupted_ = *fired;
            interrupts_ += *fired ? 1 : 0;
        } else {
            line_.reset();
        }
    }

    Microseconds limit_;
    std::optional<unsigned> line_;
    bool was_interrupted_ = false;
    std::uint64_t commands_ = 0;
    std::uint64_t interrupts_ = 0;
};

} // namespace driver
