// Physical memory that holds ACPI tables, each in an allocation of its own.
#pragma once

#include <pc/acpi.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace acpi_memory {

using Table = std::vector<std::uint8_t>;

inline constexpr std::uint64_t rsdt = 0x1000;
inline constexpr std::uint64_t high = std::uint64_t{1} << 32; // the XSDT is at `high + rsdt`

inline std::map<std::uint64_t, Table> memory;

inline void put(Table& table, std::size_t offset, std::size_t size, std::uint64_t value) {
    for (std::size_t i = 0; i < size; ++i) {
        table.at(offset + i) = value >> 8 * i;
    }
}

inline Table& add(std::uint64_t address, std::string_view name, std::size_t size,
                  std::string_view body = "") {
    Table& table = memory[address] = Table(size);
    std::ranges::copy(name, table.begin());
    table.insert(table.end(), body.begin(), body.end());
    put(table, 4, 4, table.size());
    return table;
}

// Puts its checksum right.
inline Table& seal(Table& table) {
    table[9] -= std::accumulate(table.begin(), table.end(), 0);
    return table;
}

inline pc::acpi::Tables tables(std::uint8_t revision = 0, int damage = 0) {
    Table pointer(36);
    std::ranges::copy(std::string_view{"RSD PTR "}, pointer.begin());
    pointer[15] = revision;
    put(pointer, 16, 4, rsdt);
    put(pointer, 24, 8, high + rsdt);
    pointer[8] = damage - std::accumulate(pointer.begin(), pointer.end() - 16, 0);
    pointer[32] = -std::accumulate(pointer.begin(), pointer.end(), 0);
    const auto read = [](std::uint64_t address, std::uint64_t size) {
        const auto found = memory.find(address);
        return found == memory.end() || size > found->second.size()
                   ? pc::acpi::Bytes{}
                   : pc::acpi::Bytes{found->second}.first(size);
    };
    return {pointer, read};
}

} // namespace acpi_memory
