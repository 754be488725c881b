// Directories. An entry's slot is the hash of its name, and that is its position in a listing too.
#include "libfs/common/name_hash.h"
#include "servers/store/tree/tree.h"

namespace store {
namespace {

// Beyond this, a filter of all names costs a client more than it saves.
constexpr std::size_t most_names_to_hash = 65536;
constexpr std::uint64_t positions_end = field::entries_base >> 1;

// Where a node waits that has no entry to hold its inode.
Slot unnamed(const Node& node) {
    return {node.object(), field::inode};
}

} // namespace

[[gnu::flatten]] Slot Tree::slot_of(const volume::Node& directory, std::string_view name) {
    if (!sought_.is(directory, name)) {
        sought_.directory = directory.number;
        sought_.name_size = name.copy(sought_.name.data(), sought_.name.size());
        sought_.slot = entry_slot(own(directory).branch().seed(), own(directory).object(), name);
        sought_.is_blocked = false;
    }
    return sought_.slot;
}

Result<Node*> Tree::node_for(Node& directory, const Record& record, const Entry& entry) {
    OpenVersion& home = *directory.home;
    if (entry.inode.has(Inode::stands_alone)) {
        return lone_node(home, entry.inode.object);
    }
    auto node = std::make_unique<Node>(home, entry.inode);
    node->slot = record.key.slot;
    node->stamp = record.key.stamp;
    node->name = entry.name;
    node->is_unversioned = home.is_own(record);
    if (node->is_directory()) {
        for (const volume::Node* above = &directory; above != nullptr; above = above->parent()) {
            if (above->number == node->number) {
                return store_->health().damage("directory " + std::to_string(node->object()) +
                                               " lies within itself");
            }
        }
        node->set_parent(&directory);
    }
    return &admit(std::move(node));
}

Result<volume::Node*> Tree::find(volume::Node& directory, std::string_view name) {
    if (directory.joins_trees) [[unlikely]] {
        return find_version(name);
    }
    OpenVersion& home = *own(directory).home;
    const Slot slot = slot_of(directory, name);
    sought_.is_blind = false;
    if (Node* const node = nodes_.find(home, slot)) {
        if (node->is_blind) [[unlikely]] {
            TRY(settle_blind_names());
            return find(directory, name);
        }
        mount_.cache.note_use(*node);
        sought_.is_blocked = !fs::same_bytes(node->name, name);
        return sought_.is_blocked ? nullptr : node;
    }
    const std::optional<Record> record = TRY(store_->records().find(slot, home.names()));
    if (!record) {
        sought_.is_blocked = false;
        return nullptr;
    }
    const Entry entry = TRY(home.branch.entry_in(*record));
    sought_.is_blocked = !fs::same_bytes(entry.name, name);
    return sought_.is_blocked ? nullptr : TRY(node_for(own(directory), *record, entry));
}

Result<void> Tree::scan_entries(Node& directory, Field first, const Index::Visitor& visit) {
    TRY(write_back());
    return store_->records().scan({directory.object(), field::entries_base + first},
                                  {directory.object(), field::entries_base + positions_end - 1},
                                  directory.home->names(), visit);
}

// A file that is not in memory is shown from a node on the stack, so a listing displaces nothing.
Result<void> Tree::list(volume::Node& directory, std::uint64_t position, volume::Lister& lister) {
    if (directory.joins_trees) [[unlikely]] {
        return list_versions(position, lister);
    }
    OpenVersion& home = *own(directory).home;
    const auto add = [&](const Record& record) -> Result<bool> {
        const Entry entry = TRY(home.branch.entry_in(record));
        const std::uint64_t next = record.key.slot.field - field::entries_base + 1;
        Node* node = nodes_.find(home, record.key.slot);
        if (node == nullptr && entry.inode.kind != protocol::kind_directory &&
            !entry.inode.has(Inode::stands_alone)) {
            Node passing(home, entry.inode);
            return lister.add(entry.name, passing, next);
        }
        node = node != nullptr ? node : TRY(node_for(own(directory), record, entry));
        return lister.add(entry.name, *node, next);
    };
    return position < positions_end ? scan_entries(own(directory), position, std::ref(add))
                                    : Result<void>();
}

Result<std::vector<std::uint32_t>> Tree::name_hashes(volume::Node& directory) {
    std::vector<std::uint32_t> hashes;
    const auto add = [&](const Record& record) -> Result<bool> {
        if (hashes.size() == most_names_to_hash) {
            return fail(Error::not_supported);
        }
        hashes.push_back(fs::hash_name(name_in_entry(record.value)));
        return true;
    };
    TRY(directory.joins_trees ? fail(Error::not_supported)
                              : scan_entries(own(directory), 0, std::ref(add)));
    return hashes;
}

bool Tree::can_list_within(volume::Node& directory, std::uint64_t blocks) {
    const Object object = own(directory).object();
    return store_->index().can_scan_within(
        {first_key_of({object, field::entries_base}), last_key_of({object, field::last})}, blocks);
}

Result<Slot> Tree::free_slot(const Place& place) {
    if (!sought_.is(*place.directory, place.name)) {
        TRY(find(*place.directory, place.name));
    }
    return sought_.is_blocked ? fail(Error::no_space) : Result<Slot>(sought_.slot);
}

// The slot must be free.
Result<void> Tree::give_name(Node& node, Slot slot, std::string_view name) {
    if (node.stands_alone()) {
        std::array<char, Entry::most_bytes> buffer;
        Inode head = node.inode;
        head.flags = Inode::stands_alone;
        head.mode = head.device = 0;
        TRY(node.branch().put(slot, Entry{head, name}.pack(buffer)));
    } else {
        node.name = name;
        node.stamp = no_stamp;
        nodes_.move(node, slot);
        note_changed(node);
    }
    const bool has_place = node.stands_alone() || node.is_directory();
    return has_place ? node.branch().put(place_slot(node.inode, slot), bytes_of(slot))
                     : Result<void>();
}

Result<void> Tree::take_name(Node& node, Slot slot) {
    if (node.stands_alone() || node.is_directory()) {
        TRY(node.branch().erase(place_slot(node.inode, slot)));
    }
    if (node.stands_alone()) {
        return node.branch().erase(slot);
    }
    nodes_.move(node, unnamed(node));
    return std::exchange(node.stamp, no_stamp) != no_stamp ? node.branch().erase(slot)
                                                           : Result<void>();
}

Result<volume::Node*> Tree::create(const Place& place, const fs::Attributes& attributes,
                                   std::string_view target) {
    const Slot slot = TRY(free_slot(place));
    TRY(store_->check_room(target.size()));
    const Inode inode{.object = TRY(store_->make_object()),
                      .kind = static_cast<std::uint8_t>(attributes.kind),
                      .mode = static_cast<std::uint16_t>(attributes.mode),
                      .device = attributes.device,
                      .size = attributes.size,
                      .modified = attributes.modified,
                      .accessed = attributes.accessed,
                      .created = attributes.created,
                      .changed = attributes.changed,
                      .owner = attributes.owner,
                      .group = attributes.group,
                      .links = attributes.links};
    auto made = std::make_unique<Node>(*own(*place.directory).home, inode);
    made->slot = slot;
    made->name = place.name;
    made->is_unversioned = std::erase(made->home->vacated, slot) != 0 && made->is_file();
    Node& node = admit(std::move(made));
    note_changed(node);
    if (std::exchange(sought_.is_blind, false)) [[unlikely]] {
        node.is_blind = true;
        blind_.push_back(&node);
    }
    if (node.is_directory()) {
        TRY(node.branch().put(place_slot(inode, slot), bytes_of(slot)));
    } else if (node.is_link()) {
        TRY(node.branch().put_text({node.object(), field::target_base}, target));
    }
    return &node;
}

Result<void> Tree::link(const Place& place, volume::Node& linked) {
    Node& node = own(linked);
    TRY(node.is_unversioned ? fail(Error::not_permitted) : settle_blind_names());
    const Slot slot = TRY(free_slot(place));
    TRY(store_->check_room());
    if (!node.stands_alone()) {
        const Slot first = node.slot;
        TRY(take_name(node, first));
        node.inode.flags |= Inode::stands_alone;
        note_changed(node);
        TRY(give_name(node, first, std::exchange(node.name, {})));
    }
    return give_name(node, slot, place.name);
}

Result<void> Tree::remove(const Place& place) {
    Node& node = own(*place.node);
    if (node.is_unversioned) [[unlikely]] {
        note_vacating(node);
    }
    return take_name(node, node.stands_alone() ? slot_of(*place.directory, place.name) : node.slot);
}

Result<void> Tree::rename(const Place& from, const Place& to) {
    Node& node = own(*from.node);
    if (node.home->own) [[unlikely]] {
        if (node.is_unversioned) {
            note_vacating(node);
        }
        TRY(pass_unversioned_on(from, to));
    }
    const Slot slot = to.node != nullptr ? slot_of(*to.directory, to.name) : TRY(free_slot(to));
    if (to.node != nullptr) {
        TRY(take_name(own(*to.node), slot));
    }
    TRY(take_name(node, node.stands_alone() ? slot_of(*from.directory, from.name) : node.slot));
    return give_name(node, slot, to.name);
}

Result<void> Tree::exchange(const Place& one, const Place& other) {
    TRY(pass_unversioned_on(one, other));
    TRY(pass_unversioned_on(other, one));
    const Slot one_slot = slot_of(*one.directory, one.name);
    const Slot other_slot = slot_of(*other.directory, other.name);
    TRY(take_name(own(*one.node), one_slot));
    TRY(take_name(own(*other.node), other_slot));
    TRY(give_name(own(*one.node), other_slot, other.name));
    return give_name(own(*other.node), one_slot, one.name);
}

} // namespace store
