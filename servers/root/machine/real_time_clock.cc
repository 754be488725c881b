#include "servers/root/machine/real_time_clock.h"

#include <l4/ports.h>
#include <l4/syscalls.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

namespace root {
namespace {

constexpr std::uint16_t index_port = 0x70;
constexpr std::uint16_t data_port = 0x71;

enum Register : std::uint8_t {
    second = 0,
    minute = 2,
    hour = 4,
    day = 7,
    month = 8,
    year = 9,
    status_a = 10,
    status_b = 11,
};

constexpr int updating = 0x80;  // in status_a
constexpr int hours_24 = 0x02;  // in status_b
constexpr int binary = 0x04;    // in status_b
constexpr int afternoon = 0x80; // in hour

int read(Register index) {
    l4::write_port(index_port, index);
    return l4::read_port(data_port);
}

std::int64_t read_once() {
    const int mode = read(status_b);
    const auto decode = [mode](int value) {
        return (mode & binary) != 0 ? value : value / 16 * 10 + value % 16;
    };
    const int raw_hour = read(hour);
    std::tm time{};
    time.tm_hour = decode(raw_hour & ~afternoon);
    if ((mode & hours_24) == 0) {
        time.tm_hour = time.tm_hour % 12 + ((raw_hour & afternoon) != 0 ? 12 : 0);
    }
    time.tm_sec = decode(read(second));
    time.tm_min = decode(read(minute));
    time.tm_mday = decode(read(day));
    time.tm_mon = decode(read(month)) - 1;
    time.tm_year = decode(read(year)) + 100;
    return std::mktime(&time); // UTC, since the root task has no TZ
}

// Seconds since 1970, or 0.
std::int64_t read_real_time_clock() {
    constexpr int max_tries = 10'000; // an update takes 2 ms
    constexpr int no_device = 0xFF;
    for (int i = 0; i < max_tries && read(status_a) != no_device; ++i) {
        const std::int64_t time = read_once();
        if ((read(status_a) & updating) == 0 && read_once() == time) {
            return read(day) != 0 ? std::max<std::int64_t>(time, 0) : 0;
        }
    }
    return 0;
}

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

std::int64_t measure_clock_zero() {
    return read_real_time_clock() * nanoseconds_per_second -
           std::int64_t(l4::system_clock()) * 1000;
}

std::int64_t& clock_zero() {
    static std::int64_t time = measure_clock_zero();
    return time;
}

} // namespace

std::int64_t time_at_clock_zero() {
    return clock_zero();
}

bool follow_real_time_clock() {
    if (clock_zero() <= 0) { // there is none, and looking for it is slow
        return false;
    }
    // Each reading is short by up to a second.
    const std::int64_t measured = measure_clock_zero();
    if (measured <= 0 || std::abs(measured - clock_zero()) < 2 * nanoseconds_per_second) {
        return false;
    }
    clock_zero() = measured;
    return true;
}

} // namespace root
