// A mounted FAT volume, with dosfstools as its maker and its judge.
#pragma once

#include "servers/fat/fat.h"
#include "tests/volume/harness/mounted.h"

namespace fat::test {

using namespace volume::test;

Disk mkfs(Offset size, const std::string& options = "");
// All that fsck.fat says beyond its banner and its summary; it exits 0 on some faults.
std::string complaints(const Disk& disk);

inline std::string refusal(Disk& disk, const Options& options = {}) {
    return volume::test::refusal(fat::mount, disk, options);
}

class Mounted : public volume::test::Mounted {
public:
    explicit Mounted(Disk image, const Options& options = {})
        : volume::test::Mounted(fat::mount, std::move(image), options),
          geometry(*read_geometry(disk)) {}

    // Remounts, and gives fsck's complaints.
    [[nodiscard]] std::string fsck() {
        remount();
        return complaints(disk);
    }
    Node& open(std::string_view path, std::uint64_t flags = 0) {
        return own(*must(try_open(path, flags)));
    }
    Result<void> commit() { return static_cast<Fat&>((*this)->format()).commit(); }

    // Places on the disk.
    [[nodiscard]] Offset root_slot(std::uint32_t slot) const;
    Cluster first_cluster(std::string_view path);
    // In every copy of a FAT16 or FAT32 table.
    void set_table(Cluster cluster, std::uint32_t value);

    const Geometry geometry;
};

inline Disk floppy() {
    return mkfs(1440 * kib);
}
inline Disk fat16() {
    return mkfs(4 * mib, "-F16 -s1");
}
inline Disk fat32() {
    return mkfs(40 * mib, "-F32 -s1");
}

} // namespace fat::test
