// Which of a directory's slots each entry has, and the nodes of those entries that are in memory.
// An entry goes by its last slot. Without its node it costs a few bytes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "libfs/volume/dos/slot_map.h"

namespace dos {

// What malloc adds to each block, on average.
constexpr std::size_t block_overhead = 16;

// A Node has its `slots`, and its `weight()` in bytes.
template <typename Node>
class Entries {
public:
    static constexpr std::uint32_t none = 0xffffffff;

    [[nodiscard]] bool empty() const { return count_ == 0; }
    // In bytes.
    [[nodiscard]] std::size_t weight() const { return weight_ + atoms_.capacity() * sizeof(Atom); }

    void add(SlotRange slots) {
        if (slots.last() / atom_slots >= atoms_.size()) {
            atoms_.resize(slots.last() / atom_slots + 1);
        }
        toggle(slots);
        ++count_;
    }
    // Its node must have been taken.
    void remove(SlotRange slots) {
        toggle(slots);
        --count_;
    }

    // The first entry from `slot` on, or none.
    [[nodiscard]] std::uint32_t next(std::uint64_t slot) const {
        for (; slot / atom_slots < atoms_.size(); slot = (slot | (atom_slots - 1)) + 1) {
            if (const unsigned later = atoms_[slot / atom_slots].lasts >> slot % atom_slots) {
                return slot + std::countr_zero(later);
            }
        }
        return none;
    }
    // Calls `visit(entry, node_of(entry))` from `slot` on, until it returns false. It may put
    // nodes.
    template <typename Visit>
    void for_each_from(std::uint64_t slot, Visit visit) const {
        for (; slot / atom_slots < atoms_.size(); slot = (slot | (atom_slots - 1)) + 1) {
            const Atom& atom = atoms_[slot / atom_slots];
            const std::uint32_t base = slot - slot % atom_slots;
            for (unsigned left = atom.lasts & -bit_of(slot); left != 0; left &= left - 1) {
                const unsigned within = std::countr_zero(left);
                if (!visit(base + within, atom.nodes ? (*atom.nodes)[within].get() : nullptr)) {
                    return;
                }
            }
        }
    }
    [[nodiscard]] SlotRange slots_of(std::uint32_t entry) const {
        std::uint32_t first = entry;
        while ((atoms_[first / atom_slots].firsts & bit_of(first)) == 0) {
            --first;
        }
        return {first, entry - first + 1};
    }

    // Null if it is not in memory.
    [[nodiscard]] Node* node_of(std::uint32_t entry) const {
        const Nodes* nodes = atoms_[entry / atom_slots].nodes.get();
        return nodes != nullptr ? (*nodes)[entry % atom_slots].get() : nullptr;
    }
    Node& put(std::unique_ptr<Node> node) {
        const std::uint32_t entry = node->slots.last();
        std::unique_ptr<Nodes>& nodes = atoms_[entry / atom_slots].nodes;
        if (!nodes) {
            nodes = std::make_unique<Nodes>();
            weight_ += nodes_weight;
        }
        weight_ += node->weight();
        return *((*nodes)[entry % atom_slots] = std::move(node));
    }
    [[nodiscard]] std::unique_ptr<Node> take(const Node& node) {
        const std::uint32_t entry = node.slots.last();
        weight_ -= node.weight();
        return std::move((*atoms_[entry / atom_slots].nodes)[entry % atom_slots]);
    }

    // Frees each node for which `may_go(node)` holds.
    template <typename MayGo>
    void drop_nodes(MayGo may_go) {
        for (Atom& atom : atoms_) {
            if (!atom.nodes) {
                continue;
            }
            bool any_left = false;
            for (unsigned left = atom.lasts; left != 0; left &= left - 1) {
                std::unique_ptr<Node>& node = (*atom.nodes)[std::countr_zero(left)];
                if (node && may_go(*node)) {
                    weight_ -= node->weight();
                    node.reset();
                }
                any_left = any_left || node;
            }
            if (!any_left) {
                atom.nodes.reset();
                weight_ -= nodes_weight;
            }
        }
    }

private:
    using Nodes = std::array<std::unique_ptr<Node>, atom_slots>;
    static constexpr std::size_t nodes_weight = sizeof(Nodes) + block_overhead;

    struct Atom {
        std::uint16_t firsts = 0; // a bit for each slot that starts an entry
        std::uint16_t lasts = 0;
        std::unique_ptr<Nodes> nodes;
    };

    static unsigned bit_of(std::uint32_t slot) { return 1U << slot % atom_slots; }
    void toggle(SlotRange slots) {
        atoms_[slots.first / atom_slots].firsts ^= bit_of(slots.first);
        atoms_[slots.last() / atom_slots].lasts ^= bit_of(slots.last());
    }

    std::vector<Atom> atoms_;
    std::size_t count_ = 0;
    std::size_t weight_ = 0; // of the nodes
};

} // namespace dos
