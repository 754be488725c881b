// How Media gives commands to a drive: its limits, and the reset after one that goes wrong.
#pragma once

#include <atomic>

#include "servers/usb-storage/media.h"

namespace usb_storage {

inline constexpr Microseconds usual_limit = 20 * second; // a disk may spin up before it answers
inline constexpr unsigned most_tries = 4;                // of a command that only asks about a unit
inline constexpr unsigned most_rounds = 16; // of news from a unit, or of restarts of `usb`

inline void in_order() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
}

inline bool is_out_of_step(Error error) {
    return error == Error::busy || error == Error::input_output;
}

// Every command is given within this. After an error, no Drive is valid any more.
Result<void> Media::attend(Drive& drive, auto work) {
    records_.busy = drive.interface.handle;
    const Result<void> done = work();
    // A port reset does all that the class's own would, and devices are better tested with it.
    if (!done && is_out_of_step(done.error())) {
        bus_.reset(records_.busy);
    }
    in_order();
    records_.busy = 0;
    if (!done && !refresh()) {
        return fail(Error::stale); // `usb` has ended for good
    }
    return done;
}

} // namespace usb_storage
