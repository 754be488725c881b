// A file or directory, as it is known in memory. This copy is the truth; the device catches up.
#pragma once

#include "libfs/volume/dos/entries.h"
#include "libfs/volume/node.h"
#include "servers/exfat/layout/entry_set.h"

namespace exfat {

class Directory;

class Node final : public volume::Node {
public:
    Node(std::string name, const Head& head)
        : volume::Node(head.is_directory() ? protocol::kind_directory : protocol::kind_file, 0),
          head(head), name(std::move(name)) {}

    Head head;
    std::string name; // changes only while the node is in no directory
    // Where the set is, and where listings and the index have it. They differ for a set that was
    // moved without being renamed, which a listing that is under way must still show once.
    SlotRange stored;
    SlotRange slots;
    Chain chain;                // read at first use; a reserve makes it longer than the size needs
    Directory* index = nullptr; // a directory's entries, while they are in memory
    bool is_chained = false;    // the table has all of `chain`
    bool lacks_size = false;    // a directory whose entry on the device may say that it has none
    bool told_apart = false;    // its name is not the one on the device, which another has too

    [[nodiscard]] Offset size() const { return head.stream.size; }
    [[nodiscard]] Offset valid() const { return std::min(head.stream.valid, size()); }
    [[nodiscard]] bool head_straddles() const {
        return stored.first % atom_slots == atom_slots - 1;
    }
    // The chain must cover the size.
    void note_size(Offset size, Offset valid) {
        StreamSlot& stream = head.stream;
        stream.size = size;
        stream.valid = valid;
        stream.first = size != 0 ? chain.first() : Cluster::none;
        stream.flags &= ~no_chain;
        stream.flags |= may_allocate | (size != 0 && !is_chained ? no_chain : 0);
    }
    // In bytes.
    [[nodiscard]] std::size_t weight() const {
        return sizeof(Node) + name.size() + 2 * block_overhead;
    }

    // None for the root, and after removal.
    [[nodiscard]] Directory* home() const {
        return parent() != nullptr ? static_cast<Node*>(parent())->index : nullptr;
    }
    [[nodiscard]] bool is_root() const { return parent() == nullptr && !removed; }
    // The time of birth, since that is all an entry has room for.
    [[nodiscard]] std::uint64_t generation() const {
        return std::uint64_t{head.file.created} << 8 | head.file.created_hundredths;
    }
};

// Every node of an exFAT volume is one of ours.
inline Node& own(volume::Node& node) {
    return static_cast<Node&>(node);
}
inline const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

} // namespace exfat
