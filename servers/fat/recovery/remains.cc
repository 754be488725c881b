#include "servers/fat/recovery/remains.h"

#include "libfs/block/zeros.h"
#include "libfs/volume/dos/calendar.h"
#include "libfs/volume/dos/salvage.h"
#include "servers/fat/directories/scan.h"
#include "servers/fat/layout/label.h"
#include "servers/fat/layout/names.h"
#include "servers/fat/layout/rename_mark.h"

namespace fat {
namespace {

using Atom = std::span<const ShortSlot, atom_slots>;

// An atom with so many impossible slots is no directory's.
constexpr int noise_level = 4;

class FatRemains final : public Remains {
public:
    FatRemains(volume::Mount& mount, const Geometry& geometry)
        : device_(mount.device), forgiving_(device_), geometry_(geometry),
          code_page_(mount.keys.text("characters").value_or("")),
          calendar_(mount.keys.text("zone").value_or("")), copies_(copies_of(geometry)),
          tables_{Table(forgiving_, copies_[0], mount.health, Cluster::first,
                        mount.environment.free_memory() / 32),
                  Table(forgiving_, copies_[1], mount.health, Cluster::first,
                        mount.environment.free_memory() / 32)} {}

    [[nodiscard]] Outline outline() const {
        const Time never = calendar_.decode({});
        return {.heap = geometry_,
                .root = {.name = "/",
                         .modified = never,
                         .accessed = never,
                         .created = never,
                         .first = geometry_.root_cluster,
                         .is_directory = true},
                .max_directory_size = Offset{max_directory_slots} * slot_size,
                .has_second_table = geometry_.table_copies > 1};
    }

    [[nodiscard]] bool prefers_second_table() const {
        return copies_[0].table_offset != geometry_.table_offset;
    }

    Cluster link(unsigned table, Cluster cluster) override {
        const Cluster next = tables_[table].next(cluster).value_or(Cluster::none);
        return geometry_.holds(next) ? next
                                     : (tables_[table].is_end(next) ? end_mark : Cluster::none);
    }

    Cluster next_taken(unsigned table, Cluster from) override {
        Table& copy = tables_[table];
        for (;; from = from + 1) {
            from = copy.next_taken(from).value_or(Cluster::none);
            if (from == Cluster::none || !copy.is_bad(copy.next(from).value_or(Cluster::none))) {
                return from;
            }
        }
    }

    Look look_at(Cluster cluster) override {
        std::array<ShortSlot, atom_slots> atom{};
        read_or_zero(device_, geometry_.offset_of(cluster), bytes_of(atom));
        const bool starts_blank = block::is_all_zeros(bytes_of(atom));
        if (starts_blank) {
            look_behind_hole(cluster, bytes_of(atom));
        }
        if (has_dot(atom, geometry_, cluster)) {
            return Look::directory_start;
        }
        int balance = 0;
        for (const ShortSlot& slot : atom) {
            if (slot.name[0] == mark_end && balance > 0) {
                break;
            }
            balance += std::to_underlying(judge(slot));
        }
        return balance > 0 ? Look::entries : (starts_blank ? Look::blank : Look::other);
    }

    bool scan(const Chain& chain, const std::function<void(Record)>& take) override {
        constexpr std::uint32_t slots_a_read = 1024;
        const std::uint32_t size = slots_in(geometry_, chain);
        std::vector<ShortSlot> slots;
        Reading reading{.take = take, .is_root = chain.first() == geometry_.root_cluster};
        for (std::uint32_t done = 0; done < size;) {
            const fs::Extent extent = extent_from(geometry_, chain, done);
            const auto count = std::min<Offset>(slots_a_read, extent.length / slot_size);
            slots.assign((count + atom_slots - 1) / atom_slots * atom_slots, {});
            const bool is_read = read_or_zero(
                device_, extent.offset, std::as_writable_bytes(std::span(slots).first(count)));
            reading.is_intact = reading.is_intact && (is_read || reading.has_ended);
            if (done == 0 && !reading.is_root && slots[0].name[0] == mark_end) {
                reading.is_intact = false; // It has not even a ".".
            }
            for (std::size_t at = 0; at < slots.size(); at += atom_slots) {
                scan_atom(std::span(slots).subspan(at).first<atom_slots>(), reading);
            }
            done += count;
        }
        return reading.is_intact;
    }

