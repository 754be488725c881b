#include "tests/sharing/tree.h"

#include <cerrno>

namespace sharing {
namespace {

constexpr int max_links = 40;

void set_paths(Node& node, const Node& parent, const std::string& name) {
    node.parent = &parent;
    node.path = parent.path + "/" + name;
    for (const auto& [key, entry] : node.entries) {
        if (entry.node->is(S_IFDIR)) {
            set_paths(*entry.node, node, entry.name);
        }
    }
}

} // namespace

std::string_view take_name(std::string_view& path) {
    path.remove_prefix(path.starts_with('/') ? 1 : 0);
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(name.size());
    return name;
}

std::string in_capitals(std::string_view name) {
    std::string capitals(name);
    for (char& letter : capitals) {
        letter = letter >= 'a' && letter <= 'z' ? char(letter - 'a' + 'A') : letter;
    }
    return capitals;
}

std::string alias_of(std::string_view name) {
    if (!name.contains(' ')) {
        return in_capitals(name);
    }
    std::string letters(name);
    std::erase(letters, ' ');
    const std::size_t dot = std::min(letters.find('.'), letters.size());
    return in_capitals(letters.substr(0, 6) + "~1" + letters.substr(dot));
}

bool Node::contains(const Node* directory) const {
    return directory != nullptr && (directory == this || contains(directory->parent));
}

std::string Tree::key(std::string_view name) const {
    return is_fat_ ? in_capitals(name) : std::string(name);
}

const Entry* Tree::find(const Node& directory, std::string_view name) const {
    const std::string wanted = key(name);
    if (is_fat_ && name.contains('~')) {
        for (const auto& [key, entry] : directory.entries) {
            if (alias_of(key) == wanted) {
                return &entry;
            }
        }
    }
    const auto found = directory.entries.find(wanted);
    return found == directory.entries.end() ? nullptr : &found->second;
}

bool Tree::covers(std::string_view pattern, std::string_view path) const {
    while (!pattern.empty()) {
        const std::string wanted = key(take_name(pattern));
        const std::string name = key(take_name(path));
        if (wanted.starts_with('*') ? !name.ends_with(wanted.substr(1)) : name != wanted) {
            return false;
        }
    }
    return true;
}

Rights Tree::rights(std::string_view app, std::string_view path) const {
    for (const Rule& rule : rules_) {
        if (rule.app == app && covers(rule.path, path)) {
            return rule.rights;
        }
    }
    return {};
}

// No rule here allows something beneath what another denies, so no app has to pass through a name.
bool Tree::may_see(std::string_view app, std::string_view path) const {
    const Rights own = rights(app, path);
    return own.read || own.write || rights(app, path.substr(0, path.rfind('/'))).read;
}

bool Tree::may_move(std::string_view app, const Node& node, const std::string& path,
                    const std::string& new_path) const {
    for (const auto& [key, entry] : node.entries) {
        if (!may_move(app, *entry.node, path + "/" + key, new_path + "/" + key)) {
            return false;
        }
    }
    const Rights from = rights(app, path);
    const Rights to = rights(app, new_path);
    return from.write && to.write && (from.read || !to.read);
}

Place Tree::resolve(std::string_view app, NodePointer start, std::string path, bool follows) const {
    Place place{.node = std::move(start)};
    place.path = place.node->path;
    std::string_view rest = path;
    for (int links = 0; !rest.empty();) {
        const std::string_view name = take_name(rest);
        if (!place.node || !place.node->is(S_IFDIR)) {
            place.error = place.node ? ENOTDIR : ENOENT;
            place.path.append("/").append(name).append(rest);
            break;
        }
        const NodePointer directory = place.node;
        const Entry* entry = find(*directory, name);
        place.directory = directory.get();
        place.name = name;
        place.node = entry != nullptr ? entry->node : nullptr;
        place.path.append("/").append(entry != nullptr ? entry->name : name);
        if (place.node && place.node->is(S_IFLNK) && (follows || !rest.empty())) {
            const Rights own = rights(app, place.path);
            if (!(own.read || own.write) || ++links > max_links) {
                return {.error = links > max_links ? ELOOP : EACCES};
            }
            path = place.node->bytes + std::string(rest);
            rest = path;
            place.node = path.starts_with('/') ? root_ : directory;
            place.path = place.node->path;
        }
    }
    place.error = may_see(app, place.path) ? place.error : EACCES;
    return place.error == 0 ? place : Place{.error = place.error};
}

void Tree::add(const Place& place, const NodePointer& node) {
    place.directory->entries[key(place.name)] = {place.name, node};
    place.directory->given_time = 0;
    ++node->links;
    if (node->is(S_IFDIR)) {
        set_paths(*node, *place.directory, place.name);
    }
}

void Tree::remove(const Place& place) {
    place.directory->entries.erase(key(find(*place.directory, place.name)->name));
    place.directory->given_time = 0;
    --place.node->links;
}

void Tree::move(const Place& from, Place to) {
    if (to.node == from.node) {
        if (!is_fat_ || find(*to.directory, to.name)->name == to.name) {
            return;
        }
    } else if (to.node) {
        to.name = find(*to.directory, to.name)->name; // FAT keeps the old spelling
        remove(to);
    }
    remove(from);
    add(to, from.node);
}

} // namespace sharing
