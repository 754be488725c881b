// The information structures of Multiboot 1.
#pragma once

#include <cstdint>

namespace loader::multiboot {

struct Information {
    static constexpr std::uint32_t has_command_line = 1 << 2;
    static constexpr std::uint32_t has_modules = 1 << 3;
    static constexpr std::uint32_t has_memory_map = 1 << 6;

    std::uint32_t flags;
    std::uint32_t unused_0[3];
    std::uint32_t command_line;
    std::uint32_t module_count;
    std::uint32_t modules;
    std::uint32_t unused_1[4];
    std::uint32_t memory_map_size;
    std::uint32_t memory_map;
    std::uint32_t unused_2[9];
};

struct Module {
    std::uint32_t start;
    std::uint32_t end;
    std::uint32_t command_line;
    std::uint32_t unused;
};

struct [[gnu::packed]] MemoryEntry {
    std::uint32_t size; // of the fields that follow
    std::uint64_t start;
    std::uint64_t length;
    std::uint32_t type;
};

} // namespace loader::multiboot
