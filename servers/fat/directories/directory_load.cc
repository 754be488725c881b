// Reading a directory's slots, as other systems and failing cards leave them.
#include "servers/fat/directories/directory.h"

namespace fat {
namespace {

constexpr std::uint32_t slots_a_read = 1024;
constexpr std::uint32_t max_repeats = 256;

bool is_in_use(const ShortSlot& slot) {
    return slot.name[0] != mark_end && slot.name[0] != mark_erased;
}

bool is_long(const ShortSlot& slot) {
    return is_in_use(slot) && (slot.attributes & attribute_mask) == attribute_long_name;
}

bool has_dot(std::span<const ShortSlot> slots, const Geometry& geometry, Cluster first) {
    return std::ranges::any_of(slots, [&](const ShortSlot& slot) {
        return dots_in(slot.name) == 1 && geometry.cluster_of(slot) == first;
    });
}

// How many slots from `position` on lie on the device.
Offset slots_present(const Device& device, Offset position) {
    return (device.size() - std::min(device.size(), position)) / slot_size;
}

} // namespace

bool starts_with_dot(Store& store, Cluster first) {
    std::array<ShortSlot, atom_slots> buffer{};
    const Offset position = store.geometry.offset_of(first);
    const std::span slots(buffer.data(),
                          std::min<Offset>(atom_slots, slots_present(store.device, position)));
    return !slots.empty() && store.device.read(position, std::as_writable_bytes(slots)) &&
           has_dot(slots, store.geometry, first);
}

struct Directory::Scan {
    std::uint32_t slot = 0;
    std::uint32_t first_long = 0; // the slots from here up to `slot` are long ones
    LongNameReader long_name;

