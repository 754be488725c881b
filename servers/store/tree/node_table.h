// The nodes that are in memory, by their versions and the slots of their inodes. It owns them.
#pragma once

#include <memory>

#include "servers/store/tree/node.h"

namespace store {

class NodeTable {
public:
    NodeTable() = default;
    NodeTable(const NodeTable&) = delete;
    NodeTable& operator=(const NodeTable&) = delete;
    ~NodeTable() {
        for (Node* node : buckets_) {
            while (node != nullptr) {
                delete std::exchange(node, node->next);
            }
        }
    }

    [[nodiscard]] Node* find(const OpenVersion& home, Slot slot) {
        Node* node = bucket(slot);
        while (node != nullptr && (node->slot != slot || node->home != &home)) {
            node = node->next;
        }
        return node;
    }
    [[nodiscard]] std::vector<Node*> all_of(const OpenVersion& home) const {
        std::vector<Node*> found;
        for (Node* node : buckets_) {
            for (; node != nullptr; node = node->next) {
                found.insert(found.end(), node->home == &home ? 1 : 0, node);
            }
        }
        return found;
    }

    Node& insert(std::unique_ptr<Node> node) {
        if (++count_ > buckets_.size()) {
            for (Node* moved : std::exchange(buckets_, std::vector<Node*>(buckets_.size() * 2))) {
                while (moved != nullptr) {
                    link(*std::exchange(moved, moved->next));
                }
            }
        }
        return link(*node.release());
    }

    std::unique_ptr<Node> take(Node& node) {
        Node** place = &bucket(node.slot);
        while (*place != &node) {
            place = &(*place)->next;
        }
        *place = node.next;
        --count_;
        return std::unique_ptr<Node>(&node);
    }

    void move(Node& node, Slot slot) {
        std::unique_ptr<Node> taken = take(node);
        taken->slot = slot;
        insert(std::move(taken));
    }

private:
    // An entry's field is a hash already, and objects are numbered in turn.
    Node*& bucket(Slot slot) {
        return buckets_[(slot.object + slot.field) & (buckets_.size() - 1)];
    }
    Node& link(Node& node) {
        node.next = std::exchange(bucket(node.slot), &node);
        return node;
    }

    std::vector<Node*> buckets_ = std::vector<Node*>(256);
    std::size_t count_ = 0;
};

} // namespace store
