#include "servers/fat/directories/scan.h"

#include "servers/fat/layout/names.h"

namespace fat {
namespace {

constexpr std::uint32_t slots_a_read = 1024;
constexpr std::uint32_t max_repeats = 256;

// How many slots from `position` on lie on the device.
Offset slots_present(const Device& device, Offset position) {
    return (device.size() - std::min(device.size(), position)) / slot_size;
}

class Scan {
public:
    Scan(Store& store, const Chain& chain, std::string_view name, EntryTaker& taker)
        : store_(store), chain_(chain), name_(name), taker_(taker),
          size_(slots_in(store.geometry, chain)), found_{.end = size_} {}

    Result<Findings> run() && {
        const Geometry& geometry = store_.geometry;
        const auto buffer = std::make_unique_for_overwrite<ShortSlot[]>( // NOLINT(*-c-arrays)
            std::min(size_, slots_a_read));
        while (slot_ < size_) {
            const fs::Extent extent = extent_from(geometry, chain_, slot_);
            const auto count = std::min<Offset>({slots_a_read, extent.length / slot_size,
                                                 slots_present(store_.device, extent.offset)});
            if (count == 0) {
                break;
            }
            const std::span piece(buffer.get(), count);
            TRY(store_.device.read(extent.offset, std::as_writable_bytes(piece)));
            if (slot_ == 0 && chain_.first() != geometry.root_cluster) {
                found_.lacks_dot = !has_dot(piece.first(std::min<Offset>(count, atom_slots)),
                                            geometry, chain_.first());
            }
            for (const ShortSlot& slot : piece) {
                if (slot_ < found_.end) {
                    TRY(scan_slot(slot));
                } else if (slot.name[0] != mark_end) {
                    TRY(scan_behind_end(slot));
                }
                ++slot_;
            }
        }
        check_extent();
        add_litter(first_long_, found_.end);
        return std::move(found_);
    }

private:
    [[nodiscard]] Offset position() const {
        return extent_from(store_.geometry, chain_, slot_).offset;
    }

    // The slots of the entry that this short slot ends.
    [[nodiscard]] SlotRange range_of(const ShortSlot& last) const {
        const std::uint32_t long_slots = reader_.slots_of(last.name);
        return {slot_ - long_slots, long_slots + 1};
    }

    std::unexpected<Error> damage(const std::string& what) {
        return report_damage(store_.health, "the directory \"" + std::string(name_) + "\" " + what);
    }

    // What could be read is still shown, for the sake of the files in it.
    void check_extent() {
        if (slot_ < size_) {
            damage("reaches beyond the end of the image, which is cut short");
            found_.extent = found_.end < slot_ ? found_.extent : Findings::Extent::cut_short;
        } else if (found_.end == 0 && found_.lacks_dot) {
            damage("does not start as a directory does");
            found_.extent = Findings::Extent::has_gap;
        }
    }

    Result<void> scan_slot(const ShortSlot& slot) {
        if (is_long(slot)) {
            reader_.add(std::bit_cast<LongSlot>(slot));
            return {};
        }
        SlotRange range{slot_, 1};
        if (!is_in_use(slot)) {
            found_.end = slot.name[0] == mark_end ? slot_ : found_.end;
        } else if ((slot.attributes & attribute_label) != 0) {
            taker_.note_taken(range);
            if (!found_.label && !is_directory(slot) && slot.size == 0) {
                found_.label = slot.name;
            }
            TRY(scan_hidden(slot));
        } else {
            range = range_of(slot);
            taker_.note_taken(range);
            const bool by_long_name = range.count > 1 && is_directory(slot);
            const int dots = std::max(dots_in(slot.name), by_long_name ? reader_.dots() : 0);
            if (dots == 2) {
                found_.dot_dot = slot_;
            } else if (store_.old_name != 0 && position() == store_.old_name) {
                found_.old_name = range;
            } else if (dots == 0) {
                TRY(add_entry(slot, range));
            }
        }
        add_litter(first_long_, range.first);
        first_long_ = slot_ + 1;
        reader_.reset();
        return {};
    }

