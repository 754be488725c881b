// Reading a directory's slots, as other systems and failing cards leave them.
#pragma once

#include <optional>

#include "libfs/volume/dos/slot_map.h"
#include "servers/fat/store.h"

namespace fat {

// What a directory has beside its entries.
struct Findings {
    // A slot that is no entry, but names a cluster that is taken.
    struct Hidden {
        Offset position;
        ShortSlot slot;
        bool behind_end; // or else it has the bit of a volume label
    };

    enum class Extent : std::uint8_t {
        whole,
        has_gap,   // entries were wiped out
        cut_short, // the device ends within it
    };

    // Long slots that belong to nothing, and old bytes behind the end mark. They count as free, and
    // are cleared before anything is added, or they could become part of it.
    std::vector<SlotRange> litter;
    std::vector<Hidden> hidden;
    SlotRange old_name;                   // see Store::old_name
    std::optional<std::uint32_t> dot_dot; // its slot
    std::optional<ShortName> label;
    std::uint32_t end = 0; // the slot of the end mark
    Extent extent = Extent::whole;
    bool lacks_dot = false;
};

class EntryTaker {
public:
    // The slots are in use, by an entry or by something else.
    virtual void note_taken(SlotRange /*slots*/) {}
    [[nodiscard]] virtual Result<void> add_entry(const ShortSlot& entry, SlotRange slots,
                                                 std::string_view name) = 0;

protected:
    ~EntryTaker() = default;
};

// In all of these, a directory with an empty chain is the fixed root.
[[nodiscard]] Result<Findings> scan_directory(Store& store, const Chain& chain,
                                              std::string_view name, EntryTaker& taker);

[[nodiscard]] inline std::uint32_t slots_in(const Geometry& geometry, const Chain& chain) {
    return chain.empty() ? geometry.root_slots
                         : chain.clusters() * (geometry.cluster_size / slot_size);
}

// Where a slot is on the device, with those that follow it there.
[[nodiscard]] inline fs::Extent extent_from(const Geometry& geometry, const Chain& chain,
                                            std::uint32_t slot) {
    const Offset offset = Offset{slot} * slot_size;
    return chain.empty() ? fs::Extent{geometry.root_offset + offset,
                                      Offset{geometry.root_slots} * slot_size - offset}
                         : chain.extent_at(geometry, offset);
}

// Whether the first atom has a "." that names `first`, which shows a directory to be one.
[[nodiscard]] bool has_dot(std::span<const ShortSlot> slots, const Geometry& geometry,
                           Cluster first);
[[nodiscard]] bool starts_with_dot(Store& store, Cluster first);

} // namespace fat
