// Times as DOS stored them: local, from 1980 to 2107.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "libfs/volume/dos/heap.h"

namespace dos {

struct Stamp {
    std::uint16_t date = 0;
    std::uint16_t time = 0;      // in steps of two seconds
    std::uint8_t hundredths = 0; // up to 199

    bool operator==(const Stamp&) const = default;
};

constexpr Time hundredth = 10'000'000;

constexpr int day_seconds = 86400;

class Calendar {
public:
    // `zone` has numbers and spaces: the seconds east of UTC, and then for each change of the
    // clocks its time in seconds since 1970, and the new offset.
    explicit Calendar(std::string_view zone);

    // A time outside those years becomes the nearest one inside.
    [[nodiscard]] Stamp encode(Time time) const;
    // The offset that encode applies.
    [[nodiscard]] std::int64_t seconds_east_at(Time time) const;
    // A month or day of zero, which devices without a clock write, counts as the first. An hour
    // that the clocks skipped or repeated has the offset from before that change.
    [[nodiscard]] Time decode(Stamp stamp) const;
    // Whether the clocks stay as they are for the date's whole month. If so, the second is the same
    // as decode, and quicker.
    [[nodiscard]] bool is_steady(std::uint16_t date) const {
        return month_starts_[date >> 5] != clocks_change;
    }
    [[nodiscard]] Time decode_steady(Stamp stamp) const {
        return time_of(month_starts_[stamp.date >> 5] + second_in_month(stamp), stamp);
    }

private:
    // From one change of the clocks to the next.
    struct Period {
        std::int64_t start;
        std::int64_t local_start;
        std::int64_t seconds_east;
    };

    static constexpr std::int64_t clocks_change = 0;
    static constexpr std::array<std::int64_t, 32> day_starts = [] {
        std::array<std::int64_t, 32> starts{};
        for (std::size_t day = 2; day < starts.size(); ++day) {
            starts[day] = starts[day - 1] + day_seconds;
        }
        return starts;
    }();

    // Hours, minutes and pairs of seconds have 5, 6 and 5 bits. This corrects their weights.
    static std::int64_t second_in_month(Stamp stamp) {
        const std::int64_t time = stamp.time;
        return day_starts[stamp.date & 31] + 2 * (time - 2 * (time >> 5) - 120 * (time >> 11));
    }
    static Time time_of(std::int64_t second, Stamp stamp) {
        return (second * 100 + stamp.hundredths) * hundredth;
    }

    std::vector<Period> periods_;
    // Every attribute query decodes three dates, so the months are worked out beforehand, in
    // seconds since 1970. They go by the year and month fields of a date.
    std::array<std::int64_t, std::size_t{128} * 16> month_starts_{};
};

// Encodes times of which most are the same as the one before, as those of a run of changes are.
class LatestStamp {
public:
    explicit LatestStamp(const Calendar& calendar) : calendar_(calendar) {}

    [[nodiscard]] Stamp of(Time time) {
        if (time / hundredth != hundredths_) {
            hundredths_ = time / hundredth;
            stamp_ = calendar_.encode(time);
        }
        return stamp_;
    }

private:
    const Calendar& calendar_;
    Time hundredths_ = INT64_MIN;
    Stamp stamp_;
};

} // namespace dos
