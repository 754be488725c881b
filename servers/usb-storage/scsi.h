// The few SCSI commands that every stick and reader knows (SPC-4, SBC-3), and their answers, none
// of which is trusted. Lengths are those that the common systems ask for, as devices expect no
// others.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "libfs/common/types.h"

namespace usb_storage::scsi {

struct Command {
    std::array<std::uint8_t, 16> bytes;
    std::uint8_t size;
};

inline constexpr std::size_t sense_size = 18;
inline constexpr std::size_t inquiry_size = 36;
inline constexpr std::size_t modes_size = 192;
inline constexpr std::size_t capacity_size = 8;
inline constexpr std::size_t long_capacity_size = 32;

inline constexpr Command test_unit_ready{{0x00}, 6};
inline constexpr Command request_sense{{0x03, 0, 0, 0, sense_size}, 6};
inline constexpr Command inquiry{{0x12, 0, 0, 0, inquiry_size}, 6};
inline constexpr Command sense_all_modes{{0x1A, 0, 0x3F, 0, modes_size}, 6};
inline constexpr Command start_unit{{0x1B, 1, 0, 0, 1}, 6};
inline constexpr Command stop_unit{{0x1B}, 6};
inline constexpr Command read_capacity{{0x25}, 10};
inline constexpr Command synchronize_cache{{0x35}, 10};
inline constexpr Command read_long_capacity{
    {0x9E, 0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, long_capacity_size}, 16};

// Why a command has failed.
enum class Cause : std::uint8_t {
    recovered, // it has worked after all
    no_medium,
    medium_changed,
    was_reset,
    other_news, // it was not carried out, and may be given again
    starting,
    stopped,
    unknown_command,
    earlier_write, // one that had seemed to work
    error,
};

[[nodiscard]] Cause parse_sense(fs::ConstBytes bytes);

// The model, in printable ASCII. Nothing unless the unit is a disk.
[[nodiscard]] std::optional<std::string> parse_inquiry(fs::ConstBytes bytes);

// Of the same answer.
[[nodiscard]] inline bool has_removable_medium(fs::ConstBytes inquiry_answer) {
    return (std::to_integer<unsigned>(inquiry_answer[1]) & 0x80) != 0;
}

struct Capacity {
    std::uint64_t sectors;
    std::uint32_t sector_size;

    friend bool operator==(const Capacity&, const Capacity&) = default;
};

// What read_capacity gives for a disk that needs read_long_capacity.
inline constexpr std::uint64_t most_short_sectors = 1ULL << 32;

[[nodiscard]] Command transfer(const Capacity& capacity, bool writes, std::uint64_t sector,
                               std::uint16_t count);

// Of either command's answer. Nothing unless the sizes are a disk's.
[[nodiscard]] std::optional<Capacity> parse_capacity(fs::ConstBytes bytes);

struct Modes {
    bool is_write_protected = false;
    bool may_cache = true;
};

[[nodiscard]] Modes parse_modes(fs::ConstBytes bytes);

} // namespace usb_storage::scsi
