#include "servers/root/machine/acpi.h"

#include <pc/board.h>

#include <string_view>
#include <vector>

namespace root::acpi {
namespace {

using pc::acpi::Bytes;
using pc::acpi::field;

// Offsets in the FADT. The extended fields, if it has them and they are set, replace the others.
namespace fadt {
constexpr std::size_t dsdt = 40;
constexpr std::size_t enable_port = 48;
constexpr std::size_t enable_command = 52;
constexpr std::array<std::size_t, 2> control{64, 68};
constexpr std::size_t extended_dsdt = 140;
constexpr std::array<std::size_t, 2> extended_control{172, 184};
constexpr std::size_t sleep_control = 244;
} // namespace fadt

std::string_view text(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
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

PowerOff read_registers(Bytes table) {
    using pc::acpi::fixed_port;
    PowerOff how{.is_hardware_reduced = pc::acpi::is_hardware_reduced(table)};
    if (how.is_hardware_reduced) {
        how.controls[0].port =
            address_in(pc::acpi::AddressSpace::ports, table, fadt::sleep_control);
        return how;
    }
    for (std::size_t i = 0; i < how.controls.size(); ++i) {
        how.controls[i].port = fixed_port(table, fadt::control[i], fadt::extended_control[i]);
    }
    how.enable_port = field(table, fadt::enable_port, 4);
    how.enable_command = field(table, fadt::enable_command, 1);
    return how;
}

} // namespace

std::optional<PowerOff> find_power_off(const pc::acpi::Tables& tables) {
    Bytes table;
    tables.for_each("FACP", [&table](Bytes found) { table = table.empty() ? found : table; });
    PowerOff how = read_registers(table);
    if (how.controls[0].port == 0) {
        return std::nullopt;
    }
    std::vector<Bytes> definitions{tables.at(field(table, fadt::extended_dsdt, 8), "DSDT"),
                                   tables.at(field(table, fadt::dsdt, 4), "DSDT")};
    tables.for_each("SSDT", [&definitions](Bytes code) { definitions.push_back(code); });
    for (const Bytes code : definitions) {
        if (const auto types = find_sleep_types(code)) {
            how.controls[0].sleep_type = (*types)[0];
            how.controls[1].sleep_type = (*types)[1];
            return how;
        }
    }
    return std::nullopt;
}

} // namespace root::acpi
