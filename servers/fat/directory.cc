#include "servers/fat/directory.h"

namespace fat {
namespace {

constexpr std::uint32_t slots_a_read = 1024;
constexpr std::uint32_t max_repeats = 256;

} // namespace

struct Directory::Scan {
    std::uint32_t slot = 0;
    std::uint32_t first_long = 0; // the slots from here up to `slot` are long ones
    LongNameReader long_name;
};

Directory::~Directory() {
    store_.indexed_slots -= slots_.size();
    for (const auto& node : nodes_) {
        if (node) {
            store_.identities.forget(*node);
        }
    }
}

void Directory::add_slots(std::uint32_t count) {
    slots_.grow(count);
    store_.indexed_slots += count;
}

Offset Directory::position_of(std::uint32_t slot) const {
    const Offset offset = Offset{slot} * slot_size;
    return node_.chain.empty() ? store_.geometry.root_offset + offset
                               : node_.chain.extent_at(store_.geometry, offset).offset;
}

Result<void> Directory::load() {
    const Geometry& geometry = store_.geometry;
    const bool fixed = node_.chain.empty();
    add_slots(fixed ? geometry.root_slots
                    : node_.chain.clusters() * (geometry.cluster_size / slot_size));
    end_ = slots_.size();
    Scan scan;
    std::vector<ShortSlot> buffer(std::min(slots_.size(), slots_a_read));
    while (scan.slot < slots_.size()) {
        Offset count = std::min<Offset>(buffer.size(), slots_.size() - scan.slot);
        if (!fixed) {
            const fs::Extent run = node_.chain.extent_at(geometry, Offset{scan.slot} * slot_size);
            count = std::min<Offset>(count, run.length / slot_size);
        }
        const std::span<ShortSlot> piece(buffer.data(), count);
        TRY(store_.device.read(position_of(scan.slot), std::as_writable_bytes(piece)));
        for (const ShortSlot& slot : piece) {
            if (scan.slot < end_) {
                scan_slot(scan, slot);
            } else if (slot.name[0] != mark_end) {
                add_litter(scan.slot, scan.slot + 1);
                // An atom lands whole, so a new entry never follows an old end mark within one.
                if (scan.slot / atom_slots == end_ / atom_slots) {
                    note_hidden(slot);
                }
            }
            ++scan.slot;
        }
        if (slots_.size() > slots_a_read) {
            TRY(check_repeats());
        }
    }
    add_litter(scan.first_long, end_);
    return {};
}

// A card that fails can give one pattern for every sector. Equal names make the index quadratic.
Result<void> Directory::check_repeats() {
    if (nodes_.empty()) {
        return {};
    }
    const Node& latest = *nodes_.back();
    std::uint32_t repeats = 0;
    names_.probe(latest.alias_hash, [&](std::uint32_t slot) {
        return nodes_[slot]->entry.name == latest.entry.name && ++repeats > max_repeats;
    });
    if (repeats > max_repeats) {
        return store_.health.damage("the directory \"" + node_.name + "\" has the name \"" +
                                    latest.name + "\" over and over");
    }
    return {};
}

void Directory::scan_slot(Scan& scan, const ShortSlot& slot) {
    const bool in_use = slot.name[0] != mark_end && slot.name[0] != mark_erased;
    if (in_use && (slot.attributes & attribute_mask) == attribute_long_name) {
        scan.long_name.add(std::bit_cast<LongSlot>(slot));
        return;
    }
    if (store_.old_name != 0 && position_of(scan.slot) == store_.old_name) {
        scan.long_name.reset();
        return;
    }
    const bool is_entry = in_use && (slot.attributes & attribute_label) == 0 &&
                          slot.name != dot_name && slot.name != dot_dot_name;
    const std::uint32_t long_slots = is_entry ? scan.long_name.slots_of(slot.name) : 0;
    const SlotRange range{scan.slot - long_slots, long_slots + 1};
    if (in_use) {
        slots_.take(range);
    } else if (slot.name[0] == mark_end) {
        end_ = scan.slot;
    }
    if (is_entry) {
        auto node = std::make_unique<Node>();
        auto long_name = long_slots != 0 ? scan.long_name.text() : std::nullopt;
        node->name = long_name ? *std::move(long_name)
                               : short_name_text(slot.name, slot.case_flags, store_.code_page);
        node->entry = slot;
        node->slots = range;
        store_.identities.assign(*node, position_of(scan.slot));
        attach(std::move(node));
    } else if (in_use && (slot.attributes & attribute_label) != 0) {
        note_hidden(slot);
    }
    add_litter(scan.first_long, range.first);
    scan.first_long = scan.slot + 1;
    scan.long_name.reset();
}

void Directory::note_hidden(const ShortSlot& slot) {
    const Cluster first = store_.geometry.cluster_of(slot);
    if (slot.name[0] != mark_erased && (slot.attributes & attribute_mask) != attribute_long_name &&
        store_.geometry.holds(first)) {
        hidden_.push_back(first);
    }
}

void Directory::add_litter(std::uint32_t first, std::uint32_t end) {
    if (first >= end) {
        return;
    }
    if (!litter_.empty() && litter_.back().end() == first) {
        litter_.back().count += end - first;
    } else {
        litter_.push_back({first, end - first});
    }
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
// so that each of them stays reachable.
Node* Directory::find_any_spelling(std::string_view name, std::uint32_t hash) const {
    Node* found = nullptr;
    names_.probe(hash, [&](std::uint32_t slot) {
        Node& node = *nodes_[slot];
        if (node.name == name) {
            found = &node;
            return true;
        }
        if ((found == nullptr || slot < found->slots.last()) &&
            (same_name(node.name, name) || same_name(alias_of(node), name))) {
            found = &node;
        }
        return false;
    });
    return found;
}

Node* Directory::first_from(std::uint64_t slot) const {
    for (; slot < nodes_.size(); ++slot) {
        if (nodes_[slot]) {
            return nodes_[slot].get();
        }
    }
    return nullptr;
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
    node->parent = this;
    node->name_hash = hash_name(node->name);
    node->alias_hash = node->slots.count > 1 ? hash_name(alias_of(*node)) : node->name_hash;
    names_.insert(node->name_hash, slot);
    if (node->alias_hash != node->name_hash) {
        names_.insert(node->alias_hash, slot);
    }
    held_nodes += node->holds != 0 ? 1 : 0;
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
    held_nodes -= node.holds != 0 ? 1 : 0;
    --entries_;
    node.parent = nullptr;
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

Result<void> set_parent(Store& store, Cluster first, Cluster parent) {
    const Offset position = store.geometry.offset_of(first) + slot_size;
    ShortSlot dot_dot{};
    TRY(store.health.vital(store.device.read(position, bytes_of(dot_dot))));
    if (dot_dot.name != dot_dot_name) {
        return {};
    }
    store.geometry.set_cluster(dot_dot, parent);
    return store.write_back.put_slots(position, bytes_of(dot_dot));
}

} // namespace fat
