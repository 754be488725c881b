// Bringing a directory's index and nodes into memory, and letting nodes go again.
#include "servers/fat/directories/directory.h"

namespace fat {

Result<void> Directory::load() {
    slots_.grow(slots_in(store_.geometry, node_.chain));
    findings_ = TRY(scan_directory(store_, node_.chain, node_.name(), *this));
    reweigh();
    return {};
}

Result<void> Directory::add_entry(const ShortSlot& entry, SlotRange slots, std::string_view name) {
    const Hashes hashes = hashes_of(entry, slots, name);
    bool is_twin = false;
    if (names_.first(hashes.name)) [[unlikely]] {
        const Node* other = TRY(find_any_spelling(name, hashes.name));
        is_twin = other != nullptr && other->name() == name;
    }
    if (is_twin) [[unlikely]] {
        return add_twin(entry, slots, name);
    }
    add_to_index(hashes, slots);
    if (store_.cache.has_room()) {
        make_node(entry, slots, name);
    }
    reweigh();
    return {};
}

// The second entry of one name is shown by its alias, or by that one's bytes, if those differ.
Result<void> Directory::add_twin(const ShortSlot& entry, SlotRange slots, std::string_view name) {
    for (const std::string& other : {alias_of(entry), escaped_name_text(entry.name)}) {
        if (TRY(find(other)) == nullptr) {
            add_to_index(hashes_of(entry, slots, other), slots);
            make_node(entry, slots, other).told_apart = true;
            return {};
        }
    }
    add_to_index(hashes_of(entry, slots, name), slots);
    has_twins_ = true;
    store_.health.remark(Health::Oddity::twins, "\"" + std::string(name) +
                                                    "\" is there twice; the second is shown " +
                                                    "once the first is renamed");
    return {};
}

Node& Directory::make_node(const ShortSlot& entry, SlotRange slots, std::string_view name) {
    std::unique_ptr<Node> node = Node::make(name, entry);
    node->slots = slots;
    node->set_parent(&node_);
    store_.identities.assign(*node, place_of(*node), node->generation());
    return entries_.put(std::move(node));
}

// An entry without a node has not changed since the last commit, so the device has it as it is.
Result<Node*> Directory::fetch(std::uint32_t wanted, Nearby nearby) {
    if (Node* node = entries_.node_of(wanted)) {
        return node;
    }
    std::array<ShortSlot, 128> buffer; // NOLINT(*-member-init): only what is read is used
    const std::uint32_t first = entries_.slots_of(wanted).first;
    std::uint32_t last = wanted;
    while (nearby == Nearby::too && entries_.next(last + 1) < first + buffer.size()) {
        last = entries_.next(last + 1);
    }
    Bytes unread = std::as_writable_bytes(std::span(buffer).first(last + 1 - first));
    for (std::uint32_t slot = first; !unread.empty();) {
        const fs::Extent extent = extent_from(store_.geometry, node_.chain, slot);
        const std::size_t length = std::min<Offset>(unread.size(), extent.length);
        TRY(store_.device.read(extent.offset, unread.first(length)));
        unread = unread.subspan(length);
        slot += length / slot_size;
    }
    NameReader reader;
    for (std::uint32_t each = wanted; each <= last; each = entries_.next(each + 1)) {
        if (entries_.node_of(each) != nullptr) {
            continue;
        }
        const SlotRange slots = entries_.slots_of(each);
        reader.reset();
        for (std::uint32_t slot = slots.first; slot < each; ++slot) {
            reader.add(std::bit_cast<LongSlot>(buffer[slot - first]));
        }
        const ShortSlot& entry = buffer[each - first];
        const std::string_view name =
            reader.name_of(entry, reader.slots_of(entry.name), store_.code_page);
        const Hashes hashes = hashes_of(entry, slots, name);
        if (!names_.contains(hashes.name, each) || !names_.contains(hashes.alias, each)) {
            return report_damage(store_.health, "the directory \"" + std::string(node_.name()) +
                                                    "\" has changed on the device");
        }
        make_node(entry, slots, name);
        reweigh();
    }
    return entries_.node_of(wanted);
}

// What the device doesn't record would be lost with a node: its identity, or its second name.
void Directory::shed() {
    entries_.drop_nodes(
        [](const Node& node) { return !node.is_held() && !node.out_of_place && !node.told_apart; });
    reweigh();
}

} // namespace fat
