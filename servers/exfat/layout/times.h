// An entry's times. Each is what a wall clock showed, and may record that clock's offset from UTC.
#pragma once

#include <optional>

#include "libfs/volume/dos/calendar.h"
#include "servers/exfat/layout/on_disk.h"

namespace exfat {

// While an entry moves, its old and its new set both carry a mark in place of their time of access:
// 23:MM:56 and 23:MM:58 on 31 December 2107. Moves that follow each other differ in MM. That tells
// the two sets from two files that share clusters. MM is never 59, since other systems store the
// last time there is for any later one.
struct MoveMark {
    std::uint32_t turn;
    bool is_arriving;

    static constexpr std::uint32_t turns = 59;

    [[nodiscard]] constexpr std::uint32_t stamp() const {
        return 127U << 25 | 12U << 21 | 31U << 16 | 23U << 11 | turn << 5 | (is_arriving ? 29 : 28);
    }
    [[nodiscard]] static constexpr std::optional<MoveMark> in(std::uint32_t stamp) {
        const MoveMark mark{stamp >> 5 & 63, (stamp & 1) != 0};
        return mark.stamp() == stamp && mark.turn < turns ? std::optional(mark) : std::nullopt;
    }
};

// New times are in UTC, and say so. They are then the same bytes in every zone.
class Times {
public:
    // `zone`, as Calendar takes it, is for the times that record none.
    explicit Times(std::string_view zone) : local_(zone) {}

    [[nodiscard]] Time created(const FileSlot& file) const {
        return decode(file.created, file.created_hundredths, file.created_zone);
    }
    [[nodiscard]] Time modified(const FileSlot& file) const {
        return decode(file.modified, file.modified_hundredths, file.modified_zone);
    }
    [[nodiscard]] Time accessed(const FileSlot& file) const {
        return decode(file.accessed, 0, file.accessed_zone);
    }

    void set_created(FileSlot& file, Time time) {
        file.created = encode(time, file.created_hundredths, file.created_zone);
    }
    void set_modified(FileSlot& file, Time time) {
        file.modified = encode(time, file.modified_hundredths, file.modified_zone);
    }
    void set_accessed(FileSlot& file, Time time) {
        std::uint8_t hundredths = 0;
        file.accessed = encode(time, hundredths, file.accessed_zone);
        if (MoveMark::in(file.accessed)) {
            file.accessed -= 2;
        }
    }

private:
    static constexpr std::uint8_t has_zone = 0x80;
    static constexpr Time quarter_hour = hundredth * 100 * 900;

    [[nodiscard]] Time decode(std::uint32_t bits, std::uint8_t hundredths,
                              std::uint8_t zone) const {
        const Stamp stamp{static_cast<std::uint16_t>(bits >> 16), static_cast<std::uint16_t>(bits),
                          hundredths};
        if ((zone & has_zone) == 0) {
            return local_.decode(stamp);
        }
        const int quarters_east = (zone & 0x3f) - (zone & 0x40);
        return utc_.decode_steady(stamp) - quarters_east * quarter_hour;
    }

    std::uint32_t encode(Time time, std::uint8_t& hundredths, std::uint8_t& zone) {
        const Stamp stamp = latest_.of(time);
        hundredths = stamp.hundredths;
        zone = has_zone;
        return std::uint32_t{stamp.date} << 16 | stamp.time;
    }

    const Calendar local_;
    const Calendar utc_{"0"};
    LatestStamp latest_{utc_};
};

} // namespace exfat
