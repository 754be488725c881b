// Waiting for a device. An interrupt is only a hint to look again, and the naps between looks are
// short, so a line that is shared, wrong or missing costs time and nothing else.
#pragma once

#include <l4/syscalls.h>
#include <task/restart.h>
#include <task/task.h>

#include <algorithm>

#include "libfs/driver/interrupt.h"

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

    // For a function that is claimed.
    void listen_to(std::uint16_t function) { interrupt_ = Interrupt{function}; }
    [[nodiscard]] const Interrupt& interrupt() const { return interrupt_; }

    // `ready` must also make the device drop its interrupt.
    [[nodiscard]] bool until(auto ready) {
        ++waits_;
        return poll(limit_, ready, [this](Microseconds time) { nap(time); });
    }

    [[nodiscard]] std::string summary() const {
        return format("%lu waits, %lu interrupts", waits_, interrupts_);
    }

private:
    // While the line works, a short time-out would only keep the kernel setting its timer.
    void nap(Microseconds time) {
        was_interrupted_ = interrupt_.wait(was_interrupted_ ? longest_nap : time);
        interrupts_ += was_interrupted_ ? 1 : 0;
    }

    Microseconds limit_;
    Interrupt interrupt_;
    bool was_interrupted_ = false;
    std::uint64_t waits_ = 0;
    std::uint64_t interrupts_ = 0;
};

} // namespace driver
