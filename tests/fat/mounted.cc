#include "tests/fat/mounted.h"

namespace fat::test {

Disk mkfs(Offset size, const std::string& options) {
    return Disk::made_by("mkfs.fat --invariant " + options, size);
}

std::string complaints(const Disk& disk) {
    std::string output = disk.show_to("fsck.fat -n");
    // A FAT32 volume that is made small on purpose draws two lines.
    if (const std::size_t start = output.find("Warning: Filesystem is FAT32 according to");
        start != std::string::npos) {
        const std::string_view end = "This may lead to problems on some systems.\n";
        output.erase(start, output.find(end) + end.size() - start);
    }
    const bool clean = std::ranges::count(output, '\n') == 2 && output.ends_with(" clusters\n");
    return clean ? "" : output;
}

Offset Mounted::root_slot(std::uint32_t slot) const {
    const bool fixed = geometry.type != Type::fat32;
    return (fixed ? geometry.root_offset : geometry.offset_of(geometry.root_cluster)) +
           Offset{slot} * slot_size;
}

Cluster Mounted::first_cluster(std::string_view path) {
    Node& node = open(path);
    const Cluster cluster = geometry.cluster_of(node.entry);
    (*this)->close(node);
    return cluster;
}

void Mounted::set_table(Cluster cluster, std::uint32_t value) {
    const Offset width = std::to_underlying(geometry.type) / 8;
    for (Offset copy = 0; copy < geometry.table_copies; ++copy) {
        const Offset table = geometry.table_offset + copy * geometry.table_size;
        disk.poke(table + std::to_underlying(cluster) * width,
                  {reinterpret_cast<const char*>(&value), width});
    }
}

} // namespace fat::test
