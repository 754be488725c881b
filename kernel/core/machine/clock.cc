#include "kernel/core/machine/clock.h"

#include "kernel/core/machine/apic.h"
#include "kernel/core/machine/calibration.h"

/// The entry code has its own copy of now(), and reads this.
extern "C" {
struct ClockScale {
    l4::Word boot_stamp;
    l4::Word microseconds_per_stamp; // times 2^48
} clock_scale;
}

namespace kernel::clock {
namespace {

/// In microseconds. It keeps the error of the timer's rate small beside a time slice.
constexpr Word longest_wait = 54'000;

Word timer_khz;
Word next_interrupt = ~Word{0};

} // namespace

Word initialize(const pc::Timers& timers) {
    const calibration::Rates rates = calibration::measure(timers);
    timer_khz = rates.timer_khz;
    clock_scale = {x86::time_stamp(), (Word{1000} << 48) / rates.stamp_khz};
    apic::enable_timer_interrupt();
    return rates.stamp_khz;
}

Word now() {
    using Wide = unsigned __int128;
    const auto [boot_stamp, microseconds_per_stamp] = clock_scale;
    return Word(Wide{x86::time_stamp() - boot_stamp} * microseconds_per_stamp >> 48);
}

void interrupt_by(Word time) {
    if (time >= next_interrupt) {
        return;
    }
    const Word start = now();
    const Word wanted = time > start ? time - start : 0;
    const Word wait = wanted < longest_wait ? wanted : longest_wait;
    const Word ticks = wait * timer_khz / 1000;
    apic::start_countdown(ticks + ticks / 2048 + 2); // too early would cost a second interrupt
    next_interrupt = start + wait;
}

void note_interrupt() {
    next_interrupt = ~Word{0};
}

} // namespace kernel::clock
