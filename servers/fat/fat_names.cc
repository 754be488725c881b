// Finding names, and the operations that add, remove and move them.
#include "libfs/common/letter_case.h"
#include "servers/fat/fat.h"
#include "servers/fat/layout/rename_mark.h"

namespace fat {
namespace {

// What the ".." of its children holds.
Cluster as_parent(const Node& directory) {
    return directory.is_root() ? Cluster::none : directory.chain.first();
}

} // namespace

[[gnu::flatten]] Result<volume::Node*> Fat::find(volume::Node& directory, std::string_view name) {
    Directory& entries = *TRY(tree_.directory(own(directory)));
    Node* node = TRY(entries.find(name));
    if (node == nullptr && entries.extent() == Directory::Extent::cut_short) [[unlikely]] {
        return fail(Error::input_output);
    }
    return node;
}

// The listing of a directory that has lost entries ends with an error, so that no copy of it
// passes for whole.
Result<void> Fat::list(volume::Node& directory, std::uint64_t position, volume::Lister& lister) {
    Directory& entries = *TRY(tree_.directory(own(directory)));
    const bool any = TRY(entries.list(position, lister));
    return any || entries.extent() == Directory::Extent::whole ? Result<void>()
                                                               : fail(Error::input_output);
}

Result<bool> Fat::is_empty(volume::Node& directory) {
    return TRY(tree_.directory(own(directory)))->empty();
}

Result<std::vector<std::uint32_t>> Fat::name_hashes(volume::Node& directory) {
    const Directory& entries = *TRY(tree_.directory(own(directory)));
    if (entries.extent() == Directory::Extent::cut_short) {
        return fail(Error::input_output);
    }
    return entries.hashes();
}

// A bad name is refused when it is stored, too. This only keeps it from marking the volume dirty.
Result<void> Fat::check_new_name(std::string_view name) const {
    if (!store_.write_back.started()) {
        TRY(NewName::parse(name));
    }
    return {};
}

std::string_view Fat::stored_name(const Place& place) {
    return place.node != nullptr ? own(*place.node).name() : trim_name(place.name);
}

std::string Fat::spell(std::string_view name) const {
    return fs::fold_case(trim_name(name));
}

Result<volume::Node*> Fat::create(const Place& place, const fs::Attributes& attributes,
                                  std::string_view /*target*/) {
    const NewName name = TRY(NewName::parse(place.name));
    Directory& directory = *own(*place.directory).index;
    const bool is_directory = attributes.kind == protocol::kind_directory;
    std::unique_ptr<Node> node =
        Node::make(name.text(), new_entry(is_directory ? attribute_directory : attribute_archive,
                                          attributes.created));
    node->slots = TRY(directory.find_room(name.long_slots() + 1));
    if (is_directory) {
        TRY(start_directory(*node, directory.node()));
    }
    node->entry.name = directory.choose_alias(name, nullptr);
    node->entry.case_flags = name.case_flags();
    store_.identities.assign(*node, directory.place_of(*node), node->generation());
    TRY(directory.write_new(*node, name));
    if (is_directory) {
        store_.write_back.settle(node->chain.last());
    }
    return &directory.attach(std::move(node));
}

Result<void> Fat::start_directory(Node& node, const Node& parent) {
    const Geometry& geometry = store_.geometry;
    const Run run = TRY(store_.write_back.allocate(Cluster::none, 1));
    node.chain.append(run);
    geometry.set_cluster(node.entry, run.first);

    std::array slots{node.entry, node.entry};
    slots[0].name = dot_name;
    slots[1].name = dot_dot_name;
    geometry.set_cluster(slots[1], as_parent(parent));
    return store_.write_back.start_cluster(run.first, slots);
}

Result<void> Fat::remove(const Place& place) {
    Node& node = own(*place.node);
    Directory& directory = *node.home();
    TRY(directory.erase(node.slots));
    note_removal(node);
    return tree_.discard(directory.detach(node));
}

Result<void> Fat::rename(const Place& from, const Place& to) {
    Node& node = own(*from.node);
    if (node.is_directory() && from.directory != to.directory) {
        TRY(tree_.directory(node)); // for its ".."
    }
    return to.node != nullptr ? replace(node, own(*to.node))
                              : move(node, *own(*to.directory).index, to.name);
}

// Gives the node a name that no other has. If it fits in the old slots, one write does it all.
// Otherwise the old entry is brought up to date and marked, then its twin is made durable, and only
// then is the old one erased.
Result<void> Fat::move(Node& node, Directory& to, std::string_view new_name) {
    const NewName name = TRY(NewName::parse(new_name));
    Directory& from = *node.home();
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
    node.set_name(name.text());
    node.entry.name = alias;
    node.entry.case_flags = name.case_flags();
    node.slots = slots;
    to.attach(std::move(owner));
    TRY(to.write_new(node, name));
    // Even in place, the old name must be gone from the device before it is given out again.
    return departure ? finish_move(node, *departure) : store_.write_back.commit();
}

// The victim's short slot becomes the node's in one write, so its name is never missing. If the
// old slots lie in the same atom, that write does it all.
Result<void> Fat::replace(Node& node, Node& victim) {
    Directory& from = *node.home();
    Directory& to = *victim.home();
    std::optional<Departure> departure;
    if (&from == &to && node.slots.in_one_atom() &&
        node.slots.last() / atom_slots == victim.slots.last() / atom_slots) {
        TRY(from.write_over(node.slots));
    } else {
        store_.write_back.prepare_to_disown(victim.chain);
        departure = TRY(start_move(node));
    }

    std::unique_ptr<Node> owner = from.detach(node);
    node.set_name(victim.name());
    node.entry.name = victim.entry.name;
    node.entry.case_flags = victim.entry.case_flags;
    node.slots = victim.slots;
    note_removal(victim);
    const Result<void> discarded = tree_.discard(to.detach(victim));
    to.attach(std::move(owner));
    TRY(discarded);
    TRY(to.write_entry(node));
    if (departure) {
        return finish_move(node, *departure);
    }
    store_.identities.displace(node);
    TRY(store_.write_back.commit());
    keep_identity(node);
    return {};
}

// Leaves the node with the mark that its new entry is to have.
Result<Fat::Departure> Fat::start_move(Node& node) {
    const Departure departure{node.home(), node.slots, node.entry.accessed_date};
    node.entry.accessed_date = leaving_mark(++renames_);
    TRY(write_entry(node));
    TRY(store_.write_back.commit());
    node.entry.accessed_date = arriving_mark(renames_);
    return departure;
}

Result<void> Fat::finish_move(Node& node, const Departure& departure) {
    store_.identities.displace(node);
    node.entry.accessed_date = departure.accessed_date;
    if (node.is_directory() && node.home() != departure.directory) {
        TRY(node.index->set_parent(as_parent(node.home()->node())));
    }
    TRY(store_.write_back.commit());
    keep_identity(node);
    TRY(departure.directory->erase(departure.slots));
    return write_entry(node);
}

} // namespace fat
