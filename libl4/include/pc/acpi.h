// A PC's ACPI tables, for the kernel and the root task. Plain C++ that needs no library.
//
// The root pointer leads to a list of tables. Each starts with a header that has its signature and
// its length, and its bytes sum to zero. Nothing here reads beyond what the reader has given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace pc::acpi {

using Bytes = std::span<const std::uint8_t>;

/// Physical memory: all that was asked for, or else nothing.
using Reader = Bytes (*)(std::uint64_t address, std::uint64_t size);

inline constexpr std::size_t header_size = 36;

/// Little endian. Zero if the bytes end first, since a table of an older revision is shorter.
constexpr std::uint64_t field(Bytes bytes, std::size_t offset, std::size_t size) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size && offset + size <= bytes.size(); ++i) {
        value |= std::uint64_t{bytes[offset + i]} << 8 * i;
    }
    return value;
}

/// Whether there are `size` bytes, and they sum to zero.
constexpr bool sums_to_zero(Bytes bytes, std::size_t size) {
    std::uint8_t sum = 0;
    for (std::size_t i = 0; i < size && size <= bytes.size(); ++i) {
        sum += bytes[i];
    }
    return size <= bytes.size() && sum == 0;
}

constexpr bool starts_with(Bytes bytes, const char* signature) {
    for (std::size_t i = 0; signature[i] != 0; ++i) {
        if (i == bytes.size() || bytes[i] != std::uint8_t(signature[i])) {
            return false;
        }
    }
    return true;
}

/// Calls `visit(type, entry)` for each of a table's entries, which start with their type and their
/// length, of `width` bytes each. False, and with no visit, unless they fill `entries` exactly.
template <typename Visit>
[[nodiscard]] constexpr bool for_each_entry(Bytes entries, std::size_t width, Visit visit) {
    for (const bool is_checked : {false, true}) {
        for (Bytes rest = entries; !rest.empty();) {
            const std::size_t size = field(rest, width, width);
            if (size < 2 * width || size > rest.size()) {
                return false;
            }
            if (is_checked) {
                visit(unsigned(field(rest, 0, width)), rest.first(size));
            }
            rest = rest.subspan(size);
        }
    }
    return true;
}

class Tables {
public:
    /// Those of a machine that has none.
    constexpr Tables() = default;

    Tables(Bytes root_pointer, Reader read) : read_(read) {
        if (!starts_with(root_pointer, "RSD PTR ") || !sums_to_zero(root_pointer, 20)) {
            return;
        }
        if (field(root_pointer, 15, 1) >= 2 && sums_to_zero(root_pointer, 36)) {
            list_ = at(field(root_pointer, 24, 8), "XSDT");
        }
        if (list_.empty()) {
            list_ = at(field(root_pointer, 16, 4), "RSDT");
            entry_size_ = 4;
        }
    }

    /// The first table with that signature whose length and checksum are right. Else empty.
    [[nodiscard]] Bytes find(const char* signature) const {
        Bytes found;
        for_each(signature, [&found](Bytes table) {
            found = found.empty() && sums_to_zero(table, table.size()) ? table : found;
        });
        return found;
    }

    /// Whether the machine has such a table, be it damaged or not.
    [[nodiscard]] bool lists(const char* signature) const {
        bool found = false;
        for_each_address([&](std::uint64_t address) {
            found = found || starts_with(read_(address, header_size), signature);
        });
        return found;
    }

    /// Calls `visit(table)` for each with that signature, whatever its checksum.
    template <typename Visit>
    void for_each(const char* signature, Visit visit) const {
        for_each_address([&](std::uint64_t address) {
            if (const Bytes table = at(address, signature); !table.empty()) {
                visit(table);
            }
        });
    }

    /// Whatever its checksum. Empty if it isn't there.
    [[nodiscard]] Bytes at(std::uint64_t address, const char* signature) const {
        const Bytes header = address == 0 ? Bytes{} : read_(address, header_size);
        const std::uint64_t size = field(header, 4, 4);
        if (!starts_with(header, signature) || size < header_size || size > largest_table) {
            return {};
        }
        return read_(address, size);
    }

private:
    static constexpr std::size_t largest_table = 16 << 20;
    static constexpr std::size_t most_tables = 256;

    // The list's own checksum goes unchecked: each table that it leads to answers for itself.
    template <typename Visit>
    void for_each_address(Visit visit) const {
        for (std::size_t i = 0; i < most_tables && header_size + i * entry_size_ < list_.size();
             ++i) {
            if (const auto address = field(list_, header_size + i * entry_size_, entry_size_)) {
                visit(address);
            }
        }
    }

    Reader read_ = nullptr;
    Bytes list_;
    std::size_t entry_size_ = 8;
};

} // namespace pc::acpi
