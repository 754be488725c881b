// Looking names up, and making, removing and renaming them. Only the volume knows which spellings
// are one name, so each comes with the canonical one that a lookup gave for it.
#include "host/proxy/tree/tree.h"

namespace proxy {

bool is_valid_name(std::string_view name) {
    constexpr std::size_t longest = 1024; // FUSE's limit
    return !name.empty() && name.size() <= longest && name != "." && name != ".." &&
           name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

namespace {

// Before the request, which may fail and yet have been carried out. And after it, since a request
// that had to wait may have been overtaken by one for a new filter.
void note_filling(const Spelled& name) {
    if (name.directory->absences != nullptr) {
        name.directory->absences->add(name.asked);
    }
}

} // namespace

Place Spelled::place_to_fill() const {
    note_filling(*this);
    return place();
}

Result<std::string> Tree::check_name(std::string name) const {
    if (!is_valid_name(name)) {
        parts_.journal.report("the guest gave an impossible name");
        return fail(EIO);
    }
    return name;
}

Entry Tree::enter(const NodePointer& directory, const std::string& name,
                  const fs::Attributes& attributes) {
    NodePointer node = nodes_.enter(directory, name, attributes);
    learn(*node, attributes).value(); // it was chosen to fit them
    return {std::move(node), name, attributes};
}

void Tree::note_absence(const Place& place) {
    const NodePointer directory = place.node;
    if (predictable && directory->absences == nullptr) {
        directory->absences = std::make_unique<Absences>();
    }
    if (predictable && directory->absences->note_miss(place.name)) {
        handles_.make({Request::of(Ask::Filter{}), place},
                      [directory](const Result<Answer>& answer) {
                          const auto told = answer ? answer->as<Ask::Filter>() : fail(EIO);
                          directory->absences->take(told.value_or(Ask::Filter{}).filter);
                      });
    }
}

Result<Entry> Tree::take_lookup(const Place& place, const Answer& answer) {
    std::string name = TRY(check_name(TRY(answer.as<Ask::Lookup>()).canonical));
    place.node->last_lookup = std::make_unique<Node::Spelling>(Node::Spelling{place.name, name});
    if (answer.attributes.kind == protocol::kind_absent) {
        place.node->drop_child(name);
        note_absence(place);
        return Entry{nullptr, std::move(name), {}};
    }
    return enter(place.node, name, answer.attributes);
}

bool Tree::is_absent(const Place& place) const {
    const Node& directory = *place.node;
    return directory.absences != nullptr && directory.absences->proves(place.name) &&
           directory.child(place.name) == nullptr && !directory.is_removed() &&
           !parts_.gateway.is_closed();
}

void Tree::look_up(const Place& place, Then<Entry> then) {
    const NodePointer known = place.node->child(place.name);
    if (predictable && known && known->is_current() && !place.node->doubts(place.name)) {
        if (const auto attributes = shown(*known)) {
            return then(enter(place.node, place.name, *attributes));
        }
    }
    if (is_absent(place)) {
        place.node->last_lookup =
            std::make_unique<Node::Spelling>(Node::Spelling{place.name, place.name});
        return then(Entry{nullptr, place.name, {}});
    }
    // As in refresh(), the answer makes the node current again.
    if (known != nullptr) {
        known->outdated = false;
        ++known->refreshes;
    }
    handles_.make({Request::of(Ask::Lookup{}), place},
                  [=, this, then = std::move(then)](const Result<Answer>& answer) {
                      const auto entry =
                          answer ? take_lookup(place, *answer) : fail(answer.error());
                      if (known != nullptr) {
                          --known->refreshes;
                          known->outdated = known->outdated || !entry || entry->node != known;
                      }
                      then(entry);
                  });
}

void Tree::spell(const Place& place, Then<Spelled> then) {
    const auto& last = place.node->last_lookup;
    if (place.node->child(place.name) != nullptr) {
        return then(Spelled{place.node, place.name, place.name});
    }
    if (last != nullptr && last->asked == place.name) {
        return then(Spelled{place.node, place.name, last->canonical});
    }
    call({Request::of(Ask::Lookup{}), place}, std::move(then),
         [this, place](const Answer& answer) -> Result<Spelled> {
             std::string name = TRY(take_lookup(place, answer)).name;
             return Spelled{place.node, place.name, std::move(name)};
         });
}

void Tree::note_change(Node& directory) {
    ++changes_;
    directory.last_lookup = nullptr;
    directory.outdated = true;
}

Result<Entry> Tree::take_made(const Spelled& name, std::uint64_t kind, const Answer& answer) {
    note_change(*name.directory);
    note_filling(name);
    if (answer.attributes.kind != kind) {
        return fail(EIO);
    }
    return enter(name.directory, name.canonical, answer.attributes);
}

void Tree::make_directory(const Spelled& name, const protocol::Creation& made, Then<Entry> then) {
    call({Request::of(Ask::MakeDirectory{made}, Effect::last_change), name.place_to_fill()},
         std::move(then), [this, name](const Answer& answer) {
             return take_made(name, protocol::kind_directory, answer);
         });
}

void Tree::make_node(const Spelled& name, const fs::call::MakeNode& node, Then<Entry> then) {
    call({Request::of(node, Effect::last_change), name.place_to_fill()}, std::move(then),
         [this, name, kind = node.kind](const Answer& answer) {
             return take_made(name, kind, answer);
         });
}

void Tree::link(const NodePointer& node, const Spelled& name, Then<Entry> then) {
    if (node->is_directory()) {
        return then(fail(EPERM));
    }
    call({Request::of(fs::call::Link{}, Effect::last_change), {node}, name.place_to_fill()},
         std::move(then), [this, node, name](const Answer& answer) -> Result<Entry> {
             note_change(*name.directory);
             note_filling(name);
             TRY(learn(*node, answer.attributes));
             node->add_name(name.directory, name.canonical);
             return Entry{node, name.canonical, answer.attributes};
         });
}

// Gives the node that had it, if any.
NodePointer Tree::take_name_away(const Spelled& name) {
    note_change(*name.directory);
    NodePointer node = name.node();
    if (node != nullptr) {
        name.directory->drop_child(name.canonical);
        node->outdated = true;
    }
    return node;
}

void Tree::give_name(const NodePointer& node, const NodePointer& directory, std::string name) {
    // A directory gets a second name, or one within itself, only if the guest has lied.
    if (node && (!node->is_directory() || (node->is_removed() && !directory->is_within(*node)))) {
        node->add_name(directory, std::move(name));
    }
}

void Tree::remove(const Spelled& name, std::uint64_t kind, Then<> then) {
    call({.request = Request::of(Ask::Remove{kind}, Effect::last_change),
          .place = name.place(),
          .removed = name.node()},
         std::move(then), [this, name](const Answer& /*answer*/) {
             if (const NodePointer node = take_name_away(name)) {
                 node->links -= std::min(node->links, 1U);
             }
             return Result<>();
         });
}

void Tree::rename(const Spelled& from, const Spelled& to, Then<> then) {
    const NodePointer moved = from.node();
    const NodePointer replaced = to.node() != moved ? to.node() : nullptr;
    const bool is_one_name = from.directory == to.directory && from.canonical == to.canonical;
    if (moved != nullptr && moved == to.node() && !is_one_name) { // two links to one file both stay
        return then({});
    }
    const bool respells = to.asked != to.canonical;
    // The guest reopens a handle by its path, which it follows only through renames by that path.
    if (moved && moved->is_directory() && (respells || from.asked != from.canonical)) {
        handles_.leave_all();
    }
    call({.request = Request::of(Ask::Rename{respells ? 1U : 0U}, Effect::last_change),
          .place = from.place(),
          .new_place = to.place_to_fill(),
          .moved = {moved},
          .removed = replaced},
         std::move(then), [=, this](const Answer& answer) {
             const auto outputs = answer.as<Ask::Rename>();
             const auto name = respells && outputs ? check_name(outputs->canonical) : to.canonical;
             note_filling(to);
             const NodePointer node = take_name_away(from);
             if (const NodePointer lost = take_name_away(to)) {
                 lost->links -= std::min(lost->links, 1U);
             }
             give_name(node, to.directory, name.value_or(to.canonical));
             return Result<>();
         });
}

void Tree::exchange(const Spelled& one, const Spelled& other, Then<> then) {
    call({.request = Request::of(fs::call::Exchange{}, Effect::last_change),
          .place = one.place(),
          .new_place = other.place(),
          .moved = {one.node(), other.node()}},
         std::move(then), [this, one, other](const Answer& /*answer*/) {
             const NodePointer first = take_name_away(one);
             const NodePointer second = take_name_away(other);
             give_name(first, other.directory, other.canonical);
             give_name(second, one.directory, one.canonical);
             return Result<>();
         });
}

void Tree::read_link(const NodePointer& node, Then<std::string> then) {
    call({Request::of(fs::call::ReadLink{}), {node}}, std::move(then),
         [](const Answer& answer) -> Result<std::string> {
             fs::call::ReadLink link = TRY(answer.as<fs::call::ReadLink>());
             if (link.names_after != 0 || link.target.empty()) {
                 return fail(EIO);
             }
             return std::move(link.target);
         });
}

} // namespace proxy