    volume::Nameplate nameplate() override {
        return {name_of(geometry_.type), label_text(label_.value_or(geometry_.label), code_page_)};
    }

    // For choosing between two boot sectors: how many entries of the root's first cluster lead to
    // what they should, and then how well the table's size suits the count of clusters.
    std::pair<int, std::int64_t> credit() {
        int confirmed = 0;
        std::uint32_t links_left = geometry_.clusters;
        Chain root;
        if (geometry_.root_cluster != Cluster::none) {
            root.append({geometry_.root_cluster, 1});
        }
        scan(root, [&](const Record& record) {
            Cluster cluster = record.first;
            if (record.is_directory) {
                confirmed +=
                    geometry_.holds(cluster) && look_at(cluster) == Look::directory_start ? 1 : 0;
                return;
            }
            std::uint32_t left = geometry_.clusters_for(record.size);
            for (; left != 0 && links_left != 0 && geometry_.holds(cluster); --left, --links_left) {
                cluster = link(0, cluster);
            }
            confirmed += left == 0 && cluster == end_mark ? 1 : 0;
        });
        const auto entries = static_cast<std::int64_t>(geometry_.table_size * 8 /
                                                       std::to_underlying(geometry_.type));
        return {confirmed, -std::abs(entries - static_cast<std::int64_t>(
                                                   (geometry_.size - geometry_.data_offset) /
                                                   geometry_.cluster_size))};
    }

private:
    enum class Verdict : std::int8_t { impossible = -1, possible = 0, convincing = 1 };

    struct Reading {
        const std::function<void(Record)>& take;
        bool is_root;
        bool has_ended = false;
        bool is_intact = true;
    };

    // A copy that doesn't start with the media type comes last, since the first wins a tie.
    std::array<Geometry, 2> copies_of(const Geometry& geometry) {
        std::array copies{geometry, geometry};
        copies[1].table_offset += geometry.table_copies > 1 ? geometry.table_size : 0;
        const auto starts_well = [this](const Geometry& copy) {
            std::uint8_t media = 0;
            return device_.read(copy.table_offset, bytes_of(media)) && media == copy.media;
        };
        if (!starts_well(copies[0]) && starts_well(copies[1])) {
            std::swap(copies[0], copies[1]);
        }
        return copies;
    }

    // Gives the cluster's next atom that isn't zeros, if it has one. It takes one read.
    void look_behind_hole(Cluster cluster, Bytes atom) {
        std::vector<std::byte> rest(geometry_.cluster_size - atom_size);
        read_or_zero(device_, geometry_.offset_of(cluster) + atom_size, rest);
        for (std::size_t at = 0; at < rest.size() && block::is_all_zeros(atom); at += atom_size) {
            std::copy_n(&rest[at], atom_size, atom.begin());
        }
    }

    // An erased slot is judged as what it was.
    [[nodiscard]] Verdict judge(const ShortSlot& slot) const {
        if (slot.name[0] == mark_end) {
            return Verdict::possible;
        }
        if (slot.attributes == attribute_long_name) {
            const auto part = std::bit_cast<LongSlot>(slot);
            const bool in_order = part.order == mark_erased ||
                                  (part.order & ~LongSlot::order_last) <= int{max_long_slots};
            return in_order && part.type == 0 && part.cluster == 0 ? Verdict::convincing
                                                                   : Verdict::impossible;
        }
        const Cluster first = geometry_.cluster_of(slot);
        const bool fits = geometry_.clusters_for(slot.size) <= geometry_.clusters;
        const auto is_control = [](std::uint8_t byte) { return byte != 0 && byte < ' '; };
        if (slot.attributes > attribute_mask || (!fits && !geometry_.holds(first)) ||
            std::ranges::any_of(std::span(slot.name).subspan(1), is_control)) {
            return Verdict::impossible;
        }
        const unsigned month = slot.modified_date >> 5 & 15;
        const bool is_dated = month >= 1 && month <= 12 && (slot.modified_date & 31) != 0;
        const bool is_usual =
            slot.attributes == attribute_archive || slot.attributes == attribute_label;
        const bool has_place = is_directory(slot) ? slot.size == 0 && geometry_.holds(first)
                               : slot.size != 0   ? fits && geometry_.holds(first)
                                                : first == Cluster::none && (is_dated || is_usual);
        const bool is_spelled = slot.name[0] != ' ' && !std::ranges::count(slot.name, 0) &&
                                (slot.case_flags & ~(case_lower_base | case_lower_extension)) == 0;
        return has_place && is_spelled ? Verdict::convincing : Verdict::possible;
    }

