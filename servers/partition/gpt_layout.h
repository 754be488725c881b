// The structures of a GUID partition table, as they are stored.
#pragma once

#include <array>
#include <string_view>

#include "libfs/common/types.h"

namespace partition {

using Guid = std::array<std::uint8_t, 16>;

constexpr std::uint8_t protective_type = 0xee; // of the MBR's one entry
constexpr std::string_view gpt_signature = "EFI PART";

struct [[gnu::packed]] GptHeader {
    std::array<char, 8> signature;
    std::uint32_t revision;
    std::uint32_t size;
    std::uint32_t checksum;
    std::uint32_t reserved;
    std::uint64_t own_sector;
    std::uint64_t other_sector;
    std::uint64_t first_usable;
    std::uint64_t last_usable;
    Guid disk;
    std::uint64_t array_sector;
    std::uint32_t entries;
    std::uint32_t entry_size;
    std::uint32_t array_checksum;

    [[nodiscard]] fs::Offset array_bytes() const { return fs::Offset{entries} * entry_size; }
};
static_assert(sizeof(GptHeader) == 92);

struct GptEntry {
    Guid type;
    Guid identity;
    std::uint64_t first;
    std::uint64_t last;
    std::uint64_t attributes;
    std::array<char16_t, 36> name;
};
static_assert(sizeof(GptEntry) == 128);

} // namespace partition
