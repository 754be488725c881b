#include "libfs/client/recovery/provenance.h"

#include <protocol/calls.h>
#include <protocol/capability.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "libfs/client/recovery/anchor.h"
#include "libfs/common/path.h"

namespace fs {
namespace {

// Never destroyed, since exit handlers may still use files.
std::vector<Connection*>& connections() {
    static auto& all = *new std::vector<Connection*>;
    return all;
}

void close_capability(const FileId& id) {
    if (id.server != 0) {
        static_cast<void>(protocol::Capability::Client{server_of(id)}.close(id.local_id));
    }
}

// Whether `whole` is join_paths(directory, path).
bool is_joined(std::string_view whole, std::string_view directory, std::string_view path) {
    return whole.size() == directory.size() + (directory.empty() ? 0 : 1) + path.size() &&
           whole.ends_with(path) && is_within(whole, directory);
}

// Only the volume knows whether letter case matters, and it is asked only where that decides. A
// spelling that is missed here is found out by the file's identity.
bool is_within_any_case(std::string_view path, std::string_view directory, const FileId& volume) {
    const auto fold = [](char each) {
        return each >= 'A' && each <= 'Z' ? each - 'A' + 'a' : each;
    };
    const std::string_view start = path.substr(0, directory.size());
    const auto may_be_equal = [&](std::size_t at, TextWord word) {
        return ((word ^ front_word(&directory[at], directory.size())) & ~each_byte('a' ^ 'A')) == 0;
    };
    if (start.size() != directory.size() || (!start.empty() && !all_words(start, may_be_equal)) ||
        !std::ranges::equal(start, directory, {}, fold, fold) || !is_within(path, start)) {
        return false;
    }
    const protocol::Calls::Client server{server_of(volume)};
    return start == directory ||
           (server.features(volume.local_id).value_or(0) & protocol::volume_ignores_case) != 0;
}

} // namespace

constinit Provenance Provenance::none;

void Provenance::set_path(std::string_view directory, std::string_view path) {
    constexpr std::size_t least_capacity = 64;
    const std::size_t start = directory.size() + (directory.empty() || path.empty() ? 0 : 1);
    if (start + path.size() >= protocol::max_path) {
        state.orphan = true; // its path stays, so that what is opened through it finds that out
        return set_path(directory, {});
    }
    length_ = start + path.size();
    if (length_ > capacity_) {
        delete[] path_;
        capacity_ = std::bit_ceil(std::max(length_, least_capacity));
        path_ = new char[capacity_];
    }
    directory.copy(path_, directory.size());
    if (start != directory.size()) {
        path_[directory.size()] = '/';
    }
    path.copy(path_ + start, path.size());
}

void Provenance::note_made() {
    state.changed = includes(rights, protocol::right_write);
    connection->changed_ |= !state.changed;
}

bool Provenance::take_loss() {
    if (!std::exchange(state.lost, false)) {
        return false;
    }
    state.changed &= state.mapped; // whose pages may be writable again by now
    state.pins = 0;
    state.locked = false;
    losses = connection->location().losses;
    return true;
}

Provenance& Connection::make(std::size_t on, task::Principal principal,
                             const task::Connection& made) {
    Provenance& root = Provenance::take(*new Connection(on, principal, made));
    connections().push_back(root.connection);
    root.length_ = 0;
    root.rights = root.identity = 0;
    root.connection->root_ = &root;
    return root;
}

void Connection::end() {
    close_capability(capability_);
    std::erase(connections(), this);
    delete this;
}

void Connection::update(const task::Location& location) {
    if (location.losses != location_.losses) {
        lost_ |= std::exchange(changed_, false);
        for (const Provenance* each = first_; each != nullptr; each = each->next_) {
            lost_ |= each->state.changed && each->losses == location_.losses;
        }
    }
    location_ = location;
}

Result<void> Connection::locate() {
    update(TRY(task::locate(on_)));
    return {};
}

Result<FileId> Connection::capability() {
    if (capability_.server == 0) {
        const task::Connection made = TRY(task::connect(on_, principal_));
        capability_ = made.id;
        update(made.location);
    }
    return capability_;
}

void Connection::found_dead(const FileId& capability) {
    if (capability == capability_) {
        capability_ = {};
    }
}

void Connection::release_root(const FileId& base) {
    root_ = nullptr;
    found_dead(base);
}

// A directory that could be removed had nothing in it.
void Connection::removed(const Provenance& directory, std::string_view path) {
    if (directory.connection == nullptr) {
        return;
    }
    directory.connection->changed_ = true;
    for (Provenance* each = directory.connection->first_; each != nullptr; each = each->next_) {
        each->state.orphan |= is_joined(each->path(), directory.path(), path);
    }
}

void Connection::renamed(const Anchor& directory, std::string_view path,
                         const Anchor& new_directory, std::string_view new_path) {
    move(directory, path, new_directory, new_path, false);
}

void Connection::swapped(const Anchor& directory, std::string_view path,
                         const Anchor& new_directory, std::string_view new_path) {
    move(directory, path, new_directory, new_path, true);
}

// A layer has many connections by one `on`, which all have the same names.
void Connection::move(const Anchor& directory, std::string_view path, const Anchor& new_directory,
                      std::string_view new_path, bool swaps) {
    Connection* const from = directory.connection();
    Connection* const to = new_directory.connection();
    const bool same_names = from != nullptr && to != nullptr && from->on_ == to->on_;
    const std::string old_whole = join_paths(directory.provenance().path(), path);
    const std::string new_whole = join_paths(new_directory.provenance().path(), new_path);
    if (!same_names || (!swaps && !is_within_any_case(old_whole, new_whole, directory.id()))) {
        removed(new_directory.provenance(), new_path);
    }
    if (from == nullptr) {
        return;
    }
    const auto follows = [&](Provenance& each, std::string_view whole, std::string_view moved) {
        const bool is_moved = is_within_any_case(each.path(), whole, directory.id());
        if (is_moved) {
            each.state.orphan |= !same_names;
            each.set_path(moved, std::string(relative_path(each.path(), whole)));
        }
        return is_moved;
    };
    from->changed_ = true;
    for (const Connection* connection : connections()) {
        Provenance* each = connection->on_ == from->on_ ? connection->first_ : nullptr;
        for (; each != nullptr; each = each->next_) {
            if (!follows(*each, old_whole, new_whole) && swaps && same_names) {
                follows(*each, new_whole, old_whole);
            }
        }
    }
}

void Connection::flushed_all() {
    changed_ = false;
    for (Provenance* each = first_; each != nullptr; each = each->next_) {
        // One that has yet to learn of a loss must still do so.
        if (each->losses == location_.losses && !each->state.mapped) {
            each->state.changed = false;
        }
    }
}

bool Connection::take_loss() {
    return std::exchange(lost_, false);
}

} // namespace fs
