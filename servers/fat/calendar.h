// FAT keeps local time, from 1980 to 2107.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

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
    // `zone` has numbers and spaces: the seconds east of UTC, and then for each change of the
    // clocks its time in seconds since 1970, and the new offset.
    explicit Calendar(std::string_view zone);

    // A time outside FAT's years becomes the nearest one inside.
    [[nodiscard]] Stamp encode(Time time) const;
    // A month or day of zero, which devices without a clock write, counts as the first. An hour
    // that the clocks skipped or repeated has the offset from before that change.
    [[nodiscard]] Time decode(Stamp stamp) const {
        const std::int64_t day = month_starts_[stamp.date >> 5] + std::max(stamp.date & 31, 1) - 1;
        const int second =
            (stamp.time >> 11) * 3600 + (stamp.time >> 5 & 63) * 60 + (stamp.time & 31) * 2;
        const std::int64_t local = day * day_seconds + second;
        if (local < latest_.local_start || local >= latest_.local_end) [[unlikely]] {
            find_period(local);
        }
        return ((local - latest_.seconds_east) * 100 + stamp.hundredths) * hundredth;
    }

private:
    // Every attribute query decodes three dates, so the months are worked out beforehand.
    using MonthStarts = std::array<std::uint16_t, std::size_t{128} * 16>;
    static const MonthStarts month_starts_;

    // From one change of the clocks to the next.
    struct Period {
        std::int64_t start;
        std::int64_t local_start;
        std::int64_t local_end;
        std::int64_t seconds_east;
    };

    void find_period(std::int64_t local) const;

    std::vector<Period> periods_;
    mutable Period latest_{};
};

} // namespace fat
