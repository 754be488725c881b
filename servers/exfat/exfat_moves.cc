// Moving a set: for a rename, or to where its head lies in one atom.
//
// If the new set fits in the atom of the old, one write does it all. Otherwise the old set is
// brought up to date and marked, then its twin is made durable, and only then is the old one
// erased.
#include "servers/exfat/exfat.h"

namespace exfat {
namespace {

// Finding room can grow a directory, whose own set may have to move first, and so on upwards.
constexpr std::uint32_t max_nested_relocations = 32;

void append(Set& set, const Set& extras) {
    set.insert(set.end(), extras.begin(), extras.end());
}

} // namespace

Result<void> Exfat::rename(const Place& from, const Place& to) {
    Node& node = own(*from.node);
    return to.node != nullptr ? replace(node, own(*to.node))
                              : move(node, *own(*to.directory).index, trim_name(to.name));
}

// Leaves the node with the mark that its new set is to have.
Result<Exfat::Departure> Exfat::start_move(Node& node) {
    const Departure departure{node.home(), node.stored, node.head.file.accessed};
    moves_ = (moves_ + 1) % MoveMark::turns;
    node.head.file.accessed = MoveMark{moves_, false}.stamp();
    TRY(write_head(node));
    TRY(store_.write_back.commit());
    node.head.file.accessed = MoveMark{moves_, true}.stamp();
    return departure;
}

Result<void> Exfat::finish_move(Node& node, const Departure& departure) {
    store_.identities.displace(node);
    node.head.file.accessed = departure.accessed;
    TRY(store_.write_back.commit());
    keep_identity(node);
    TRY(departure.directory->slots.erase(departure.slots));
    return write_head(node);
}

// Gives the node a name that no other has.
Result<void> Exfat::move(Node& node, Directory& to, std::string_view new_name) {
    Directory& from = *node.home();
    Set set = TRY(set_named(new_name, store_.up_case));
    TRY(from.slots.read_set(node.stored, store_.scratch));
    append(set, extras_of(store_.scratch));
    if (set.size() > max_set_slots) {
        return fail(Error::name_too_long);
    }
    SlotRange slots{node.stored.first, static_cast<std::uint32_t>(set.size())};
    std::optional<Departure> departure;
    if (&from == &to && slots.count <= node.stored.count && node.stored.in_one_atom()) {
        TRY(from.slots.write_over(node.stored));
    } else {
        slots.first = TRY(find_room(to, slots.count));
        departure = TRY(start_move(node));
    }
    complete(set, node.head);
    TRY(to.slots.write_set(slots.first, set));

    std::unique_ptr<Node> owner = from.detach(node);
    node.name = new_name;
    node.stored = slots;
    to.attach(std::move(owner));
    // Even in place, the old name must be gone from the device before it is given out again.
    return departure ? finish_move(node, *departure) : store_.write_back.commit();
}

// The victim's head becomes the node's in one write, so its name is never missing.
Result<void> Exfat::replace(Node& node, Node& victim) {
    Directory& from = *node.home();
    Directory& to = *victim.home();
    Set set;
    TRY(from.slots.read_set(node.stored, set));
    const Set extras = extras_of(set);
    TRY(to.slots.read_set(victim.stored, set));
    set.resize(victim.head.own_slots());
    if (set.size() + extras.size() > max_set_slots) {
        return fail(Error::name_too_long);
    }
    if (victim.head_straddles() || victim.stored.count != set.size() || !extras.empty()) {
        TRY(relocate(victim, set, set.size() + extras.size()));
    }
    append(set, extras);

    std::optional<Departure> departure;
    if (&from == &to && node.stored.in_one_atom() && extras.empty() &&
        node.stored.first / atom_slots == victim.stored.first / atom_slots) {
        TRY(from.slots.write_over(node.stored));
    } else {
        departure = TRY(start_move(node));
    }
    const SlotRange slots{victim.stored.first, static_cast<std::uint32_t>(set.size())};
    complete(set, node.head);
    TRY(to.slots.write_set(slots.first, set));

    std::unique_ptr<Node> owner = from.detach(node);
    node.name = victim.name;
    node.told_apart = victim.told_apart;
    node.stored = slots;
    const Result<void> discarded = discard(victim);
    to.attach(std::move(owner));
    TRY(discarded);
    if (departure) {
        return finish_move(node, *departure);
    }
    store_.identities.displace(node);
    TRY(store_.write_back.commit());
    keep_identity(node);
    return {};
}

// Moves the set to the start of `room` free slots of its directory. `set` is what it has now,
// perhaps without its extras.
Result<void> Exfat::relocate(Node& node, Set set, std::uint32_t room) {
    if (relocating_ == max_nested_relocations) {
        return fail(Error::no_space);
    }
    Slots& slots = node.home()->slots;
    ++relocating_;
    const Result<std::uint32_t> found = find_room(*node.home(), room);
    --relocating_;
    const std::uint32_t first = TRY(found);

    Set old;
    TRY(slots.read_set(node.stored, old));
    node.head.file.secondaries = static_cast<std::uint8_t>(set.size() - 1);
    TRY(write_head(node));
    TRY(retire_extras(SetView(old).subspan(set.size())));
    const Departure departure = TRY(start_move(node));
    complete(set, node.head);
    TRY(slots.write_set(first, set));
    node.stored = {first, static_cast<std::uint32_t>(set.size())};
    TRY(finish_move(node, departure));
    slots.map.take(node.slots);
    return {};
}

// The size lies in a head's second slot, and the checksum in its first. Other systems put those in
// two atoms, of which a power cut could keep only one.
Result<void> Exfat::make_resizable(Node& node) {
    if (!node.head_straddles() || node.home() == nullptr) [[likely]] {
        return {};
    }
    Set set;
    TRY(node.home()->slots.read_set(node.stored, set));
    return relocate(node, std::move(set), node.stored.count);
}

} // namespace exfat
