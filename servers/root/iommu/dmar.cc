#include "servers/root/iommu/dmar.h"

#include <pc/acpi.h>

#include <algorithm>

#include "libfs/common/result.h"

namespace root::iommu {
namespace {

using pc::acpi::Bytes;
using pc::acpi::field;
template <typename T>
using Parsed = std::expected<T, const char*>;

constexpr std::size_t fixed_size = 48;
constexpr std::size_t largest_table = 64 << 10;
constexpr std::size_t most_units = 64;
constexpr std::uint64_t page_size = 4096;
constexpr std::uint64_t address_limit = std::uint64_t{1} << 46;
constexpr std::uint64_t largest_reservation = std::uint64_t{4} << 30;

Parsed<std::vector<Scope>> parse_scopes(Bytes rest) {
    constexpr std::size_t path_offset = 6;
    std::vector<Scope> scopes;
    while (!rest.empty()) {
        const std::size_t size = field(rest, 1, 1);
        if (size < path_offset + 2 || size % 2 != 0 || size > rest.size()) {
            return std::unexpected("has a device scope of a wrong length");
        }
        Scope scope{Scope::Kind(rest[0]), rest[4], rest[5], {}};
        for (std::size_t at = path_offset; at < size; at += 2) {
            if (rest[at] > 31 || rest[at + 1] > 7) {
                return std::unexpected("names a device that PCI cannot have");
            }
            scope.path.push_back(std::uint8_t(rest[at] << 3U | rest[at + 1]));
        }
        scopes.push_back(std::move(scope));
        rest = rest.subspan(size);
    }
    return scopes;
}

Parsed<void> add_unit(Dmar& dmar, Bytes entry) {
    constexpr std::size_t scopes_offset = 16;
    if (entry.size() < scopes_offset) {
        return std::unexpected("has a unit that is cut short");
    }
    const auto registers = field(entry, 8, 8);
    if (registers == 0 || registers % page_size != 0 || registers >= address_limit ||
        std::ranges::count(dmar.units, registers, &Dmar::Unit::registers) != 0) {
        return std::unexpected("gives a unit an impossible address");
    }
    if (dmar.units.size() == most_units) {
        return std::unexpected("has too many units");
    }
    auto scopes = TRY(parse_scopes(entry.subspan(scopes_offset)));
    if (field(entry, 6, 2) == 0) {
        dmar.units.push_back({registers, (entry[4] & 1) != 0, std::move(scopes)});
    }
    return {};
}

Parsed<void> add_reservation(Dmar& dmar, Bytes entry) {
    constexpr std::size_t scopes_offset = 24;
    if (entry.size() < scopes_offset) {
        return std::unexpected("has a reserved region that is cut short");
    }
    const auto start = field(entry, 8, 8) & ~(page_size - 1);
    const auto last = field(entry, 16, 8);
    auto scopes = TRY(parse_scopes(entry.subspan(scopes_offset)));
    // Firmware leaves a region that it doesn't need in the table, as zeros or ending before it
    // starts.
    if (last <= start || field(entry, 6, 2) != 0) {
        return {};
    }
    if (last >= address_limit || last - start >= largest_reservation) {
        return std::unexpected("reserves an impossible region");
    }
    const task::Range memory{start, task::round_up(last + 1 - start, page_size)};
    dmar.reservations.push_back({memory, std::move(scopes)});
    return {};
}

bool any_covers(const std::vector<Scope>& scopes, const pci::Bus& bus, pci::Address function) {
    return std::ranges::any_of(scopes,
                               [&](const Scope& scope) { return scope.covers(bus, function); });
}

} // namespace

std::optional<pci::Address> Scope::address(const pci::Bus& bus) const {
    unsigned number = first_bus;
    for (const std::uint8_t step : std::span{path}.first(path.size() - 1)) {
        const pci::Function* bridge = bus.find(pci::Address(number << 8 | step));
        if (bridge == nullptr || bridge->first_bus > bridge->last_bus) {
            return std::nullopt;
        }
        number = bridge->first_bus;
    }
    return pci::Address(number << 8 | path.back());
}

bool Scope::covers(const pci::Bus& bus, pci::Address function) const {
    const auto named = kind == Kind::endpoint || kind == Kind::bridge ? address(bus) : std::nullopt;
    const pci::Function* found = named ? bus.find(*named) : nullptr;
    return found != nullptr && (found->address == function || found->leads_to(function));
}

std::optional<std::size_t> Dmar::unit_of(const pci::Bus& bus, pci::Address function) const {
    auto found = std::ranges::find_if(units, [&](const Unit& unit) {
        return !unit.serves_the_rest && any_covers(unit.scopes, bus, function);
    });
    if (found == units.end()) {
        found = std::ranges::find(units, true, &Unit::serves_the_rest);
    }
    return found == units.end() ? std::nullopt : std::optional<std::size_t>{found - units.begin()};
}

std::vector<task::Range> Dmar::reserved_for(const pci::Bus& bus, pci::Address function) const {
    std::vector<task::Range> found;
    for (const Reservation& reservation : reservations) {
        if (any_covers(reservation.scopes, bus, function)) {
            found.push_back(reservation.memory);
        }
    }
    return found;
}

std::optional<Dmar::Source> Dmar::find_io_apic(const pci::Bus& bus, std::uint8_t id) const {
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
        for (const Scope& scope : units[unit].scopes) {
            const bool is_it = scope.kind == Scope::Kind::io_apic && scope.id == id;
            if (const auto address = is_it ? scope.address(bus) : std::nullopt) {
                return Source{unit, *address};
            }
        }
    }
    return std::nullopt;
}

Parsed<Dmar> parse_dmar(Bytes table) {
    constexpr unsigned unit_type = 0;
    constexpr unsigned reservation_type = 1;
    if (table.size() < fixed_size || table.size() > largest_table) {
        return std::unexpected("has an impossible length");
    }
    Dmar dmar;
    dmar.remaps_interrupts = (table[37] & 1) != 0;
    Parsed<void> added;
    const auto add = [&](unsigned type, Bytes entry) {
        if (added && (type == unit_type || type == reservation_type)) {
            added = type == unit_type ? add_unit(dmar, entry) : add_reservation(dmar, entry);
        }
    };
    if (!pc::acpi::for_each_entry(table.subspan(fixed_size), 2, add)) {
        return std::unexpected("has an entry of a wrong length");
    }
    TRY(added);
    return dmar;
}

} // namespace root::iommu
