#include "servers/root/machine/acpi.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <vector>

namespace root::acpi {
namespace {

constexpr std::size_t header_size = 36;
constexpr std::size_t largest_table = 16 << 20;

// Offsets in the FADT. The extended fields, if it has them and they are set, replace the others.
namespace fadt {
constexpr std::size_t dsdt = 40;
constexpr std::size_t enable_port = 48;
constexpr std::size_t enable_command = 52;
constexpr std::array<std::size_t, 2> control{64, 68};
constexpr std::size_t extended_dsdt = 140;
constexpr std::array<std::size_t, 2> extended_control{172, 184};
} // namespace fadt

// Zero if the table ends first: a table of an older revision is shorter.
std::uint64_t field(Bytes table, std::size_t offset, std::size_t size) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size && offset + size <= table.size(); ++i) {
        value |= std::uint64_t{table[offset + i]} << 8 * i;
    }
    return value;
}

std::string_view text(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool sums_to_zero(Bytes bytes, std::size_t size) {
    return bytes.size() >= size &&
           std::accumulate(bytes.data(), bytes.data() + size, 0U) % 256 == 0;
}

// Empty if it isn't there. Firmware ships tables with wrong checksums, so those go unchecked.
Bytes table_at(std::uint64_t address, std::string_view signature, Reader read) {
    const Bytes header = address == 0 ? Bytes{} : read(address, header_size);
    const std::uint64_t size = field(header, 4, 4);
    if (!text(header).starts_with(signature) || size < header_size || size > largest_table) {
        return {};
    }
    return read(address, size);
}

std::vector<Bytes> listed_tables(Bytes pointer, std::string_view signature, Reader read) {
    if (!text(pointer).starts_with("RSD PTR ") || !sums_to_zero(pointer, 20)) {
        return {};
    }
    const bool is_extended = field(pointer, 15, 1) >= 2 && sums_to_zero(pointer, 36);
    Bytes list = is_extended ? table_at(field(pointer, 24, 8), "XSDT", read) : Bytes{};
    const std::size_t entry_size = list.empty() ? 4 : 8;
    if (list.empty()) {
        list = table_at(field(pointer, 16, 4), "RSDT", read);
    }
    std::vector<Bytes> tables;
    for (std::size_t at = header_size; at < list.size(); at += entry_size) {
        if (const Bytes table = table_at(field(list, at, entry_size), signature, read);
            !table.empty()) {
            tables.push_back(table);
        }
    }
    return tables;
}

std::optional<std::uint64_t> take_integer(Bytes code, std::size_t& at) {
    // By opcode: Zero, One, and the prefixes of a byte, a word, a double word and a quad word.
    constexpr std::array<int, 15> sizes{0, 0, -1, -1, -1, -1, -1, -1, -1, -1, 1, 2, 4, -1, 8};
    if (at >= code.size() || code[at] >= sizes.size() || sizes[code[at]] < 0) {
        return std::nullopt;
    }
    const std::size_t size = sizes[code[at]];
    const std::uint64_t value = size == 0 ? code[at] : field(code, at + 1, size);
    at += 1 + size;
    return at <= code.size() ? std::optional{value} : std::nullopt;
}

// Looks for Name (\_S5, Package () {a, b, ...}).
std::optional<std::array<std::uint8_t, 2>> find_sleep_types(Bytes code) {
    constexpr std::string_view name_and_package = "_S5_\x12";
    for (std::size_t name = text(code).find(name_and_package); name != std::string_view::npos;
         name = text(code).find(name_and_package, name + 1)) {
        const std::string_view before = text(code).substr(0, name);
        if (!before.ends_with('\x08') && !before.ends_with("\x08\\")) {
            continue;
        }
        std::size_t at = name + name_and_package.size();
        at += 1 + (field(code, at, 1) >> 6); // the package's length says how long it is itself
        const std::uint64_t count = field(code, at++, 1);
        if (const auto first = take_integer(code, at)) {
            // A lone element holds both values, a byte each.
            const auto second = count == 1 ? *first >> 8 : take_integer(code, at).value_or(0);
            return {{std::uint8_t(*first & 7), std::uint8_t(second & 7)}};
        }
    }
    return std::nullopt;
}

std::uint16_t control_port(Bytes table, std::size_t index) {
    constexpr std::uint64_t port_space = 1;
    const std::size_t extended = fadt::extended_control[index];
    const std::uint64_t port = field(table, extended + 4, 8);
    return port != 0 && field(table, extended, 1) == port_space
               ? port
               : field(table, fadt::control[index], 4);
}

} // namespace

std::optional<PowerOff> find_power_off(Bytes root_pointer, Reader read) {
    const std::vector<Bytes> found = listed_tables(root_pointer, "FACP", read);
    if (found.empty() || control_port(found[0], 0) == 0) {
        return std::nullopt;
    }
    const Bytes table = found[0];
    std::vector<Bytes> definitions = listed_tables(root_pointer, "SSDT", read);
    definitions.insert(definitions.begin(),
                       {table_at(field(table, fadt::extended_dsdt, 8), "DSDT", read),
                        table_at(field(table, fadt::dsdt, 4), "DSDT", read)});
    for (const Bytes code : definitions) {
        if (const auto types = find_sleep_types(code)) {
            return PowerOff{.controls = {{{control_port(table, 0), (*types)[0]},
                                          {control_port(table, 1), (*types)[1]}}},
                            .enable_port = std::uint16_t(field(table, fadt::enable_port, 4)),
                            .enable_command = std::uint8_t(field(table, fadt::enable_command, 1))};
        }
    }
    return std::nullopt;
}

} // namespace root::acpi