    Result<void> scan_behind_end(const ShortSlot& slot) {
        if (found_.litter.empty() || found_.litter.back().end() != slot_) {
            reader_.reset();
        }
        add_litter(slot_, slot_ + 1);
        if (is_long(slot)) {
            reader_.add(std::bit_cast<LongSlot>(slot));
            return {};
        }
        if (is_in_use(slot)) {
            TRY(scan_hidden(slot));
        }
        reader_.reset();
        return {};
    }

    // Where both dirty marks are set, the gap may be a sector that a power cut kept from landing.
    // On a signed volume it isn't: what such a cut hides has our own end mark, and is not rescued.
    Result<void> scan_hidden(const ShortSlot& slot) {
        const Geometry& geometry = store_.geometry;
        if (store_.ownership.rescued.contains(position())) {
            const Marks& marks = store_.marks;
            const bool explained = marks.all_dirty() && marks.signature() == Signature::none;
            found_.extent = explained ? found_.extent : Findings::Extent::has_gap;
            return add_entry(slot, range_of(slot));
        }
        const Cluster first = geometry.cluster_of(slot);
        const bool possible = slot.attributes <= attribute_mask && dots_in(slot.name) == 0 &&
                              geometry.clusters_for(slot.size) <= geometry.clusters;
        if (possible && geometry.holds(first) && store_.table.next(first) != Cluster::none) {
            found_.hidden.push_back({position(), slot, slot_ > found_.end});
        }
        return {};
    }

    Result<void> add_entry(const ShortSlot& slot, SlotRange range) {
        const std::string_view name = reader_.name_of(slot, range.count - 1, store_.code_page);
        if (size_ > slots_a_read && repeats(slot.name)) {
            return damage("has the name \"" + std::string(name) + "\" over and over");
        }
        return taker_.add_entry(slot, range, name);
    }

    // A card that fails can give one pattern for every sector, and equal names make an index
    // quadratic. One name is watched for as long as it keeps coming back.
    bool repeats(const ShortName& name) {
        if (slot_ >= watched_until_) {
            watched_ = name;
            repeats_ = 0;
        }
        if (name != watched_) {
            return false;
        }
        watched_until_ = slot_ + slots_a_read;
        return ++repeats_ > max_repeats;
    }

    void add_litter(std::uint32_t first, std::uint32_t end) {
        if (first >= end) {
            return;
        }
        if (!found_.litter.empty() && found_.litter.back().end() == first) {
            found_.litter.back().count += end - first;
        } else {
            found_.litter.push_back({first, end - first});
        }
    }

    Store& store_;
    const Chain& chain_;
    const std::string_view name_;
    EntryTaker& taker_;
    const std::uint32_t size_;
    Findings found_;
    std::uint32_t slot_ = 0;
    std::uint32_t first_long_ = 0; // the slots from here up to `slot_` are long ones
    NameReader reader_;
    ShortName watched_{};
    std::uint32_t watched_until_ = 0;
    std::uint32_t repeats_ = 0;
};

} // namespace

Result<Findings> scan_directory(Store& store, const Chain& chain, std::string_view name,
                                EntryTaker& taker) {
    return Scan(store, chain, name, taker).run();
}

bool has_dot(std::span<const ShortSlot> slots, const Geometry& geometry, Cluster first) {
    return std::ranges::any_of(slots, [&](const ShortSlot& slot) {
        return dots_in(slot.name) == 1 && geometry.cluster_of(slot) == first;
    });
}

bool starts_with_dot(Store& store, Cluster first) {
    std::array<ShortSlot, atom_slots> buffer{};
    const Offset position = store.geometry.offset_of(first);
    const std::span slots(buffer.data(),
                          std::min<Offset>(atom_slots, slots_present(store.device, position)));
    return !slots.empty() && store.device.read(position, std::as_writable_bytes(slots)) &&
           has_dot(slots, store.geometry, first);
}

} // namespace fat
