#include "kernel/core/machine/calibration.h"

#include "kernel/common/log.h"
#include "kernel/core/machine/apic.h"
#include "kernel/core/memory/paging.h"

namespace kernel::calibration {
namespace {

/// What a counter gives once it can no longer say how far it has got.
constexpr Word ran_out = ~Word{0};

struct Sample {
    Word stamp = 0;
    Word uncertainty = ~Word{0};
    Word ticks = 0;
};

/// The best of several readings, since a virtual machine can be held up in any one.
Sample take_sample(auto read) {
    Sample best;
    for (unsigned i = 0; i < 8; ++i) {
        const Word before = x86::time_stamp();
        const Word ticks = read();
        const Word after = x86::time_stamp();
        if (after - before < best.uncertainty) {
            best = {before / 2 + after / 2, after - before, ticks};
        }
    }
    return best;
}

/// At least 3 microseconds, and without a device, since those are slow to emulate.
void pause() {
    for (unsigned i = 0; i < 20'000; ++i) {
        asm volatile("");
    }
}

/// Against a counter that counts up, within `mask`. Zero if it stands still or makes no sense.
Word stamp_khz_by(Word hertz, Word mask, auto start, auto read) {
    constexpr unsigned most_attempts = 20;
    constexpr unsigned most_pauses = 4000;
    constexpr Word longest_hold_up = Word{1} << 31; // in which no counter comes full circle
    for (unsigned attempt = 0; attempt < most_attempts; ++attempt) {
        start();
        const Sample first = take_sample(read);
        Sample last = first;
        const auto ticks = [&] { return (last.ticks - first.ticks) & mask; };
        for (unsigned pauses = 0; last.ticks != ran_out && ticks() < hertz / 200; ++pauses) {
            if (pauses >= (ticks() == 0 ? most_pauses / 20 : most_pauses)) {
                return 0;
            }
            pause();
            last = take_sample(read);
        }
        if (last.ticks != ran_out && last.stamp - first.stamp < longest_hold_up) {
            const Word khz = (last.stamp - first.stamp) * hertz / ticks() / 1000;
            return khz >= 1000 && khz <= 20'000'000 ? khz : 0;
        }
    }
    return 0;
}

Word by_pm_timer(std::uint16_t port) {
    const auto read = [port] { return Word{l4::read_port<std::uint32_t>(port)}; };
    return port == 0 ? 0 : stamp_khz_by(3'579'545, 0xFFFFFF, [] {}, read);
}

Word by_hpet(Word address) {
    constexpr unsigned period = 0x04 / 4; // in femtoseconds
    constexpr unsigned configuration = 0x10 / 4;
    constexpr unsigned counter = 0xF0 / 4;
    auto* registers = static_cast<volatile std::uint32_t*>(
        address == 0 ? nullptr : paging::map_device(address, 1024));
    if (registers == nullptr || registers[period] < 1'000'000 || registers[period] > 100'000'000) {
        return 0;
    }
    const std::uint32_t old = registers[configuration];
    const Word khz = stamp_khz_by(
        1'000'000'000'000'000 / registers[period], 0xFFFFFFFF,
        [&] { registers[configuration] = old | 1; }, [&] { return Word{registers[counter]}; });
    registers[configuration] = old;
    return khz;
}

namespace i8254 {
constexpr std::uint16_t counter = 0x40;
constexpr std::uint16_t command = 0x43;
constexpr std::uint8_t stop_and_count_down_once = 0x30;
constexpr std::uint8_t latch_status_and_count = 0xC2;
} // namespace i8254

Word by_8254() {
    const auto read = [] {
        constexpr std::uint8_t at_zero = 0x80;
        l4::write_port(i8254::command, i8254::latch_status_and_count);
        const std::uint8_t status = l4::read_port(i8254::counter);
        const Word low = l4::read_port(i8254::counter);
        const Word high = l4::read_port(i8254::counter);
        return (status & at_zero) != 0 ? ran_out : 0xFFFF - (high << 8 | low);
    };
    const auto start = [] {
        l4::write_port(i8254::command, i8254::stop_and_count_down_once);
        l4::write_port(i8254::counter, 0xFF);
        l4::write_port(i8254::counter, 0xFF);
        pause(); // it loads the count at its next tick
    };
    return stamp_khz_by(1'193'182, 0xFFFF, start, read);
}

/// Intel's leaves: the crystal and its ratio, or else the base frequency in MHz.
Word by_cpuid() {
    const Word highest_leaf = x86::cpuid(0).eax;
    if (const auto ratio = x86::cpuid(0x15); highest_leaf >= 0x15 && ratio.eax != 0) {
        if (const Word khz = Word{ratio.ecx} * ratio.ebx / ratio.eax / 1000; khz != 0) {
            return khz;
        }
    }
    return highest_leaf >= 0x16 ? Word{x86::cpuid(0x16).eax & 0xFFFF} * 1000 : 0;
}

} // namespace

Rates measure(const pc::Timers& timers) {
    const Sample first = take_sample(apic::ticks_left);
    Word khz = by_pm_timer(timers.pm_timer_port);
    khz = khz != 0 ? khz : by_hpet(timers.hpet_address);
    khz = khz != 0 ? khz : by_8254();
    khz = khz != 0 ? khz : by_cpuid();
    if (khz == 0) {
        panic("no timer counts: not ACPI's PM timer, the HPET or the 8254");
    }
    // The firmware left it ticking, which would keep a virtual machine's host busy.
    l4::write_port(i8254::command, i8254::stop_and_count_down_once);

    for (unsigned i = 0; i < 2000 && x86::time_stamp() - first.stamp < 5 * khz; ++i) {
        pause();
    }
    const Sample last = take_sample(apic::ticks_left);
    const Word timer_khz = (first.ticks - last.ticks) * khz / (last.stamp - first.stamp + 1);
    if (timer_khz == 0) {
        panic("the local APIC's timer does not count");
    }
    return {khz, timer_khz};
}

} // namespace kernel::calibration
