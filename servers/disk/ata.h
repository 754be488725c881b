// The ATA commands that a disk needs (ACS-3), as Serial ATA carries them.
#pragma once

#include <array>
#include <optional>

#include "servers/disk/device.h"

namespace disk::ata {

enum class Code : std::uint8_t {
    read_dma_ext = 0x25,
    read_log_ext = 0x2F,
    write_dma_ext = 0x35,
    read_queued = 0x60,
    write_queued = 0x61,
    read_dma = 0xC8,
    write_dma = 0xCA,
    standby_immediate = 0xE0,
    flush_cache = 0xE7,
    flush_cache_ext = 0xEA,
    identify_device = 0xEC,
};

// A Register Host to Device FIS.
using Frame = std::array<std::uint8_t, 20>;

using IdentifyData = std::array<std::uint16_t, 256>;

struct Identity {
    Geometry geometry;
    bool long_addresses = false; // 48 bits, not 28
    std::optional<Code> flush;   // none if it has no write cache
    unsigned queue_depth = 1;
    bool has_logs = false;
    std::array<std::uint16_t, 10> serial{};
    std::string model{};
};

[[nodiscard]] Attempt<Identity> parse(const IdentifyData& words);

// For a command without an address.
[[nodiscard]] Frame frame(Code code);

// For a read or a write.
[[nodiscard]] Frame frame(const Identity& identity, const Command& command);

// The same as a queued command (NCQ), for a disk whose queue_depth is above `tag`.
[[nodiscard]] Frame queued_frame(const Command& command, unsigned tag);

// Reads the 512 bytes that say which queued command failed. Until then the disk takes no other.
[[nodiscard]] Frame queue_error_frame();

} // namespace disk::ata
