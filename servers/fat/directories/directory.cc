#include "servers/fat/directories/directory.h"

namespace fat {

Directory::~Directory() {
    store_.cache.remove_weight(weight_);
    entries_.drop_nodes([this](const Node& node) {
        store_.identities.forget(node);
        return true;
    });
}

void Directory::reweigh() {
    // Its own five blocks, and its places in the Tree and in the cache.
    constexpr std::size_t fixed = sizeof(Directory) + 5 * block_overhead + 80;
    store_.cache.remove_weight(weight_);
    weight_ = fixed + names_.weight() + entries_.weight() + slots_.weight();
    store_.cache.add_weight(weight_);
}

Result<void> Directory::sweep_litter() {
    for (const SlotRange range : findings_.litter) {
        for (std::uint32_t slot = range.first; slot < range.end(); ++slot) {
            const std::uint8_t mark = slot < findings_.end ? mark_erased : mark_end;
            TRY(store_.write_back.erase_slots(position_of(slot), 1, mark));
        }
    }
    findings_.litter.clear();
    return {};
}

std::string Directory::alias_of(const ShortSlot& entry) const {
    return short_name_text(entry.name, 0, store_.code_page);
}

// Systems that fold case differently can leave names that are the same here. An exact match wins,
// so that each of them stays reachable, and after that the first.
Result<Node*> Directory::find_any_spelling(std::string_view name, std::uint32_t hash) {
    Result<Node*> found = nullptr;
    const auto rank = [name](const Node& node) {
        return std::pair(node.name() != name, node.slots.first);
    };
    names_.probe(hash, [&](std::uint32_t slot) {
        const Result<Node*> candidate = fetch(slot, Nearby::no);
        if (!candidate) {
            found = candidate;
            return true;
        }
        const Node& node = **candidate;
        if ((*found == nullptr || rank(node) < rank(**found)) &&
            (node.name() == name || same_name(node.name(), name) ||
             same_name(alias_of(node.entry), name))) {
            found = candidate;
        }
        return false;
    });
    return found;
}

// Null if an earlier entry has the very same name, so that no path leads to this one.
Result<Node*> Directory::node_to_list(std::uint32_t entry) {
    Node* node = TRY(fetch(entry, Nearby::too));
    const bool is_shadowed =
        has_twins_ && TRY(find_any_spelling(node->name(), hash_name(node->name()))) != node;
    return is_shadowed ? nullptr : node;
}

Result<bool> Directory::list(std::uint64_t slot, volume::Lister& lister) {
    bool any = false;
    std::optional<Error> error;
    entries_.for_each_from(slot, [&](std::uint32_t entry, Node* node) {
        if (node == nullptr || has_twins_) [[unlikely]] {
            const Result<Node*> found = node_to_list(entry);
            if (!found) {
                error = found.error();
            }
            if (node = found.value_or(nullptr); node == nullptr) {
                return !error;
            }
        }
        any = true;
        return lister.add(node->name(), *node, entry + 1);
    });
    return error ? fail(*error) : Result<bool>(any);
}

ShortName Directory::choose_alias(const NewName& name, const Node* ignored) const {
    if (name.is_own_alias()) {
        return name.alias(0);
    }
    for (std::uint32_t attempt = 0;; ++attempt) {
        const ShortName alias = name.alias(attempt);
        // An equal hash is reason enough to try the next.
        bool taken = false;
        names_.probe(hash_alias(alias, store_.code_page), [&](std::uint32_t slot) {
            return taken = ignored == nullptr || entries_.node_of(slot) != ignored;
        });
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
    slots_.grow(added);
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

Directory::Hashes Directory::hashes_of(const ShortSlot& entry, SlotRange slots,
                                       std::string_view name) const {
    const std::uint32_t hash = hash_name(name);
    return {hash, slots.count > 1 ? hash_alias(entry.name, store_.code_page) : hash};
}

void Directory::add_to_index(Hashes hashes, SlotRange slots) {
    names_.insert(hashes.name, slots.last());
    if (hashes.alias != hashes.name) {
        names_.insert(hashes.alias, slots.last());
    }
    entries_.add(slots);
}

Node& Directory::attach(std::unique_ptr<Node> node) {
    node->set_parent(&node_);
    add_to_index(hashes_of(node->entry, node->slots, node->name()), node->slots);
    Node& attached = entries_.put(std::move(node));
    reweigh();
    return attached;
}

std::unique_ptr<Node> Directory::detach(Node& node) {
    const Hashes hashes = hashes_of(node.entry, node.slots, node.name());
    names_.erase(hashes.name, node.slots.last());
    if (hashes.alias != hashes.name) {
        names_.erase(hashes.alias, node.slots.last());
    }
    node.set_parent(nullptr);
    std::unique_ptr<Node> owner = entries_.take(node);
    entries_.remove(node.slots);
    reweigh();
    return owner;
}

Result<void> Directory::write_new(const Node& node, const NewName& name) {
    // Slots that were skipped must not end the directory.
    std::uint32_t& end = findings_.end;
    if (end < node.slots.first) {
        TRY(write_over({end, node.slots.first - end}));
    }
    end = std::max(end, node.slots.end());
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
    TRY(store_.write_back.erase_slots(position_of(split), slots.end() - split, mark_erased));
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
    if (!findings_.dot_dot) {
        return {};
    }
    const Offset position = position_of(*findings_.dot_dot);
    ShortSlot slot{};
    TRY(store_.health.vital(store_.device.read(position, bytes_of(slot))));
    store_.geometry.set_cluster(slot, parent);
    return store_.write_back.put_slots(position, bytes_of(slot));
}

} // namespace fat