    // The slots of the entry that this short slot ends.
    [[nodiscard]] SlotRange range_of(const ShortSlot& last) const {
        const std::uint32_t long_slots = long_name.slots_of(last.name);
        return {slot - long_slots, long_slots + 1};
    }
};

Result<void> Directory::load() {
    const Geometry& geometry = store_.geometry;
    const bool fixed = node_.chain.empty();
    add_slots(fixed ? geometry.root_slots
                    : node_.chain.clusters() * (geometry.cluster_size / slot_size));
    end_ = slots_.size();
    Scan scan;
    std::vector<ShortSlot> buffer(std::min(slots_.size(), slots_a_read));
    while (scan.slot < slots_.size()) {
        const Offset position = position_of(scan.slot);
        Offset count = std::min<Offset>(
            {buffer.size(), slots_.size() - scan.slot, slots_present(store_.device, position)});
        if (!fixed) {
            const fs::Extent run = node_.chain.extent_at(geometry, Offset{scan.slot} * slot_size);
            count = std::min<Offset>(count, run.length / slot_size);
        }
        if (count == 0) {
            break;
        }
        const std::span<ShortSlot> piece(buffer.data(), count);
        TRY(store_.device.read(position, std::as_writable_bytes(piece)));
        if (scan.slot == 0 && node_.chain.first() != geometry.root_cluster) {
            lacks_dot_ = !has_dot(piece.first(std::min<Offset>(count, atom_slots)), geometry,
                                  node_.chain.first());
        }
        for (const ShortSlot& slot : piece) {
            if (scan.slot < end_) {
                scan_slot(scan, slot);
            } else if (slot.name[0] != mark_end) {
                scan_behind_end(scan, slot);
            }
            ++scan.slot;
        }
        if (slots_.size() > slots_a_read) {
            TRY(check_repeats());
        }
    }
    check_extent(scan.slot);
    add_litter(scan.first_long, end_);
    return {};
}

// What could be read is still shown, for the sake of the files in it.
void Directory::check_extent(std::uint32_t slots_read) {
    const auto damage = [this](const char* what) {
        std::ignore = store_.health.damage("the directory \"" + node_.name + "\" " + what);
    };
    if (slots_read < slots_.size()) {
        damage("reaches beyond the end of the image, which is cut short");
        extent_ = end_ < slots_read ? extent_ : Extent::cut_short;
    } else if (end_ == 0 && lacks_dot_) {
        damage("does not start as a directory does");
        extent_ = Extent::has_gap;
    }
}

// A card that fails can give one pattern for every sector. Equal names make the index quadratic.
Result<void> Directory::check_repeats() {
    if (nodes_.empty()) {
        return {};
    }
    const Node& latest = *nodes_.back();
    std::uint32_t repeats = 0;
    names_.probe(latest.alias_hash, [&](std::uint32_t slot) {
        return nodes_[slot]->entry.name == latest.entry.name && ++repeats > max_repeats;
    });
    if (repeats > max_repeats) {
        return store_.health.damage("the directory \"" + node_.name + "\" has the name \"" +
                                    latest.name + "\" over and over");
    }
    return {};
}

void Directory::scan_slot(Scan& scan, const ShortSlot& slot) {
    if (is_long(slot)) {
        scan.long_name.add(std::bit_cast<LongSlot>(slot));
        return;
    }
    SlotRange range{scan.slot, 1};
    if (!is_in_use(slot)) {
        end_ = slot.name[0] == mark_end ? scan.slot : end_;
    } else if ((slot.attributes & attribute_label) != 0) {
        slots_.take(range);
        scan_hidden(scan, slot);
    } else {
        range = scan.range_of(slot);
        slots_.take(range);
        const bool by_long_name = range.count > 1 && (slot.attributes & attribute_directory) != 0;
        const int dots = std::max(dots_in(slot.name), by_long_name ? scan.long_name.dots() : 0);
        if (dots == 2) {
            dot_dot_ = scan.slot;
        } else if (store_.old_name != 0 && position_of(scan.slot) == store_.old_name) {
            old_name_ = range;
        } else if (dots == 0) {
            add_entry(scan, slot, range);
        }
    }
    add_litter(scan.first_long, range.first);
    scan.first_long = scan.slot + 1;
    scan.long_name.reset();
}

void Directory::scan_behind_end(Scan& scan, const ShortSlot& slot) {
    if (litter_.empty() || litter_.back().end() != scan.slot) {
        scan.long_name.reset();
    }
    add_litter(scan.slot, scan.slot + 1);
    if (is_long(slot)) {
        scan.long_name.add(std::bit_cast<LongSlot>(slot));
        return;
    }
    if (is_in_use(slot)) {
        scan_hidden(scan, slot);
    }
    scan.long_name.reset();
}

// Where both dirty marks are set, the gap may be a sector that a power cut kept from landing. On a
// signed volume it isn't: what such a cut hides has our own end mark, and is not rescued.
void Directory::scan_hidden(Scan& scan, const ShortSlot& slot) {
    const Geometry& geometry = store_.geometry;
    const Offset position = position_of(scan.slot);
    if (store_.ownership.rescued.contains(position)) {
        add_entry(scan, slot, scan.range_of(slot));
        const Marks& marks = store_.marks;
        const bool explained = marks.all_dirty() && marks.signature() == Signature::none;
        extent_ = explained ? extent_ : Extent::has_gap;
        return;
    }
    const Cluster first = geometry.cluster_of(slot);
    const bool possible = slot.attributes <= attribute_mask && dots_in(slot.name) == 0 &&
                          geometry.clusters_for(slot.size) <= geometry.clusters;
    if (possible && geometry.holds(first) && store_.table.next(first) != Cluster::none) {
        hidden_.push_back({position, slot, scan.slot > end_});
    }
}

void Directory::add_entry(const Scan& scan, const ShortSlot& slot, SlotRange range) {
    auto made = std::make_unique<Node>();
    auto long_name = range.count > 1 ? scan.long_name.text() : std::nullopt;
    made->name = long_name ? *std::move(long_name)
                           : short_name_text(slot.name, slot.case_flags, store_.code_page);
    made->set_entry(slot);
    made->slots = range;
    store_.identities.assign(*made, place_of(*made), made->generation());
    Node& node = attach(std::move(made));
    bool is_twin = false;
    names_.probe(node.name_hash, [&](std::uint32_t other) {
        return is_twin = other != scan.slot && nodes_[other]->name == node.name;
    });
    if (is_twin) [[unlikely]] {
        tell_apart(node);
    }
}

// The second entry of one name is shown by its alias, or by that one's bytes, if those differ.
void Directory::tell_apart(Node& twin) {
    std::unique_ptr<Node> owner = detach(twin);
    for (const std::string& name : {alias_of(twin), escaped_name_text(twin.entry.name)}) {
        if (find(name) == nullptr) {
            twin.name = name;
            attach(std::move(owner));
            return;
        }
    }
    attach(std::move(owner));
    has_twins_ = true;
    store_.health.remark(Health::Oddity::twins,
                         "\"" + twin.name + "\" is there twice; the second is shown once the " +
                             "first is renamed");
}

void Directory::add_litter(std::uint32_t first, std::uint32_t end) {
    if (first >= end) {
        return;
    }
    if (!litter_.empty() && litter_.back().end() == first) {
        litter_.back().count += end - first;
    } else {
        litter_.push_back({first, end - first});
    }
}

} // namespace fat
