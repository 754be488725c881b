// The operations that add, remove and move names.
#include <sys/stat.h>

#include "libfs/volume/volume.h"

namespace volume {
namespace {

std::uint32_t default_mode(std::uint32_t kind) {
    if (kind == protocol::kind_symbolic_link) {
        return 0777;
    }
    return kind == protocol::kind_directory ? 0755 : 0644;
}

void give_owner(Attributes& node, const protocol::Creation& made, const Attributes& directory) {
    const bool has_mode =
        (made.given & protocol::field_mode) != 0 && node.kind != protocol::kind_symbolic_link;
    node.mode = has_mode ? made.mode & 07777 : default_mode(node.kind);
    node.owner = (made.given & protocol::field_owner) != 0 ? made.owner : 0;
    node.group = (made.given & protocol::field_group) != 0 ? made.group : 0;
    const bool inherits = (directory.mode & S_ISGID) != 0;
    if (inherits) {
        node.group = directory.group;
    }
    // Linux's mkdir takes no set-ID bit from its caller.
    if (node.kind == protocol::kind_directory) {
        node.mode = (node.mode & ~(S_ISUID | S_ISGID)) | (inherits ? S_ISGID : 0);
    }
}

} // namespace

Result<Place> Volume::walk_to_free(Node& base, std::string_view path) {
    const Place place = TRY(walk(base, path));
    if (place.node != nullptr) {
        return fail(Error::already_exists);
    }
    TRY(check_writable(*place.directory));
    return place;
}

Result<void> Volume::begin_naming(const Place& place) {
    TRY(check_writable(*place.directory));
    TRY(format_->check_new_name(place.name));
    return begin_change(*place.directory);
}

Result<void> Volume::check_room_for_link(const Node& node) const {
    const bool full = (known_ & protocol::field_links) != 0 &&
                      format_->describe(node).links >= format_->traits.max_links;
    return full ? fail(Error::too_many_links) : Result<void>();
}

// A directory's count of 1 means that its subdirectories are not counted.
Result<void> Volume::count_links(Node& node, int change, Time now) {
    if ((known_ & protocol::field_links) == 0) {
        return {};
    }
    Attributes values = format_->describe(node);
    if (node.is_directory() && values.links < (change < 0 ? 3 : 2)) {
        return {};
    }
    values.links += change;
    return update(node, protocol::field_links, values, now);
}

Result<Node*> Volume::create(const Place& place, std::uint32_t kind, const protocol::Creation& made,
                             std::uint32_t device, std::string_view target) {
    Node& directory = *place.directory;
    const bool is_directory = kind == protocol::kind_directory;
    if (is_directory) {
        TRY(check_room_for_link(directory));
    }
    TRY(begin_naming(place));
    const Time now = mount_.environment.now();
    Attributes values{.kind = kind,
                      .size = target.size(),
                      .modified = now,
                      .accessed = now,
                      .created = now,
                      .changed = now,
                      .known = known_,
                      .links = is_directory ? 2U : 1U,
                      .device = device};
    if (has(protocol::volume_has_owners)) {
        give_owner(values, made, format_->describe(directory));
    }
    const Inheritance inheritance = TRY(inherit(directory, made, values));
    Node* node = TRY(format_->create(place, values, target));
    if (is_directory) {
        node->set_parent(&directory);
        TRY(count_links(directory, 1, now));
    }
    TRY(touch(directory, now));
    // Without its ACL, the node's mode could give its group more than was meant.
    if (const Result<void> given = bequeath(*node, inheritance); !given) {
        TRY(remove(directory, place.name, kind));
        return fail(given.error());
    }
    return node;
}

Result<void> Volume::make_directory(Node& base, std::string_view path,
                                    const protocol::Creation& made) {
    TRY(trim());
    TRY(create(TRY(walk_to_free(base, path)), protocol::kind_directory, made));
    return {};
}

Result<void> Volume::make_node(Node& base, std::string_view path, std::uint64_t kind,
                               std::uint64_t device, std::string_view target,
                               const protocol::Creation& made) {
    const bool is_link = kind == protocol::kind_symbolic_link;
    const bool is_device =
        kind == protocol::kind_character_device || kind == protocol::kind_block_device;
    if (!(is_link || is_device || kind == protocol::kind_fifo || kind == protocol::kind_socket) ||
        device > (is_device ? UINT32_MAX : 0) || (!is_link && !target.empty())) {
        return fail(Error::invalid_argument);
    }
    if (is_link && target.empty()) {
        return fail(Error::not_found);
    }
    TRY(trim());
    const Place place = TRY(walk_to_free(base, path));
    if (!has(is_link ? protocol::volume_has_symbolic_links : protocol::volume_has_special_files)) {
        return fail(Error::not_permitted);
    }
    if (target.size() > format_->traits.max_target) {
        return fail(Error::name_too_long);
    }
    TRY(create(place, kind, made, device, target));
    return {};
}

Result<void> Volume::link(Node& base, std::string_view path, Node& new_base,
                          std::string_view new_path) {
    TRY(trim());
    const Place old = TRY(walk(base, path));
    Node* node = old.node;
    if (node == nullptr || node->removed) {
        return fail(Error::not_found);
    }
    const Place place = TRY(walk_to_free(new_base, new_path));
    if (!format_->share_tree(*node, *place.directory)) {
        return fail(Error::cross_device);
    }
    if (!has(protocol::volume_has_hard_links) || node->is_directory()) {
        return fail(Error::not_permitted);
    }
    TRY(check_room_for_link(*node));
    TRY(begin_naming(place));
    note_may_change(old);
    TRY(format_->link(place, *node));
    const Time now = mount_.environment.now();
    TRY(count_links(*node, 1, now));
    return touch(*place.directory, now);
}

Result<void> Volume::check_removable(Node& node, bool as_directory) {
    if (node.is_directory() != as_directory) {
        return fail(as_directory ? Error::not_directory : Error::is_directory);
    }
    if (as_directory && !TRY(format_->is_empty(node))) {
        return fail(Error::not_empty);
    }
    if (as_directory) {
        trail_.base = nullptr;
        mount_.environment.note_leaving(node);
    }
    return node.is_mounted() ? fail(Error::busy) : format_->load(node);
}

// The format has taken the name away. The node may be gone afterwards.
Result<void> Volume::note_unnamed(const Place& place, Time now) {
    Node& node = *place.node;
    const bool is_directory = node.is_directory();
    std::uint32_t links = 0;
    Result<void> counted;
    if ((known_ & protocol::field_links) != 0) {
        Attributes values = format_->describe(node);
        links = values.links = is_directory ? 0 : std::max(values.links, 1U) - 1;
        counted = update(node, protocol::field_links, values, now);
    }
    if (links == 0) {
        bury(node);
    }
    return counted && is_directory ? count_links(*place.directory, -1, now) : counted;
}

Result<void> Volume::remove(Node& base, std::string_view path, std::uint64_t kind) {
    TRY(trim());
    const Place place = TRY(walk(base, path));
    if (place.directory == nullptr) {
        return fail(Error::busy);
    }
    TRY(check_writable(*place.directory));
    if (place.node == nullptr) {
        return fail(Error::not_found);
    }
    TRY(check_removable(*place.node, kind == protocol::kind_directory));
    TRY(begin_change(*place.directory));
    TRY(format_->remove(place));
    const Time now = mount_.environment.now();
    TRY(note_unnamed(place, now));
    return touch(*place.directory, now);
}

Result<void> Volume::rename(Node& base, std::string_view path, Node& new_base,
                            std::string_view new_path, Renaming how) {
    TRY(trim());
    const Place from = TRY(walk(base, path));
    Place to = TRY(walk(new_base, new_path));
    if (from.directory == nullptr || to.directory == nullptr) {
        return fail(Error::busy);
    }
    if (from.directory != to.directory && !format_->share_tree(*from.directory, *to.directory)) {
        return fail(Error::cross_device);
    }
    TRY(check_writable(*from.directory));
    if (from.node == nullptr || (how == Renaming::exchange && to.node == nullptr)) {
        return fail(Error::not_found);
    }
    if (how == Renaming::no_directory && from.node->is_directory()) {
        return fail(Error::not_supported);
    }
    if (how == Renaming::to_new && to.node != nullptr) {
        return fail(Error::already_exists);
    }
    if (from.node->contains(*to.directory)) {
        return fail(Error::invalid_argument);
    }
    if (to.node != nullptr && to.node->contains(*from.directory)) {
        return fail(how == Renaming::exchange ? Error::invalid_argument : Error::not_empty);
    }
    if (to.node == from.node) {
        if (how == Renaming::exchange || !respells(from, to)) {
            return {};
        }
        to.node = nullptr;
    }
    for (const Node* moved : {from.node, how == Renaming::exchange ? to.node : nullptr}) {
        if (moved != nullptr && moved->is_directory()) {
            mount_.environment.note_leaving(*moved);
        }
    }
    trail_.base = nullptr;
    return how == Renaming::exchange ? exchange(from, to) : move(from, to);
}

// Of two names for one node: whether they are one name, which is to be stored in another spelling.
bool Volume::respells(const Place& from, const Place& to) {
    if (!has_spellings() || from.directory != to.directory) {
        return false;
    }
    const std::string stored(format_->stored_name(from));
    return format_->stored_name({to.directory, to.name, nullptr}) != stored &&
           format_->spell(to.name) == format_->spell(stored);
}

Result<void> Volume::move(const Place& from, const Place& to) {
    Node& node = *from.node;
    if (to.node != nullptr) {
        TRY(check_removable(*to.node, node.is_directory()));
    } else if (node.is_directory() && from.directory != to.directory) {
        TRY(check_room_for_link(*to.directory));
    }
    TRY(to.node != nullptr ? begin_change(node) : begin_naming(to));
    end_reserves(&node); // or a power cut could leave only a part of it under the new name
    TRY(format_->rename(from, to));
    const Time now = mount_.environment.now();
    const Result<void> moved = note_moved(from, *to.directory, now);
    if (to.node != nullptr) {
        TRY(note_unnamed(to, now));
    }
    TRY(moved);
    TRY(touch(*from.directory, now));
    return touch(*to.directory, now);
}

Result<void> Volume::exchange(const Place& one, const Place& other) {
    if (!has(protocol::volume_exchanges)) {
        return fail(Error::invalid_argument);
    }
    if (one.directory != other.directory &&
        one.node->is_directory() != other.node->is_directory()) {
        TRY(check_room_for_link(one.node->is_directory() ? *other.directory : *one.directory));
    }
    TRY(begin_change(*one.node));
    TRY(format_->exchange(one, other));
    const Time now = mount_.environment.now();
    const Result<void> moved = note_moved(one, *other.directory, now);
    TRY(note_moved(other, *one.directory, now));
    TRY(moved);
    TRY(touch(*one.directory, now));
    return touch(*other.directory, now);
}

Result<void> Volume::note_moved(const Place& from, Node& directory, Time now) {
    Node& node = *from.node;
    if (node.is_directory() || node.parent() != nullptr) {
        node.set_parent(&directory);
    }
    if (node.is_directory() && from.directory != &directory) {
        TRY(count_links(directory, 1, now));
        TRY(count_links(*from.directory, -1, now));
    }
    return note_changed(node, now);
}

} // namespace volume
