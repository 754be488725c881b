// Following paths, and opening what they lead to.
#include <algorithm>

#include "libfs/common/path.h"
#include "libfs/volume/in_place.h"
#include "libfs/volume/volume.h"

namespace volume {

[[gnu::flatten]] Result<Place> Volume::walk(Node& base, std::string_view path) {
    Place place{.directory = nullptr, .name = {}, .node = &base};
    const char* const start = path.data();
    if (trail_.base == &base && path.size() > trail_.path.size() &&
        fs::same_bytes({start, trail_.path.size()}, trail_.path)) {
        place.node = trail_.directory;
        path.remove_prefix(trail_.path.size());
    } else if (base.removed && base.is_directory() && !path.empty()) [[unlikely]] {
        return fail(Error::not_found);
    }
    const char* const resumed = path.data();
    while (!path.empty() && place.node != nullptr) {
        if (!place.node->is_directory()) [[unlikely]] {
            return fail(place.node->is_link() ? Error::meets_link : Error::not_directory);
        }
        place.directory = place.node;
        place.name = fs::take_name(path);
        place.node = TRY(format_->find(*place.directory, place.name));
    }
    if (place.directory != nullptr && place.name.data() != resumed) {
        trail_.base = &base;
        trail_.directory = place.directory;
        trail_.path.assign(start, place.name.data() - start);
        trail_.canonical.clear();
    }
    if (place.node == nullptr) {
        TRY(explain_absence(place.name, path.empty()));
    }
    return place;
}

[[gnu::noinline]] Result<Place> Volume::walk_blindly(Node& base, std::string_view path,
                                                     std::uint64_t flags) {
    constexpr std::uint64_t must_be_new = protocol::open_create | protocol::open_exclusive;
    const std::string_view parent = fs::parent_path(path);
    Node* const directory = TRY(walk(base, parent)).node;
    if ((flags & must_be_new) != must_be_new || path.empty() || directory == nullptr ||
        !directory->is_directory() || directory->removed || directory->is_frozen) {
        return walk(base, path);
    }
    const std::string_view name = fs::relative_path(path, parent);
    TRY(format_->check_name(name));
    return Place{directory, name, TRY(format_->find_blindly(*directory, name))};
}

// Only a last name that could be made is simply absent.
Result<void> Volume::explain_absence(std::string_view name, bool is_last) const {
    const Result<void> possible = format_->check_name(name);
    return is_last || possible == fail(Error::name_too_long) ? possible : fail(Error::not_found);
}

[[gnu::flatten]] Result<Attributes> Volume::status(Node& base, std::string_view path) {
    Node* node = TRY(place_of(base, path)).node;
    return in_place([&] { return node != nullptr ? attributes(*node) : Attributes{}; });
}

Result<void> Volume::spell_trail() {
    std::string canonical;
    Place place{.directory = nullptr, .name = {}, .node = trail_.base};
    for (std::string_view path = trail_.path; !path.empty();) {
        place.directory = place.node;
        place.name = fs::take_name(path);
        place.node = TRY(format_->find(*place.directory, place.name));
        if (place.node == nullptr) {
            return fail(Error::not_found);
        }
        (canonical += format_->stored_name(place)) += '/';
    }
    trail_.canonical = std::move(canonical);
    return {};
}

Result<Attributes> Volume::lookup(Node& base, std::string_view path, std::string& canonical) {
    TRY(trim());
    const Place place = TRY(walk(base, path));
    if (place.directory == nullptr || !has_spellings()) {
        canonical = path;
    } else if (place.name.data() == path.data()) {
        canonical = format_->stored_name(place);
    } else {
        if (trail_.canonical.empty()) {
            TRY(spell_trail());
        }
        const std::string_view name = format_->stored_name(place);
        canonical.assign(trail_.canonical.size() + name.size(), '/');
        name.copy(&canonical[trail_.canonical.copy(canonical.data(), canonical.size())],
                  name.size());
    }
    // Aliases can stand for names that are much longer.
    if (canonical.size() >= protocol::max_path) {
        return fail(Error::name_too_long);
    }
    return in_place([&] { return place.node != nullptr ? attributes(*place.node) : Attributes{}; });
}

std::string Volume::spell(std::string_view path) const {
    if (!has_spellings()) {
        return std::string(path);
    }
    std::string key;
    while (!path.empty()) {
        const std::string_view name = fs::take_name(path);
        const std::string spelled = format_->spell(name);
        // A name that no file can have still takes its place in the path.
        key += spelled.empty() ? name : spelled;
        key += path.empty() ? "" : "/";
    }
    return key;
}

Result<Volume::Target> Volume::read_link(Node& base, std::string_view path) {
    TRY(trim());
    Node* node = &base;
    while (!node->is_link()) {
        if (path.empty()) {
            return fail(Error::invalid_argument);
        }
        node = TRY(walk(*node, fs::take_name(path))).node;
        if (node == nullptr) {
            return fail(Error::not_found);
        }
    }
    const std::size_t names_after = path.empty() ? 0 : std::ranges::count(path, '/') + 1;
    std::string text = TRY(format_->read_link(*node));
    if (text.size() >= protocol::max_path) {
        return fail(Error::name_too_long);
    }
    return Target{std::move(text), names_after};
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
    const bool itself = (flags & protocol::open_itself) != 0;
    if (node.is_link() && !itself) {
        return fail(Error::meets_link);
    }
    if ((flags & protocol::open_directory) != 0) {
        return fail(Error::not_directory);
    }
    if (!node.is_file()) {
        const bool wants_bytes = (rights & (protocol::right_read | protocol::right_write)) != 0;
        return wants_bytes && !itself ? fail(Error::nothing_there) : Result<void>();
    }
    if (!writes) {
        return {};
    }
    TRY(check_writable(node));
    if (format_->is_read_only(node)) {
        return fail(Error::access_denied);
    }
    return node.is_mounted() && (flags & protocol::open_mounted) == 0 ? fail(Error::busy)
                                                                      : Result<void>();
}

[[gnu::flatten]] Result<Node*> Volume::open(Node& base, std::string_view path, fs::Rights rights,
                                            std::uint64_t flags, const protocol::Creation& made) {
    TRY(trim());
    const Place place = TRY((flags & protocol::open_blind) == 0 ? walk(base, path)
                                                                : walk_blindly(base, path, flags));
    Node* node = place.node;
    if (node != nullptr) {
        TRY(check_open(*node, rights, flags));
        if (((rights & fs::growth_rights) | (flags & protocol::open_truncate)) != 0 &&
            !node->is_directory()) {
            note_may_change(place);
        }
        if ((flags & protocol::open_truncate) != 0 && node->is_file()) {
            TRY(resize(*node, 0));
        }
    } else if ((flags & (protocol::open_create | protocol::open_probe)) == protocol::open_create) {
        node = TRY(create(place, protocol::kind_file, made));
    } else {
        return fail(Error::not_found);
    }
    Cache::hold(*node);
    format_->note_opened(*node);
    return node;
}

} // namespace volume
