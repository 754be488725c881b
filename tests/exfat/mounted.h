// A mounted exFAT volume, with exfatprogs as its maker and one of its judges.
#pragma once

#include "servers/exfat/exfat.h"
#include "tests/exfat/judge.h"
#include "tests/volume/harness/mounted.h"

namespace exfat::test {

using namespace volume::test;

inline Disk mkfs(Offset size = mib, const std::string& options = "-c512 -b512") {
    return Disk::made_by("mkfs.exfat " + options, size);
}

inline Judge judge(const Disk& disk) {
    Disk copy = disk;
    return {*read_geometry(copy, true),
            [copy](Offset offset, Bytes bytes) mutable { must(copy.read(offset, bytes)); }};
}

inline bool is_dirty(const Disk& disk) {
    return (disk.get<BootSector>(0).flags & BootSector::dirty) != 0;
}

// Those of our own judge.
inline std::string own_complaints(const Disk& disk) {
    const Judge found = judge(disk);
    return std::string(found.sound ? "" : "unsound; ") + (is_dirty(disk) ? "dirty; " : "") +
           (found.has_leftovers ? "leftovers; " : "") + (found.lost() != 0 ? "lost clusters" : "");
}

// And all that fsck.exfat says beyond its banner and its summary.
inline std::string complaints(const Disk& disk) {
    const std::string output = disk.show_to("fsck.exfat -n");
    const bool clean = std::ranges::count(output, '\n') == 2 && output.contains(": clean.");
    return (clean ? "" : output) + own_complaints(disk);
}

inline std::string refusal(Disk& disk, const Options& options = {}) {
    return volume::test::refusal(exfat::mount, disk, options);
}

// A vendor's extension, which owns nothing.
inline Slot vendor_slot() {
    return {.type = 0xe0, .word = 0x12345678, .size = 0x6f746f6870};
}

inline void add_checksum(Set& set) {
    set[0].detail = set.size() - 1;
    set[0].checksum = checksum_of(set);
}

// Puts the slots at the start of a directory, and end marks behind them.
inline void lay_out(Disk& disk, const Judge::Folder& folder, const Set& slots) {
    std::string bytes(reinterpret_cast<const char*>(slots.data()), slots.size() * slot_size);
    REQUIRE(bytes.size() <= folder.extents.size() * folder.extents[0].length);
    for (const fs::Extent& extent : folder.extents) {
        bytes.resize(std::max(bytes.size(), extent.length));
        disk.poke(extent.offset, bytes.substr(0, extent.length));
        bytes.erase(0, extent.length);
    }
}

class Mounted : public volume::test::Mounted {
public:
    explicit Mounted(Disk image = mkfs(), const Options& options = {})
        : volume::test::Mounted(exfat::mount, std::move(image), options),
          geometry(*read_geometry(disk, true)) {}

    // Remounts, and gives the complaints of both judges.
    [[nodiscard]] std::string fsck() {
        remount();
        return complaints(disk);
    }
    [[nodiscard]] bool warned(std::string_view words) const {
        return environment.warnings.contains(words);
    }

    // As the device has it after a sync.
    Set set_of(std::string_view name) {
        must((*this)->sync());
        for (const Judge::Folder& folder : judge(disk).folders) {
            for (const Set& set : folder.sets) {
                if (has_file_shape(set) && name_of(set) == name) {
                    return set;
                }
            }
        }
        FAIL("no such set");
        return {};
    }
    Cluster first_cluster(std::string_view name) { return set_of(name)[1].first; }
    Offset offset_of(std::string_view name) { return geometry.offset_of(first_cluster(name)); }

    // Offline, this calls `edit(set)` for the set of that name, and packs its directory.
    void edit_set(std::string_view name, const std::function<void(Set&)>& edit) {
        offline([&] {
            for (Judge::Folder& folder : judge(disk).folders) {
                Set slots;
                bool found = false;
                for (Set& set : folder.sets) {
                    if (has_file_shape(set) && name_of(set) == name) {
                        edit(set);
                        add_checksum(set);
                        found = true;
                    }
                    slots.insert(slots.end(), set.begin(), set.end());
                }
                if (found) {
                    lay_out(disk, folder, slots);
                    return;
                }
            }
            FAIL("no such set");
        });
    }
    void edit_head(std::string_view name, const std::function<void(Head&)>& edit) {
        edit_set(name, [&](Set& set) {
            Head head = head_of(set);
            edit(head);
            std::memcpy(set.data(), &head, sizeof head);
        });
    }

    void set_table(Cluster cluster, Cluster next) {
        disk.set(geometry.table_offset + Offset{4} * std::to_underlying(cluster), next);
    }
    // The bitmap is where mkfs.exfat puts it.
    void set_taken(Cluster cluster, bool taken) {
        const Offset at = geometry.data_offset + index_of(cluster) / 8;
        const unsigned bit = 1U << index_of(cluster) % 8;
        disk.set<std::uint8_t>(at, (disk.get<std::uint8_t>(at) & ~bit) | (taken ? bit : 0));
    }

    const Geometry geometry;
};

} // namespace exfat::test
