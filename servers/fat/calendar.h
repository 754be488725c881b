// FAT keeps local time, from 1980 to 2107.
#pragma once

#include <algorithm>
#include <array>

#include "servers/fat/device.h"

namespace fat {

struct Stamp {
    std::uint16_t date = 0;
    std::uint16_t time = 0;      // in steps of two seconds
    std::uint8_t hundredths = 0; // up to 199

    bool operator==(const Stamp&) const = default;
};

constexpr Time hundredth = 10'000'000;

constexpr std::int64_t day_seconds = 86400;

class Calendar {
public:
    explicit Calendar(std::int64_t seconds_east) : seconds_east_(seconds_east) {}

    // A time outside FAT's years becomes the nearest one inside.
    [[nodiscard]] Stamp encode(Time time) const;
    // A month or day of zero, which devices without a clock write, counts as the first.
    [[nodiscard]] Time decode(Stamp stamp) const {
        const std::int64_t day = month_starts_[stamp.date >> 5] + std::max(stamp.date & 31, 1) - 1;
        const int second =
            (stamp.time >> 11) * 3600 + (stamp.time >> 5 & 63) * 60 + (stamp.time & 31) * 2;
        return ((day * day_seconds + second - seconds_east_) * 100 + stamp.hundredths) * hundredth;
    }

private:
    // Every attribute query decodes three dates, so the months are worked out beforehand.
    using MonthStarts = std::array<std::uint16_t, std::size_t{128} * 16>;
    static const MonthStarts month_starts_;

    std::int64_t seconds_east_;
};

} // namespace fat
