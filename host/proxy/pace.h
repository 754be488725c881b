// How long the proxy and the guest poll before they sleep.
//
// Polling pays only while each has a processor. Beside a busy program, one who yields waits out
// that program's time slice, where a sleeper would be woken at once.
#pragma once

#include <sched.h>

#include "host/proxy/system/system.h"

namespace proxy {

class Pace {
public:
    Pace() {
        cpu_set_t allowed;
        if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < 2) {
            crowded_until_ = Clock::time_point::max();
        }
    }

    [[nodiscard]] std::chrono::microseconds poll_time() const {
        return Clock::now() < crowded_until_ ? std::chrono::microseconds(0) : usual_poll;
    }

    void yield() {
        const Clock::time_point start = Clock::now();
        sched_yield();
        const Clock::time_point end = Clock::now();
        if (end - start > slow_yield) {
            crowded_until_ = end + (end - start) * pause_per_loss;
        }
    }

private:
    static constexpr std::chrono::microseconds usual_poll{300};
    static constexpr std::chrono::microseconds slow_yield{200};
    static constexpr int pause_per_loss = 100;

    Clock::time_point crowded_until_;
};

} // namespace proxy
