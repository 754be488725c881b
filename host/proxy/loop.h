// The proxy's one loop. After any work it polls for a moment, since more is likely to follow, and
// then sleeps until a descriptor or a doorbell wakes it.
#pragma once

#include "host/proxy/fuse/session.h"
#include "host/proxy/machine/appliance.h"
#include "host/proxy/operators.h"
#include "host/proxy/pace.h"
#include "host/proxy/watchers.h"

namespace proxy {

// Blocks the signals that end the mount, and gives a descriptor to read them from. Call it before
// there are threads.
[[nodiscard]] Descriptor take_over_signals();

class Loop {
public:
    Loop(Appliance& appliance, const Tree::Parts& parts, Watchers& watchers, Descriptor signals)
        : appliance_(appliance), parts_(parts), watchers_(watchers), signals_(std::move(signals)) {}

    // `is_done` is asked again at least a few times a second if `often`, and else after any event.
    void run_until(const std::function<bool()>& is_done, bool often = false);

    // Does what is due, and waits for nothing.
    void run_once();

    [[nodiscard]] bool was_signalled() const { return signal_ != 0; }
    [[nodiscard]] int signal() const { return signal_; } // the first

    Session* session = nullptr;
    Operators* operators = nullptr;

private:
    [[nodiscard]] Clock::duration quiet_time() const { return Clock::now() - last_work_; }
    [[nodiscard]] bool nap(bool briefly);
    [[nodiscard]] bool handle_events(int milliseconds);

    Appliance& appliance_;
    Tree::Parts parts_;
    Watchers& watchers_;
    Descriptor signals_;
    Pace pace_;
    Clock::time_point last_work_ = Clock::now();
    int signal_ = 0;
};

} // namespace proxy
