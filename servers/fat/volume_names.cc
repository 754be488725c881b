// Paths, and the operations that add, remove and move names.
#include "libfs/common/path.h"
#include "servers/fat/rename_mark.h"
#include "servers/fat/volume.h"

namespace fat {
namespace {

// Why a name is not in its directory.
Error reason_for_absence(std::string_view name) {
    const bool too_long = name.size() > max_name_units && [name] {
        const Result<NewName> parsed = NewName::parse(name);
        return !parsed && parsed.error() == Error::name_too_long;
    }();
    return too_long ? Error::name_too_long : Error::not_found;
}

bool contains(const Node& ancestor, const Directory& directory) {
    for (const Directory* above = &directory; above != nullptr; above = above->node().parent) {
        if (&above->node() == &ancestor) {
            return true;
        }
    }
    return false;
}

// The path from `base` to `name` in `directory`, which is `base` or lies beneath it.
void spell_path(const Node& base, const Node& directory, std::string_view name, std::string& path) {
    std::size_t at = 0;
    for (const Node* above = &directory; above != &base; above = &above->parent->node()) {
        at += above->name.size() + 1;
    }
    path.assign(at + name.size(), '/');
    name.copy(&path[at], name.size());
    for (const Node* above = &directory; above != &base; above = &above->parent->node()) {
        at -= above->name.size() + 1;
        above->name.copy(&path[at], above->name.size());
    }
}

// What the ".." of its children holds.
Cluster as_parent(const Node& directory) {
    return directory.is_root() ? Cluster::none : directory.chain.first();
}

} // namespace

[[gnu::flatten]] Result<Volume::Place> Volume::walk(Node& base, std::string_view path) {
    Place place{.directory = nullptr, .name = {}, .node = &base};
    const char* const start = path.data();
    Trail& trail = tree_.trail();
    if (trail.base == &base && path.size() > trail.path.size() &&
        fs::same_bytes({start, trail.path.size()}, trail.path)) {
        place.node = trail.directory;
        path.remove_prefix(trail.path.size());
    }
    const char* const resumed = path.data();
    while (!path.empty() && place.node != nullptr) {
        place.directory = TRY(tree_.directory(*place.node));
        place.name = fs::take_name(path);
        place.node = place.directory->find(place.name);
    }
    if (place.directory != nullptr && place.name.data() != resumed) {
        trail.base = &base;
        trail.directory = &place.directory->node();
        trail.path.assign(start, place.name.data() - start);
    }
    if (place.node == nullptr) {
        if (place.directory->extent() == Directory::Extent::cut_short) [[unlikely]] {
            return fail(Error::input_output);
        }
        const Error reason = reason_for_absence(place.name);
        if (!path.empty() || reason != Error::not_found || base.removed) {
            return fail(reason);
        }
        if (trim_name(place.name).empty()) {
            return fail(Error::invalid_argument);
        }
    }
    return place;
}

Result<fs::Attributes> Volume::status(Node& base, std::string_view path) {
    TRY(tree_.trim());
    Node* node = TRY(walk(base, path)).node;
    return node != nullptr ? attributes(*node) : fs::Attributes{};
}

Result<fs::Attributes> Volume::lookup(Node& base, std::string_view path, std::string& canonical) {
    TRY(tree_.trim());
    const Place place = TRY(walk(base, path));
    canonical.clear();
    if (place.directory != nullptr) {
        spell_path(base, place.directory->node(),
                   place.node != nullptr ? place.node->name : trim_name(place.name), canonical);
    }
    // Aliases can stand for names that are much longer.
    if (canonical.size() >= protocol::max_path) {
        return fail(Error::name_too_long);
    }
    return place.node != nullptr ? attributes(*place.node) : fs::Attributes{};
}

Result<void> Volume::check_open(const Node& node, fs::Rights rights, std::uint64_t flags) const {
    constexpr std::uint64_t must_be_new = protocol::open_create | protocol::open_exclusive;
    const bool writes =
        (rights & protocol::right_write) != 0 || (flags & protocol::open_truncate) != 0;
    if ((flags & must_be_new) == must_be_new) {
        return fail(Error::already_exists);
    }
    if (node.is_directory()) {
        const bool wants_file = writes || (flags & protocol::open_create) != 0;
        return wants_file ? fail(Error::is_directory) : Result<void>();
    }
    if ((flags & protocol::open_directory) != 0) {
        return fail(Error::not_directory);
    }
    if (writes && read_only()) {
        return fail(Error::read_only);
    }
    if (writes && (node.entry.attributes & attribute_read_only) != 0) {
        return fail(Error::access_denied);
    }
    if (writes && node.is_mounted() && (flags & protocol::open_mounted) == 0) {
        return fail(Error::busy);
    }
    return {};
}

Result<Node*> Volume::open(Node& base, std::string_view path, fs::Rights rights,
                           std::uint64_t flags) {
    TRY(tree_.trim());
    const Place place = TRY(walk(base, path));
    Node* node = place.node;
    if (node != nullptr) {
        TRY(check_open(*node, rights, flags));
        if ((flags & protocol::open_truncate) != 0) {
            TRY(resize(*node, 0));
        }
    } else if ((flags & protocol::open_create) != 0) {
        node = TRY(create(place, attribute_archive));
    } else {
        return fail(Error::not_found);
    }
    tree_.hold(*node);
    if (node->out_of_place && node->parent != nullptr) [[unlikely]] {
        keep_identity(*node);
    }
    return node;
}

void Volume::keep_identity(const Node& node) {
    store_.identities.keep(node, node.parent->position_of(node.slots.last()));
}

Result<void> Volume::make_directory(Node& base, std::string_view path) {
    TRY(tree_.trim());
    const Place place = TRY(walk(base, path));
    if (place.node != nullptr) {
        return fail(Error::already_exists);
    }
    TRY(create(place, attribute_directory));
    return {};
}

Result<Node*> Volume::create(const Place& place, std::uint8_t attributes) {
    const NewName name = TRY(NewName::parse(place.name));
    TRY(begin_change());
    Directory& directory = *place.directory;
    auto node = std::make_unique<Node>();
    node->name = name.text();
    node->entry = new_entry(attributes);
    node->slots = TRY(directory.find_room(name.long_slots() + 1));
    if (node->is_directory()) {
        TRY(start_directory(*node, directory.node()));
    }
    node->entry.name = directory.choose_alias(name, nullptr);
    node->entry.case_flags = name.case_flags();
    store_.identities.assign(*node, directory.position_of(node->slots.last()));
    TRY(directory.write_new(*node, name));
    if (node->is_directory()) {
        store_.write_back.settle(node->chain.last());
    }
    TRY(touch(directory.node()));
    return &directory.attach(std::move(node));
}

Result<void> Volume::start_directory(Node& node, const Node& parent) {
    const Geometry& geometry = store_.geometry;
    const Run run = TRY(store_.write_back.allocate(Cluster::none, 1));
    node.chain.append(run);
    geometry.set_cluster(node.entry, run.first);

    std::vector<ShortSlot> slots(geometry.cluster_size / slot_size);
    slots[0] = slots[1] = node.entry;
    slots[0].name = dot_name;
    slots[1].name = dot_dot_name;
    geometry.set_cluster(slots[1], as_parent(parent));
    store_.write_back.note_data_written();
    return store_.health.vital(
        store_.device.write(geometry.offset_of(run.first), std::as_bytes(std::span(slots))));
}

// Also reads the chain, so that freeing it can't fail later.
Result<void> Volume::check_removable(Node& node, bool as_directory) {
    if (node.is_directory() != as_directory) {
        return fail(as_directory ? Error::not_directory : Error::is_directory);
    }
    if (as_directory && !TRY(tree_.directory(node))->empty()) {
        return fail(Error::not_empty);
    }
    return node.is_mounted() ? fail(Error::busy) : tree_.read_chain(node);
}

Result<void> Volume::remove(Node& base, std::string_view path, std::uint64_t kind) {
    TRY(tree_.trim());
    const Place place = TRY(walk(base, path));
    if (place.node == nullptr) {
        return fail(Error::not_found);
    }
    if (place.directory == nullptr) {
        return fail(Error::busy);
    }
    Node& node = *place.node;
    TRY(check_removable(node, kind == protocol::kind_directory));
    TRY(begin_change());
    TRY(place.directory->erase(node.slots));
    note_removal(node);
    TRY(tree_.discard(place.directory->detach(node)));
    return touch(place.directory->node());
}

Result<void> Volume::rename(Node& base, std::string_view path, Node& new_base,
                            std::string_view new_path) {
    TRY(tree_.trim());
    const Place from = TRY(walk(base, path));
    const Place to = TRY(walk(new_base, new_path));
    if (from.node == nullptr) {
        return fail(Error::not_found);
    }
    if (from.directory == nullptr || to.directory == nullptr) {
        return fail(Error::busy);
    }
    Node& node = *from.node;
    if (contains(node, *to.directory)) {
        return fail(Error::invalid_argument);
    }
    tree_.trail().base = nullptr;
    if (node.is_directory() && from.directory != to.directory) {
        TRY(tree_.directory(node));
    }
    if (to.node != nullptr && to.node != &node) {
        TRY(replace(node, *to.node));
    } else if (to.node == nullptr ||
               (trim_name(to.name) != node.name && same_name(to.name, node.name))) {
        TRY(move(node, *to.directory, to.name));
    } else {
        return {};
    }
    TRY(touch(from.directory->node()));
    return touch(to.directory->node());
}

// Gives the node a name that no other has. If it fits in the old slots, one write does it all.
// Otherwise the old entry is brought up to date and marked, then its twin is made durable, and only
// then is the old one erased.
Result<void> Volume::move(Node& node, Directory& to, std::string_view new_name) {
    const NewName name = TRY(NewName::parse(new_name));
    TRY(begin_change());
    Directory& from = *node.parent;
    const SlotRange old_slots = node.slots;
    const std::uint32_t count = name.long_slots() + 1;
    const bool in_place = &from == &to && count <= old_slots.count && old_slots.in_one_atom();
    SlotRange slots{old_slots.end() - count, count};
    std::optional<Departure> departure;
    if (in_place) {
        TRY(from.write_over(old_slots));
    } else {
        slots = TRY(to.find_room(count));
        departure = TRY(start_move(node));
    }

    const ShortName alias = to.choose_alias(name, &node);
    std::unique_ptr<Node> owner = from.detach(node);
    node.name = name.text();
    node.entry.name = alias;
    node.entry.case_flags = name.case_flags();
    node.slots = slots;
    to.attach(std::move(owner));
    TRY(to.write_new(node, name));
    // Even in place, the old name must be gone from the device before it is given out again.
    return departure ? finish_move(node, *departure) : store_.write_back.commit();
}

// The victim's short slot becomes the node's in one write, so its name is never missing.
Result<void> Volume::replace(Node& node, Node& victim) {
    TRY(check_removable(victim, node.is_directory()));
    TRY(begin_change());
    const Departure departure = TRY(start_move(node));
    Directory& from = *node.parent;
    Directory& to = *victim.parent;

    std::unique_ptr<Node> owner = from.detach(node);
    node.name = victim.name;
    node.entry.name = victim.entry.name;
    node.entry.case_flags = victim.entry.case_flags;
    node.slots = victim.slots;
    note_removal(victim);
    const Result<void> discarded = tree_.discard(to.detach(victim));
    to.attach(std::move(owner));
    TRY(discarded);
    TRY(to.write_entry(node));
    return finish_move(node, departure);
}

// Leaves the node with the mark that its new entry is to have.
Result<Volume::Departure> Volume::start_move(Node& node) {
    const Departure departure{node.parent, node.slots, node.entry.accessed_date};
    node.entry.accessed_date = leaving_mark(++renames_);
    TRY(write_entry(node));
    TRY(store_.write_back.commit());
    node.entry.accessed_date = arriving_mark(renames_);
    return departure;
}

Result<void> Volume::finish_move(Node& node, const Departure& departure) {
    store_.identities.displace(node);
    node.entry.accessed_date = departure.accessed_date;
    if (node.is_directory() && node.parent != departure.directory) {
        TRY(node.index->set_parent(as_parent(node.parent->node())));
    }
    TRY(store_.write_back.commit());
    keep_identity(node);
    TRY(departure.directory->erase(departure.slots));
    return write_entry(node);
}

} // namespace fat
