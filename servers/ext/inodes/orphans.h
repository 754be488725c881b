// The inodes that have storage which a power cut must not leave behind: those with no name, and
// those with blocks behind their end. Whoever mounts the volume next, or e2fsck, frees that.
//
// On the device the superblock names the first, and each names the next in its time of deletion.
#pragma once

#include "servers/ext/inodes/inodes.h"

namespace ext {

class Orphans {
public:
    Orphans(Superblock& super, Inodes& inodes) : super_(super), inodes_(inodes) {}

    [[nodiscard]] Node* first() const { return first_; }

    // It must stay in memory while it is on the list.
    void add(Node& node) {
        if (has(node)) {
            return;
        }
        inodes_.change(node);
        node.inode.i_dtime = std::exchange(super_.s_last_orphan, node.id());
        node.next_orphan = std::exchange(first_, &node);
        if (node.next_orphan != nullptr) {
            node.next_orphan->previous_orphan = &node;
        }
    }

    void remove(Node& node) {
        Node* previous = std::exchange(node.previous_orphan, nullptr);
        Node* next = std::exchange(node.next_orphan, nullptr);
        inodes_.change(node);
        if (previous != nullptr) {
            inodes_.change(*previous);
        }
        (previous != nullptr ? previous->inode.i_dtime : super_.s_last_orphan) =
            std::exchange(node.inode.i_dtime, 0);
        (previous != nullptr ? previous->next_orphan : first_) = next;
        if (next != nullptr) {
            next->previous_orphan = previous;
        }
    }

    void remove_if_named(Node& node) {
        if (node.inode.i_links_count != 0) {
            remove(node);
        }
    }

private:
    [[nodiscard]] bool has(const Node& node) const {
        return first_ == &node || node.previous_orphan != nullptr;
    }

    Superblock& super_;
    Inodes& inodes_;
    Node* first_ = nullptr;
};

} // namespace ext
