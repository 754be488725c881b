// The first cluster of an image, as QEMU's docs/interop/qcow2.txt defines it.
#pragma once

#include <optional>

#include "servers/qcow2/base.h"

namespace qcow2 {

// QEMU opens no image with a larger one.
constexpr Offset max_l1_table = 32 * mib;
constexpr Offset max_refcount_table = 8 * mib;

struct Header {
    enum Incompatible : std::uint8_t {
        dirty = 1,
        corrupt = 2,
        external_data = 4,
        other_compression = 8,
        extended_l2 = 16,
    };
    static constexpr std::uint64_t bitmaps_are_valid = 1; // in `autoclear`

    unsigned version = 3;
    unsigned cluster_bits = 16;
    unsigned refcount_order = 4;
    Offset size = 0; // of the disk
    Extent l1_table{};
    Extent refcount_table{};
    Offset snapshot_table = 0;
    std::uint32_t snapshots = 0;
    Extent bitmap_directory{};
    std::uint32_t bitmaps = 0;
    std::uint64_t incompatible = 0;
    std::uint64_t autoclear = 0;
    bool uses_zstd = false;
    bool has_unknown_parts = false; // which may own clusters that seem to be leaked
    std::string backing_name;       // empty if it has no backing file
    std::string backing_format;     // empty if it doesn't say

    [[nodiscard]] bool has(Incompatible feature) const { return (incompatible & feature) != 0; }
    [[nodiscard]] Offset cluster_size() const { return Offset{1} << cluster_bits; }
    [[nodiscard]] unsigned entry_bits() const { return has(extended_l2) ? 4 : 3; }
    // Of the part of the disk that one L2 table maps.
    [[nodiscard]] unsigned span_bits() const { return 2 * cluster_bits - entry_bits(); }
    [[nodiscard]] Offset span() const { return Offset{1} << span_bits(); }
    [[nodiscard]] Offset counts_per_block() const { return cluster_size() * 8 >> refcount_order; }
};

[[nodiscard]] Explained<Header> read_header(File& file);

// Stores the refcount table's place and the feature bits, in one atom.
[[nodiscard]] Result<void> update_header(File& file, const Header& header);

// Whether the file is empty, or begins with a cluster of zeros.
[[nodiscard]] Result<bool> is_blank(File& file);

[[nodiscard]] Explained<void> make_empty_image(File& file, Offset size,
                                               std::optional<std::string_view> backing,
                                               std::string_view backing_format);

// The most that writing to a disk of that size can add to its image.
[[nodiscard]] Offset most_growth(Offset disk_size);

} // namespace qcow2
