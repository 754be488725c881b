#include "libfs/volume/dos/calendar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <limits>

namespace dos {
namespace {

namespace chrono = std::chrono;

constexpr int first_year = 1980;

constexpr std::int64_t seconds_at(int year, unsigned month) {
    const chrono::sys_days day = chrono::year(year) / chrono::month(month) / 1;
    return std::int64_t{day.time_since_epoch().count()} * day_seconds;
}

constexpr auto local_month_starts = [] {
    std::array<std::uint16_t, std::size_t{128} * 16> days{};
    for (unsigned index = 0; index < days.size(); ++index) {
        const int year = first_year + static_cast<int>(index / 16);
        days[index] = static_cast<std::uint16_t>(seconds_at(year, std::clamp(index % 16, 1U, 12U)) /
                                                 day_seconds);
    }
    return days;
}();

// The fields of a stamp can reach the 31st of any month, and hour 31.
constexpr std::int64_t month_reach = std::int64_t{32} * day_seconds;

} // namespace

Calendar::Calendar(std::string_view zone) {
    const auto take_number = [&zone] {
        std::int64_t number = 0;
        const std::string_view word = zone.substr(0, zone.find(' '));
        std::from_chars(word.data(), word.data() + word.size(), number);
        zone.remove_prefix(std::min(zone.size(), word.size() + 1));
        return number;
    };
    constexpr std::int64_t ever = std::numeric_limits<std::int64_t>::max();
    periods_.push_back({-ever, -ever, take_number()});
    while (!zone.empty()) {
        const std::int64_t start = take_number();
        const std::int64_t seconds_east = take_number();
        periods_.push_back(
            {start, start + std::max(seconds_east, periods_.back().seconds_east), seconds_east});
    }
    auto next = periods_.begin();
    for (std::size_t month = 0; month < month_starts_.size(); ++month) {
        const std::int64_t local = std::int64_t{local_month_starts[month]} * day_seconds;
        while (next != periods_.end() && next->local_start <= local) {
            ++next;
        }
        const bool changes = next != periods_.end() && next->local_start < local + month_reach;
        month_starts_[month] = changes ? clocks_change : local - (next - 1)->seconds_east;
    }
}

Time Calendar::decode(Stamp stamp) const {
    if (is_steady(stamp.date)) {
        return decode_steady(stamp);
    }
    const std::int64_t local =
        std::int64_t{local_month_starts[stamp.date >> 5]} * day_seconds + second_in_month(stamp);
    const auto next = std::ranges::upper_bound(periods_, local, {}, &Period::local_start);
    return time_of(local - (next - 1)->seconds_east, stamp);
}

std::int64_t Calendar::seconds_east_at(Time time) const {
    return (std::ranges::upper_bound(periods_, time / hundredth / 100, {}, &Period::start) - 1)
        ->seconds_east;
}

Stamp Calendar::encode(Time time) const {
    constexpr std::int64_t earliest = seconds_at(first_year, 1) * 100;
    constexpr std::int64_t latest = seconds_at(first_year + 128, 1) * 100 - 1;
    const std::int64_t local =
        std::clamp(time / hundredth + seconds_east_at(time) * 100, earliest, latest);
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

} // namespace dos
