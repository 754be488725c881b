// What depends on the PC's timers and interrupt controllers. It is booted on many PCs.

#include <l4/interrupt_routes.h>

#include "kernel/common/log.h"
#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

/// The real-time clock, as a source of 1,024 interrupts a second.
namespace ticker {
constexpr Word line = 8;
constexpr ThreadId source = ThreadId::interrupt(line);

std::uint8_t read(std::uint8_t index) {
    write_port(0x70, index);
    return read_port(0x71);
}

void drop_interrupt() {
    read(0x0C);
}

void set_running(bool runs) {
    constexpr std::uint8_t control = 0x0B;
    constexpr std::uint8_t periodic = 0x40;
    const std::uint8_t others = read(control) & ~periodic;
    write_port(0x71, runs ? others | periodic : others);
    drop_interrupt();
}
} // namespace ticker

} // namespace

TEST(sleeps_last_as_long_as_asked) {
    serial::write_line("kHz ", kip().processor().core_khz);
    for (const Word time : {1, 1000, 512 << 8}) { // the last takes several countdowns
        const Word start = system_clock();
        sleep(Time::period(time));
        const Word took = system_clock() - start;
        CHECK(took >= time && took < time + 100); // the clock counts instructions here
    }
}

TEST(an_interrupt_waits_for_its_acknowledgement) {
    using ticker::source;
    serial::write_line("through ", interrupt_route(ticker::line) ? "an I/O APIC" : "the 8259");
    CHECK(attach_interrupt(0, myself()) == Error::bad_thread);
    CHECK(attach_interrupt(ticker::line, myself()) == Error::none);
    ticker::set_running(true);
    for (unsigned round = 0; round < 3; ++round) {
        CHECK(receive(source, patience) == interrupt::tag);
        ticker::drop_interrupt();
        CHECK(receive(source, Time::period(10'000)).failed()); // though it has risen again
        CHECK(!send_words(source).failed());
    }
    ticker::set_running(false);
    CHECK(detach_interrupt(ticker::line) == Error::none);
    CHECK(failed_with(receive(source), IpcCode::no_partner, true));
}

// QEMU takes a processor's write to that address as a device's message.
TEST(messages_merge_and_need_no_answer) {
    constexpr Word address = 0xFEE00000;
    const Word line = kip().system_base() - 1;
    const ThreadId source = ThreadId::interrupt(line);
    const InterruptRoute route = interrupt_route(line).value_or(InterruptRoute{});
    CHECK(kip().has_feature(feature::apic) && route.vector != 0 && !interrupt_route(line + 1));
    CHECK(sigma0::request_range(address, page_size));
    const auto raise = [](unsigned vector) {
        *reinterpret_cast<volatile std::uint32_t*>(address) = vector;
        sleep(moment);
    };
    raise(route.vector); // for nobody
    raise(0xF1);         // of no line; unless it is ended, the timer never interrupts again
    CHECK(attach_interrupt(line, myself()) == Error::none);
    for (unsigned round = 0; round < 2; ++round) {
        CHECK(receive(source, moment).failed());
        raise(route.vector);
        raise(route.vector);
        CHECK(receive(source, moment) == interrupt::tag);
    }
    CHECK(detach_interrupt(line) == Error::none);
}

} // namespace test
