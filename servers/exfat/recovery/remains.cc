#include "servers/exfat/recovery/remains.h"

#include "libfs/block/zeros.h"
#include "libfs/volume/dos/salvage.h"
#include "servers/exfat/directories/scanner.h"
#include "servers/exfat/layout/times.h"
#include "servers/exfat/space/bitmap.h"
#include "servers/exfat/space/table.h"

namespace exfat {
namespace {

using Standing = Record::Standing;

class ExfatRemains final : public Remains {
public:
    ExfatRemains(volume::Mount& mount, const Geometry& geometry)
        : environment_(mount.environment), device_(mount.device), geometry_(geometry),
          times_(mount.keys.text("zone").value_or("")),
          table_(device_, geometry_, mount.health, environment_.free_memory() / 32),
          bitmap_(device_, geometry_) {}

    [[nodiscard]] Outline outline() const {
        Record root = record_of(
            {.file = {.attributes = attribute_directory}, .stream = {.first = geometry_.root}},
            "/");
        return {.heap = geometry_,
                .root = std::move(root),
                .max_directory_size = max_directory_size,
                .has_stale_links = true};
    }

    Cluster link(unsigned /*table*/, Cluster cluster) override {
        const Cluster next = table_.next(cluster).value_or(Cluster::none);
        return geometry_.holds(next) ? next : (next > bad_cluster ? end_mark : Cluster::none);
    }

    Cluster next_taken(unsigned /*table*/, Cluster from) override {
        if (!std::exchange(bitmap_was_sought_, true)) {
            load_bitmap();
        }
        for (; bitmap_.is_loaded() && from != geometry_.end(); from = from + 1) {
            from = bitmap_.taken().next(from, geometry_.end(), true);
            if (from == geometry_.end()) {
                break;
            }
            if (table_.next(from) != bad_cluster) {
                return from;
            }
        }
        return Cluster::none;
    }

    // Nothing marks a directory's start, and a later cluster may start in the middle of a set.
    Look look_at(Cluster cluster) override {
        const Set atom = first_written_atom(cluster);
        if (atom.empty()) {
            return Look::blank;
        }
        int known = 0;
        for (const Slot& slot : atom) {
            if (slot.type == type_end) {
                break;
            }
            known += is_usual(slot.type | type_in_use) ? 1 : -4;
        }
        return known > 0 && has_pattern(atom) ? Look::entries : Look::other;
    }

    bool scan(const Chain& chain, const std::function<void(Record)>& take) override {
        using Kind = Found::Kind;
        Scanner scanner(device_, geometry_, chain, Scanner::Reach::remnants);
        const std::size_t failures = device_.failures;
        bool is_intact = true;
        while (const std::optional<Found> found = scanner.next().value_or(std::nullopt)) {
            const SetView set = found->set;
            if (found->kind == Kind::file || found->kind == Kind::hidden) {
                Record record = record_of(head_of(set), name_of(set));
                record.standing = found->kind == Kind::hidden ? Standing::hidden
                                  : is_leaving(set)           ? Standing::leaving
                                                              : Standing::plain;
                take(std::move(record));
            } else if (found->kind == Kind::remnant) {
                is_intact = is_intact && (set[0].type != type_file || scanner.is_behind_end());
                take_remnant(set, take);
            } else if (found->kind == Kind::volume) {
                note_volume_slot(set[0], take);
            }
            is_intact = is_intact && found->kind != Kind::broken;
            if (found->kind == Kind::benign || (found->kind == Kind::file && !is_leaving(set))) {
                for_each_benign_allocation(set,
                                           [&](const Allocation& each) { take(unlisted(each)); });
            }
        }
        return is_intact && !scanner.lacks_end() && device_.failures == failures &&
               (chain.first() != geometry_.root || bitmap_start_);
    }

    volume::Nameplate nameplate() override { return {"exfat", label_}; }

private:
    // A hole may have taken a directory's first sectors.
    Set first_written_atom(Cluster cluster) {
        if (geometry_.offset_of(cluster) >= device_.size()) {
            return {};
        }
        for (const std::uint32_t length : {atom_size, std::min(geometry_.cluster_size, 1U << 17)}) {
            Set slots(length / slot_size);
            std::ignore = device_.read(geometry_.offset_of(cluster),
                                       std::as_writable_bytes(std::span(slots)));
            for (SetView rest = slots; !rest.empty(); rest = rest.subspan(atom_slots)) {
                if (!block::is_all_zeros(std::as_bytes(rest.first(atom_slots)))) {
                    return {rest.begin(), rest.begin() + atom_slots};
                }
            }
        }
        return {};
    }

    static bool is_usual(std::uint8_t type) {
        constexpr auto usual = std::to_array<std::uint8_t>(
            {0x81, 0x82, 0x83, 0x85, 0xa0, 0xa1, 0xc0, 0xc1, 0xe0, 0xe1});
        return std::ranges::count(usual, type) != 0;
    }

