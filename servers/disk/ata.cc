#include "servers/disk/ata.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace disk::ata {
namespace {

// Places in the IDENTIFY DEVICE data.
namespace word {
constexpr unsigned serial = 10;
constexpr unsigned model = 27;
constexpr unsigned model_end = 47;
constexpr unsigned capabilities = 49;
constexpr unsigned short_sectors = 60;
constexpr unsigned queue_depth = 75;
constexpr unsigned serial_capabilities = 76;
constexpr unsigned features = 82;
constexpr unsigned more_features = 83;
constexpr unsigned further_features = 84;
constexpr unsigned long_sectors = 100;
constexpr unsigned sector_layout = 106;
constexpr unsigned words_a_sector = 117;
constexpr unsigned integrity = 255;
} // namespace word

constexpr bool bit(std::uint16_t value, unsigned number) {
    return (value >> number & 1) != 0;
}

// Some words count only if their top bits are 01.
constexpr std::uint16_t if_valid(std::uint16_t value) {
    return value >> 14 == 1 ? value : 0;
}

std::uint64_t number(const IdentifyData& words, unsigned first, unsigned count) {
    std::uint64_t value = 0;
    while (count-- > 0) {
        value = value << 16 | words[first + count];
    }
    return value;
}

bool is_intact(const IdentifyData& words) {
    constexpr unsigned has_checksum = 0xA5;
    const auto add = [](unsigned sum, unsigned value) { return sum + value + (value >> 8); };
    return words[word::integrity] % 256 != has_checksum ||
           std::accumulate(words.begin(), words.end(), 0U, add) % 256 == 0;
}

} // namespace

Attempt<Identity> parse(const IdentifyData& words) {
    if (!is_intact(words)) {
        return problem("its IDENTIFY data has a wrong checksum");
    }
    if (!bit(words[word::capabilities], 8) || !bit(words[word::capabilities], 9)) {
        return problem("it lacks DMA or logical block addresses");
    }
    const std::uint16_t features = if_valid(words[word::more_features]);
    Identity identity{.long_addresses = bit(features, 10)};
    std::copy_n(&words[word::serial], identity.serial.size(), identity.serial.begin());
    for (unsigned at = word::model; at < word::model_end; ++at) {
        identity.model += {char(words[at] >> 8), char(words[at])};
    }

    Geometry& geometry = identity.geometry;
    const bool large_sectors = bit(if_valid(words[word::sector_layout]), 12);
    geometry.sector_size = large_sectors ? 2 * number(words, word::words_a_sector, 2) : 512;
    geometry.sectors = identity.long_addresses
                           ? number(words, word::long_sectors, 3)
                           : std::min(number(words, word::short_sectors, 2), 1UL << 28);
    geometry.largest_transfer = geometry.sector_size * (identity.long_addresses ? 65536 : 256);

    const bool has_write_cache = features != 0 && bit(words[word::features], 5);
    if (identity.long_addresses && bit(features, 13)) {
        identity.flush = Code::flush_cache_ext;
    } else if (bit(features, 12) || has_write_cache) {
        identity.flush = Code::flush_cache;
    }

    const std::uint16_t serial = words[word::serial_capabilities];
    if (identity.long_addresses && serial != 0xFFFF && bit(serial, 8)) {
        identity.queue_depth = words[word::queue_depth] % 32 + 1;
    }
    identity.has_logs = bit(if_valid(words[word::further_features]), 5);
    return identity;
}

Frame frame(Code code) {
    constexpr std::uint8_t host_to_device = 0x27;
    constexpr std::uint8_t is_command = 0x80;
    return {host_to_device, is_command, std::uint8_t(code)};
}

Frame frame(const Identity& identity, const Command& command) {
    constexpr std::uint8_t logical_addressing = 0x40;
    const bool reads = command.operation == Operation::read;
    const auto byte = [&](unsigned index) { return std::uint8_t(command.sector >> 8 * index); };
    Frame result = identity.long_addresses ? frame(reads ? Code::read_dma_ext : Code::write_dma_ext)
                                           : frame(reads ? Code::read_dma : Code::write_dma);
    result[4] = byte(0);
    result[5] = byte(1);
    result[6] = byte(2);
    result[7] = logical_addressing;
    result[12] = std::uint8_t(command.count); // the largest count is written as 0
    if (identity.long_addresses) {
        result[8] = byte(3);
        result[9] = byte(4);
        result[10] = byte(5);
        result[13] = std::uint8_t(command.count >> 8);
    } else {
        result[7] |= byte(3);
    }
    return result;
}

// The count moves to the features fields, and the tag takes its place.
Frame queued_frame(const Command& command, unsigned tag) {
    Frame result = frame({.long_addresses = true}, command);
    const bool reads = command.operation == Operation::read;
    result[2] = std::uint8_t(reads ? Code::read_queued : Code::write_queued);
    result[3] = std::exchange(result[12], std::uint8_t(tag << 3));
    result[11] = std::exchange(result[13], 0);
    return result;
}

Frame queue_error_frame() {
    constexpr std::uint8_t queued_error_log = 0x10;
    Frame result = frame(Code::read_log_ext);
    result[4] = queued_error_log;
    result[12] = 1; // page
    return result;
}

} // namespace disk::ata
