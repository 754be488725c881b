#include "servers/fat/calendar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <limits>

namespace fat {
namespace {

namespace chrono = std::chrono;

constexpr int first_year = 1980;

constexpr std::int64_t seconds_at(int year, unsigned month) {
    const chrono::sys_days day = chrono::year(year) / chrono::month(month) / 1;
    return day.time_since_epoch().count() * day_seconds;
}

} // namespace

constinit const Calendar::MonthStarts Calendar::month_starts_ = [] {
    MonthStarts days{};
    for (unsigned index = 0; index < days.size(); ++index) {
        const int year = first_year + static_cast<int>(index / 16);
        days[index] = static_cast<std::uint16_t>(seconds_at(year, std::clamp(index % 16, 1U, 12U)) /
                                                 day_seconds);
    }
    return days;
}();

Calendar::Calendar(std::string_view zone) {
    const auto take_number = [&zone] {
        std::int64_t number = 0;
        const std::string_view word = zone.substr(0, zone.find(' '));
        std::from_chars(word.data(), word.data() + word.size(), number);
        zone.remove_prefix(std::min(zone.size(), word.size() + 1));
        return number;
    };
    constexpr std::int64_t ever = std::numeric_limits<std::int64_t>::max();
    periods_.push_back({-ever, -ever, ever, take_number()});
    while (!zone.empty()) {
        const std::int64_t start = take_number();
        const std::int64_t seconds_east = take_number();
        const std::int64_t local = start + std::max(seconds_east, periods_.back().seconds_east);
        periods_.back().local_end = local;
        periods_.push_back({start, local, ever, seconds_east});
    }
}

void Calendar::find_period(std::int64_t local) const {
    latest_ = *(std::ranges::upper_bound(periods_, local, {}, &Period::local_start) - 1);
}

Stamp Calendar::encode(Time time) const {
    constexpr std::int64_t earliest = seconds_at(first_year, 1) * 100;
    constexpr std::int64_t latest = seconds_at(first_year + 128, 1) * 100 - 1;
    const Period& period =
        *(std::ranges::upper_bound(periods_, time / hundredth / 100, {}, &Period::start) - 1);
    const std::int64_t local =
        std::clamp(time / hundredth + period.seconds_east * 100, earliest, latest);
    const chrono::year_month_day day{chrono::sys_days(chrono::days(local / 100 / day_seconds))};
    const auto second = static_cast<unsigned>(local / 100 % day_seconds);
    const auto year = static_cast<unsigned>(static_cast<int>(day.year()) - first_year);
    return {
        .date = static_cast<std::uint16_t>(year << 9 | static_cast<unsigned>(day.month()) << 5 |
                                           static_cast<unsigned>(day.day())),
        .time = static_cast<std::uint16_t>(second / 3600 << 11 | second / 60 % 60 << 5 |
                                           second % 60 / 2),
        .hundredths = static_cast<std::uint8_t>(local % 200),
    };
}

} // namespace fat
