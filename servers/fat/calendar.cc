#include "servers/fat/calendar.h"

#include <algorithm>
#include <array>
#include <chrono>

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

Stamp Calendar::encode(Time time) const {
    constexpr std::int64_t earliest = seconds_at(first_year, 1) * 100;
    constexpr std::int64_t latest = seconds_at(first_year + 128, 1) * 100 - 1;
    const std::int64_t local = std::clamp(time / hundredth + seconds_east_ * 100, earliest, latest);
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