    // Where other systems read a directory, all that they would show is shown. In noise, and
    // behind the end mark, a slot has to look right.
    void scan_atom(Atom atom, Reading& reading) {
        const bool is_noise =
            std::ranges::count(atom, Verdict::impossible, [this](const ShortSlot& slot) {
                return judge(slot);
            }) >= noise_level;
        for (const ShortSlot& slot : atom) {
            const Verdict least =
                is_noise ? Verdict::convincing
                         : (reading.has_ended ? Verdict::possible : Verdict::impossible);
            if (!is_in_use(slot)) {
                reading.has_ended = reading.has_ended || slot.name[0] == mark_end;
            } else if (judge(slot) < least) {
                reading.is_intact = reading.is_intact && reading.has_ended;
            } else if (is_long(slot)) {
                reader_.add(std::bit_cast<LongSlot>(slot));
                continue;
            } else {
                scan_entry(slot, reading);
            }
            reader_.reset();
        }
    }

    void scan_entry(const ShortSlot& slot, const Reading& reading) {
        const std::uint32_t long_slots = reader_.slots_of(slot.name);
        const bool is_label = (slot.attributes & attribute_label) != 0;
        if (is_label && !is_directory(slot) && slot.size == 0) {
            label_ = reading.is_root && !reading.has_ended && !label_ ? slot.name : label_;
            return;
        }
        if (dots_in(slot.name) != 0 ||
            (long_slots != 0 && is_directory(slot) && reader_.dots() != 0)) {
            return;
        }
        using enum Record::Standing;
        const bool leaves = has_rename_mark(slot) && is_leaving(slot);
        reading.take(
            {.name = std::string(reader_.name_of(slot, long_slots, code_page_)),
             .size = is_directory(slot) ? 0 : slot.size,
             .modified = calendar_.decode({slot.modified_date, slot.modified_time}),
             .accessed = calendar_.decode({slot.accessed_date}),
             .created =
                 calendar_.decode({slot.created_date, slot.created_time, slot.created_hundredths}),
             .first = geometry_.cluster_of(slot),
             .standing = is_label || reading.has_ended ? hidden : (leaves ? leaving : plain),
             .is_directory = is_directory(slot),
             .is_read_only = (slot.attributes & attribute_read_only) != 0});
    }

    Device& device_;
    Forgiving forgiving_; // A sector that fails costs a table only its own entries.
    const Geometry geometry_;
    const CodePage code_page_;
    const Calendar calendar_;
    const std::array<Geometry, 2> copies_; // each with the offset of one table
    std::array<Table, 2> tables_;
    NameReader reader_;
    std::optional<ShortName> label_;
};

// A boot sector can be wrong and yet possible, and then every file would read as other bytes.
std::expected<Geometry, std::string> choose_geometry(volume::Mount& mount) {
    const std::expected<Geometry, std::string> main = read_geometry(mount.device);
    const std::optional<Geometry> backup = read_backup_geometry(mount.device);
    const auto layout = [](const Geometry& each) {
        return std::tuple(each.type, each.table_offset, each.table_size, each.data_offset,
                          each.cluster_size, each.clusters, each.root_cluster);
    };
    if (!backup || (main && layout(*main) == layout(*backup))) {
        return main;
    }
    const auto credit = [&mount](const Geometry& geometry) {
        return std::make_unique<FatRemains>(mount, geometry)->credit();
    };
    if (main && credit(*main) >= credit(*backup)) {
        mount.environment.warn("the backup boot sector differs from the first, and is not used");
        return main;
    }
    mount.environment.warn("the boot sector is damaged, so its backup is used");
    return *backup;
}

} // namespace

volume::Mounted mount_remains(volume::Mount& mount) {
    const Geometry geometry = TRY(choose_geometry(mount));
    const auto remains = std::make_unique<FatRemains>(mount, geometry);
    if (remains->prefers_second_table()) {
        mount.environment.warn("the first table is damaged, so the second table is used");
    }
    return salvage(mount, remains->outline(), *remains);
}

} // namespace fat
