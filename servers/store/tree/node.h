// A file or directory of one version, as it is known in memory.
#pragma once

#include "libfs/volume/node.h"
#include "servers/store/tree/open_version.h"

namespace store {

class Appendix;

// The chunk of a file that was used last. It never differs from the index's.
struct OpenChunk {
    std::uint64_t number = UINT64_MAX;
    Stamp stamp = no_stamp; // of its record, if it has one
    Chunk chunk;
    // Known only while the stamp is the branch's own.
    BlockSet shared;
    std::uint64_t sharing_revision = UINT64_MAX;
};

struct Node final : volume::Node {
    Node(OpenVersion& home, const Inode& inode)
        : volume::Node(inode.kind, home.identity_of(inode.object)), inode(inode), home(&home) {
        is_frozen = home.is_frozen;
    }
    // The lobby.
    explicit Node(const Inode& inode) : volume::Node(inode.kind, inode.object), inode(inode) {
        is_frozen = joins_trees = true;
    }

    Inode inode;
    OpenVersion* home = nullptr;
    Slot slot;              // where the inode is stored: its entry, or its own record
    std::string name;       // in that entry
    Stamp stamp = no_stamp; // of that record, once there is one
    OpenChunk open_chunk;
    Appendix* appendix = nullptr; // its reserve
    Node* next = nullptr;         // in its bucket
    bool is_changed = false;
    bool is_listed_as_orphan = false;
    bool is_unversioned = false;
    bool is_blind = false; // its name may be another file's

    [[nodiscard]] Object object() const { return inode.object; }
    // Where its records are.
    [[nodiscard]] Branch& branch() const { return is_unversioned ? *home->own : home->branch; }
    [[nodiscard]] bool stands_alone() const { return inode.has(Inode::stands_alone); }
};

inline Node& own(volume::Node& node) {
    return static_cast<Node&>(node);
}

inline const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

} // namespace store
