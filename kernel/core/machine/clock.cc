#include "kernel/core/machine/clock.h"

#include "kernel/core/machine/pic.h"

/// The entry code has its own copy of now(), and reads this.
extern "C" {
struct ClockScale {
    l4::Word boot_stamp;
    l4::Word microseconds_per_stamp; // times 2^48
} clock_scale;
}

namespace kernel::clock {
namespace {

constexpr Word timer_hertz = 1'193'182;
constexpr std::uint16_t counter_port = 0x40;
constexpr std::uint16_t command_port = 0x43;
constexpr Word longest_wait = 54'000; // microseconds that fit the 16-bit counter

Word next_interrupt = ~Word{0};

void start_countdown(std::uint16_t ticks) {
    l4::write_port(command_port, 0x30); // counter 0 interrupts once, at zero
    l4::write_port(counter_port, ticks);
    l4::write_port(counter_port, ticks >> 8);
}

struct Sample {
    Word stamp = 0;
    Word uncertainty = ~Word{0};
    Word ticks_left = 0;
    bool ran_out = false;
};

/// The best of several readings, since a virtual machine can be held up in any one.
Sample take_sample() {
    Sample best;
    for (unsigned i = 0; i < 8; ++i) {
        const Word before = x86::time_stamp();
        l4::write_port(command_port, 0xC2); // latch the status and count of counter 0
        const Word after = x86::time_stamp();
        const std::uint8_t status = l4::read_port(counter_port);
        const Word low = l4::read_port(counter_port);
        const Word high = l4::read_port(counter_port);
        const bool loaded = (status & 0x40) == 0;
        if (after - before < best.uncertainty && (loaded || i > 0)) {
            best = {before / 2 + after / 2, after - before, high << 8 | low, (status & 0x80) != 0};
        }
    }
    return best;
}

/// Over 5 ms, which is 6,000 ticks of the timer.
Word measure_stamp_hertz() {
    constexpr Word ticks = 6000;
    for (;;) {
        start_countdown(0xFFFF);
        const Sample first = take_sample();
        Sample last = first;
        while (!last.ran_out && first.ticks_left - last.ticks_left < ticks) {
            for (unsigned i = 0; i < 20'000; ++i) { // ports are slow to emulate
                asm volatile("");
            }
            last = take_sample();
        }
        if (!last.ran_out) {
            return (last.stamp - first.stamp) * timer_hertz / (first.ticks_left - last.ticks_left);
        }
    }
}

} // namespace

Word initialize() {
    const Word khz = measure_stamp_hertz() / 1000;
    clock_scale = {x86::time_stamp(), (Word{1000} << 48) / khz};
    pic::set_masked(pic::timer_line, false);
    return khz;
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
    start_countdown(wait * timer_hertz / 1'000'000 + 2);
    next_interrupt = start + wait;
}

void note_interrupt() {
    next_interrupt = ~Word{0};
}

} // namespace kernel::clock
