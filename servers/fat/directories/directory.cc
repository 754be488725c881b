#include "servers/fat/directories/directory.h"

namespace fat {

Directory::~Directory() {
    store_.cache.remove_weight(slots_.size());
    for (const auto& node : nodes_) {
        if (node) {
            store_.identities.forget(*node);
        }
    }
}

void Directory::add_slots(std::uint32_t count) {
    slots_.grow(count);
    store_.cache.add_weight(count);
}

Offset Directory::position_of(std::uint32_t slot) const {
    const Offset offset = Offset{slot} * slot_size;
    return node_.chain.empty() ? store_.geometry.root_offset + offset
                               : node_.chain.extent_at(store_.geometry, offset).offset;
}

Result<void> Directory::sweep_litter() {
    for (const SlotRange range : std::exchange(litter_, {})) {
        for (std::uint32_t slot = range.first; slot < range.end(); ++slot) {
            const std::uint8_t mark = slot < end_ ? mark_erased : mark_end;
            TRY(store_.write_back.erase_slot(position_of(slot), mark));
        }
    }
    return {};
}

std::string Directory::alias_of(const Node& node) const {
    return short_name_text(node.entry.name, 0, store_.code_page);
}

// Systems that fold case differently can leave names that are the same here. An exact match wins,
// so that each of them stays reachable, and after that the first.
Node* Directory::find_any_spelling(std::string_view name, std::uint32_t hash) const {
    Node* found = nullptr;
    const auto rank = [name](const Node& node) {
        return std::pair(node.name != name, node.slots.first);
    };
    names_.probe(hash, [&](std::uint32_t slot) {
        Node& node = *nodes_[slot];
        if ((found == nullptr || rank(node) < rank(*found)) &&
            (same_name(node.name, name) || same_name(alias_of(node), name))) {
            found = &node;
        }
        return false;
    });
    return found;
}

ShortName Directory::choose_alias(const NewName& name, const Node* ignored) const {
    if (name.is_own_alias()) {
        return name.alias(0);
    }
    for (std::uint32_t attempt = 0;; ++attempt) {
        const ShortName alias = name.alias(attempt);
        // An equal hash is reason enough to try the next.
        bool taken = false;
        names_.probe(hash_name(short_name_text(alias, 0, store_.code_page)),
                     [&](std::uint32_t slot) { return taken = nodes_[slot].get() != ignored; });
        if (!taken) {
            return alias;
        }
    }
}

Result<void> Directory::grow() {
    const Geometry& geometry = store_.geometry;
    const std::uint32_t added = geometry.cluster_size / slot_size;
    if (node_.chain.empty() || slots_.size() + added > max_directory_slots) {
        return fail(Error::no_space);
    }
    node_.chain.append(TRY(store_.write_back.lengthen_directory(node_.chain.last())));
    add_slots(added);
    return {};
}

// An entry within one atom appears and vanishes whole, so it is worth growing for.
Result<SlotRange> Directory::find_room(std::uint32_t count) {
    // Long slots that are still on the device could become part of the new entry.
    if (std::exchange(erased_in_two_steps_, false)) {
        TRY(store_.write_back.commit());
    }
    TRY(sweep_litter());
    for (;;) {
        const auto room =
            count <= atom_slots ? slots_.find_in_one_atom(count) : slots_.find_across_atoms(count);
        if (room) {
            return *room;
        }
        if (const Result<void> grown = grow(); !grown) {
            const auto last_resort = slots_.find_across_atoms(count);
            if (last_resort && grown.error() == Error::no_space) {
                return *last_resort;
            }
            return fail(grown.error());
        }
    }
}

Node& Directory::attach(std::unique_ptr<Node> node) {
    const std::uint32_t slot = node->slots.last();
    node->set_parent(&node_);
    node->name_hash = hash_name(node->name);
    node->alias_hash = node->slots.count > 1 ? hash_name(alias_of(*node)) : node->name_hash;
    names_.insert(node->name_hash, slot);
    if (node->alias_hash != node->name_hash) {
        names_.insert(node->alias_hash, slot);
    }
    ++entries_;
    if (slot >= nodes_.size()) {
        nodes_.resize(slot + 1);
    }
    nodes_[slot] = std::move(node);
    return *nodes_[slot];
}

std::unique_ptr<Node> Directory::detach(Node& node) {
    const std::uint32_t slot = node.slots.last();
    names_.erase(node.name_hash, slot);
    if (node.alias_hash != node.name_hash) {
        names_.erase(node.alias_hash, slot);
    }
    --entries_;
    node.set_parent(nullptr);
    return std::move(nodes_[slot]);
}

Result<void> Directory::write_new(const Node& node, const NewName& name) {
    // Slots that were skipped must not end the directory.
    if (end_ < node.slots.first) {
        TRY(write_over({end_, node.slots.first - end_}));
    }
    end_ = std::max(end_, node.slots.end());
    slots_.take(node.slots);

    std::array<LongSlot, max_long_slots + 1> buffer;
    name.spell(node.entry.name, std::span(buffer).first(name.long_slots()));
    buffer[name.long_slots()] = std::bit_cast<LongSlot>(node.entry);
    for (std::uint32_t done = 0; done < node.slots.count;) {
        const std::uint32_t slot = node.slots.first + done;
        const std::uint32_t count =
            std::min(node.slots.count - done, atom_slots - slot % atom_slots);
        // The short slot must not appear without its long name.
        if (done != 0 && done + count == node.slots.count) {
            TRY(store_.write_back.commit());
        }
        TRY(store_.write_back.put_slots(position_of(slot),
                                        std::as_bytes(std::span(buffer).subspan(done, count))));
        done += count;
    }
    return {};
}

Result<void> Directory::write_entry(const Node& node) {
    return store_.write_back.put_slots(position_of(node.slots.last()), bytes_of(node.entry));
}

// The short slot must not stay without its long name, so slots in earlier atoms go a step later.
Result<void> Directory::erase(SlotRange slots) {
    const std::uint32_t split = std::max(slots.first, slots.last() - slots.last() % atom_slots);
    if (split != slots.first) {
        TRY(write_over({slots.first, split - slots.first}));
        erased_in_two_steps_ = true;
    }
    for (std::uint32_t slot = split; slot < slots.end(); ++slot) {
        TRY(store_.write_back.erase_slot(position_of(slot), mark_erased));
    }
    slots_.give_back(slots);
    return {};
}

Result<void> Directory::write_over(SlotRange slots) {
    for (std::uint32_t slot = slots.first; slot < slots.end(); ++slot) {
        TRY(store_.write_back.put_slots(position_of(slot), bytes_of(mark_erased)));
    }
    slots_.give_back(slots);
    return {};
}

Result<void> Directory::set_parent(Cluster parent) {
    if (!dot_dot_) {
        return {};
    }
    const Offset position = position_of(*dot_dot_);
    ShortSlot slot{};
    TRY(store_.health.vital(store_.device.read(position, bytes_of(slot))));
    store_.geometry.set_cluster(slot, parent);
    return store_.write_back.put_slots(position, bytes_of(slot));
}

} // namespace fat
