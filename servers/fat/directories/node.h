// A file or directory, as it is known in memory. This copy is the truth; the device catches up.
#pragma once

#include <string>

#include "libfs/volume/node.h"
#include "servers/fat/chain.h"
#include "servers/fat/directories/slot_map.h"

namespace fat {

class Directory;

struct Node : volume::Node {
    std::string name;
    ShortSlot entry{};
    SlotRange slots;
    std::uint32_t name_hash = 0;
    std::uint32_t alias_hash = 0;
    Chain chain;                // read at first use
    Directory* index = nullptr; // a directory's entries, while they are in memory

    void set_entry(const ShortSlot& slot) {
        entry = slot;
        kind = (slot.attributes & attribute_directory) != 0 ? protocol::kind_directory
                                                            : protocol::kind_file;
    }
    // None for the root, and after removal.
    [[nodiscard]] Directory* home() const {
        return parent() != nullptr ? static_cast<Node*>(parent())->index : nullptr;
    }
    [[nodiscard]] bool is_root() const { return parent() == nullptr && !removed; }
    // The time of birth, since that is all an entry has room for.
    [[nodiscard]] std::uint64_t generation() const {
        return Offset{entry.created_date} << 24 | Offset{entry.created_time} << 8 |
               entry.created_hundredths;
    }
};

// Every node of a FAT volume is one of ours.
inline Node& own(volume::Node& node) {
    return static_cast<Node&>(node);
}
inline const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

} // namespace fat
