#include "servers/usb-storage/scsi.h"

#include <algorithm>
#include <bit>

namespace usb_storage::scsi {
namespace {

// 0 beyond the end.
std::uint64_t number_at(fs::ConstBytes bytes, std::size_t offset, std::size_t size = 1) {
    std::uint64_t value = 0;
    for (std::size_t at = offset; at < offset + size; ++at) {
        value = value << 8 | (at < bytes.size() ? std::to_integer<unsigned>(bytes[at]) : 0);
    }
    return value;
}

void put(Command& command, std::size_t offset, std::size_t size, std::uint64_t value) {
    for (; size > 0; value >>= 8) {
        command.bytes[offset + --size] = std::uint8_t(value);
    }
}

} // namespace

// Enclosures with a disk that needs the long commands may refuse the short ones for all of it.
Command transfer(const Capacity& capacity, bool writes, std::uint64_t sector, std::uint16_t count) {
    const bool is_short = capacity.sectors < most_short_sectors;
    Command command{{std::uint8_t((is_short ? 0x28 : 0x88) + (writes ? 2 : 0))},
                    std::uint8_t(is_short ? 10 : 16)};
    put(command, 2, is_short ? 4 : 8, sector);
    put(command, is_short ? 7 : 12, 2, count);
    return command;
}

Cause parse_sense(fs::ConstBytes bytes) {
    const auto form = number_at(bytes, 0) & 0x7F;
    if (form < 0x70 || form > 0x73) {
        return Cause::error;
    }
    const bool is_fixed = form < 0x72;
    const auto key = number_at(bytes, is_fixed ? 2 : 1) & 15;
    const auto code = number_at(bytes, is_fixed ? 12 : 2);
    const auto detail = number_at(bytes, is_fixed ? 13 : 3);
    constexpr unsigned recovered_error = 1;
    constexpr unsigned not_ready = 2;
    constexpr unsigned illegal_request = 5;
    constexpr unsigned unit_attention = 6;
    if (form % 2 == 1) { // deferred
        return key == recovered_error ? Cause::other_news : Cause::earlier_write;
    }
    if (code == 0x3A) {
        return Cause::no_medium;
    }
    switch (key) {
    case recovered_error:
        return Cause::recovered;
    case not_ready:
        // It gives no cause (0), is getting ready (1), wants a start (2), or is busy (7).
        return code == 4 && (detail == 1 || detail == 7)   ? Cause::starting
               : code == 4 && (detail == 0 || detail == 2) ? Cause::stopped
                                                           : Cause::error;
    case illegal_request:
        return code == 0x20 || code == 0x24 ? Cause::unknown_command : Cause::error;
    case unit_attention:
        return code == 0x28   ? Cause::medium_changed
               : code == 0x29 ? Cause::was_reset
                              : Cause::other_news;
    default:
        return Cause::error;
    }
}

std::optional<std::string> parse_inquiry(fs::ConstBytes bytes) {
    constexpr unsigned disk = 0;
    constexpr unsigned magneto_optical = 7;
    constexpr unsigned reduced_disk = 14;
    const auto type = number_at(bytes, 0);
    if (bytes.empty() || (type != disk && type != magneto_optical && type != reduced_disk)) {
        return std::nullopt;
    }
    constexpr std::size_t vendor = 8;
    constexpr std::size_t product = 16;
    constexpr std::size_t end = 32;
    std::string model;
    bool has_gap = false;
    for (std::size_t at = vendor; at < end; ++at) {
        const auto character = number_at(bytes, at);
        const bool is_shown = character > ' ' && character <= '~';
        if (is_shown) {
            model.append(!model.empty() && (has_gap || at == product) ? " " : "") +=
                char(character);
        }
        has_gap = !is_shown;
    }
    return model;
}

std::optional<Capacity> parse_capacity(fs::ConstBytes bytes) {
    const std::size_t width = bytes.size() > capacity_size ? 8 : 4;
    const std::uint64_t last = number_at(bytes, 0, width);
    const auto size = std::uint32_t(number_at(bytes, width, 4));
    if (bytes.size() < width + 4 || size < 512 || size > 4096 || !std::has_single_bit(size) ||
        last >= fs::max_offset / size - 1) {
        return std::nullopt;
    }
    return Capacity{last + 1, size};
}

Modes parse_modes(fs::ConstBytes bytes) {
    constexpr unsigned caching_page = 8;
    constexpr unsigned has_subpage = 0x40;
    bytes = bytes.first(std::min(bytes.size(), number_at(bytes, 0) + 1));
    Modes modes{.is_write_protected = (number_at(bytes, 2) & 0x80) != 0};
    for (std::size_t at = 4 + number_at(bytes, 3); at + 2 < bytes.size();) {
        const auto page = number_at(bytes, at) & 0x7F;
        if (page == caching_page && number_at(bytes, at + 1) != 0) {
            modes.may_cache = (number_at(bytes, at + 2) & 4) != 0;
            break;
        }
        at += (page & has_subpage) != 0 ? 4 + number_at(bytes, at + 2, 2)
                                        : 2 + number_at(bytes, at + 1);
    }
    return modes;
}

} // namespace usb_storage::scsi
