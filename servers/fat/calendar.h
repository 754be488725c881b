// FAT keeps local time, from 1980 to 2107.
#pragma once

#include "servers/fat/device.h"

namespace fat {

struct Stamp {
    std::uint16_t date = 0;
    std::uint16_t time = 0;      // in steps of two seconds
    std::uint8_t hundredths = 0; // up to 199

    bool operator==(const Stamp&) const = default;
};

constexpr Time hundredth = 10'000'000;

class Calendar {
public:
    explicit Calendar(std::int64_t seconds_east) : seconds_east_(seconds_east) {}

    // A time outside FAT's years becomes the nearest one inside.
    [[nodiscard]] Stamp encode(Time time) const;
    // A month or day of zero, which devices without a clock write, counts as the first.
    [[nodiscard]] Time decode(Stamp stamp) const;

private:
    std::int64_t seconds_east_;
};

} // namespace fat