    // Text has capital As, which are erased names' types. It has no stream slot before a name's.
    static bool has_pattern(SetView atom) {
        const auto is = [](const Slot& slot, Type type) {
            return (slot.type | type_in_use) == type;
        };
        for (std::size_t at = 0; at < atom.size(); ++at) {
            if (atom[at].type == type_bitmap || (is(atom[at], type_name) && atom[at].detail == 0 &&
                                                 (at == 0 || is(atom[at - 1], type_stream)))) {
                return true;
            }
        }
        return false;
    }

    static bool is_leaving(SetView set) {
        const std::optional<MoveMark> mark = MoveMark::in(head_of(set).file.accessed);
        return mark && !mark->is_arriving;
    }

    [[nodiscard]] Record record_of(const Head& head, std::string name) const {
        const Allocation allocation = Allocation::of(head);
        // A directory without a cluster is as empty as a file without one.
        const bool is_contiguous =
            allocation.kind == Allocation::Kind::neighbours || allocation.size == 0;
        return {.name = std::move(name),
                .size = is_contiguous ? allocation.size : head.stream.size,
                .valid = head.stream.valid < head.stream.size ? head.stream.valid : fs::max_offset,
                .modified = times_.modified(head.file),
                .accessed = times_.accessed(head.file),
                .created = times_.created(head.file),
                .first = head.stream.first,
                .is_directory = head.is_directory(),
                .is_read_only = (head.file.attributes & attribute_read_only) != 0,
                .is_contiguous = is_contiguous,
                .may_hold_more = geometry_.is_dirty};
    }

    static Record unlisted(const Allocation& allocation) {
        return {.name = "?",
                .size = allocation.size,
                .first = allocation.first,
                .standing = Standing::unlisted,
                .is_contiguous = allocation.kind == Allocation::Kind::neighbours};
    }

    // A stream slot says where a file is, with or without its times and its name. No checksum
    // vouches for it, so it must prove itself as an entry behind the end mark does.
    void take_remnant(SetView remnant, const std::function<void(Record)>& take) {
        Set set(remnant.begin(), remnant.end());
        const bool has_primary = set[0].type == type_file;
        if (!has_primary) {
            set.insert(set.begin(), std::bit_cast<Slot>(FileSlot{}));
        }
        Head head = head_of(set);
        const StreamSlot& stream = head.stream;
        if (!geometry_.holds(stream.first) || stream.size == 0 || stream.valid > stream.size) {
            return;
        }
        if (!has_primary && stream.size % geometry_.cluster_size == 0 &&
            look_at(stream.first) == Look::entries) {
            head.file.attributes = attribute_directory;
        }
        const bool has_name = stream.name_length != 0 && set.size() >= head.own_slots();
        const bool has_part = stream.name_length != 0 && set.size() > 2;
        set.resize(std::max<std::size_t>(set.size(), head.own_slots()));
        Record record =
            record_of(head, has_name ? name_of(set) : (has_part ? name_of(set) : "FILE") + ".CHK");
        record.standing = Standing::hidden;
        record.ends_in_doubt = !record.is_directory && stream.valid != stream.size;
        record.may_hold_more = record.may_hold_more || record.ends_in_doubt;
        take(std::move(record));
    }

    void note_volume_slot(const Slot& slot, const std::function<void(Record)>& take) {
        if (slot.type == type_label) {
            label_ = label_in(slot);
            return;
        }
        if (!bitmap_start_ && is_active_bitmap(slot, geometry_)) {
            bitmap_start_ = slot.first;
        }
        take(unlisted(Allocation::of(slot.first, slot.size, 0)));
    }

    // Every maker of volumes puts the bitmap first, and in one piece.
    void load_bitmap() {
        Allocation place =
            Allocation::of(bitmap_start_.value_or(Cluster::first), geometry_.bitmap_size(), 0);
        Result<Followed> found = table_.follow(place);
        if (found && !found->fault.empty()) {
            place.kind = Allocation::Kind::neighbours;
            found = table_.follow(place);
        }
        if (!found || !found->fault.empty() ||
            !bitmap_.load(std::move(found->chain), environment_.free_memory() / 4) ||
            !bitmap_.taken().has_all({geometry_.root, 1})) {
            environment_.warn(
                "the allocation bitmap is of no use, so what has no entry may be missed");
        }
    }

    Environment& environment_;
    Forgiving device_;
    const Geometry geometry_;
    const Times times_;
    Table table_;
    Bitmap bitmap_;
    std::optional<Cluster> bitmap_start_;
    bool bitmap_was_sought_ = false;
    std::string label_;
};

} // namespace

volume::Mounted mount_remains(volume::Mount& mount) {
    const Geometry geometry = TRY(read_geometry(mount.device, true));
    if (geometry.source != Geometry::Source::main) {
        mount.environment.warn(
            geometry.source == Geometry::Source::backup
                ? "the boot region is damaged, so its backup is used"
                : "no boot region has the right checksum, so files may read wrong");
    }
    const auto remains = std::make_unique<ExfatRemains>(mount, geometry);
    return salvage(mount, remains->outline(), *remains);
}

} // namespace exfat
