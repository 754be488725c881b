// Opening and closing versions, and the directory that holds them all.
#include "libfs/volume/volume.h"
#include "servers/store/tree/tree.h"

namespace store {

Result<void> Tree::show(std::string_view name) {
    if (name != "*") {
        root_ = TRY(open_version(name))->root;
        return {};
    }
    root_ = &lobby_.emplace(
        Inode{.object = lobby_object, .kind = protocol::kind_directory, .mode = 0755, .links = 1});
    return {};
}

Version* Tree::files_of(std::string_view name) {
    Version* const version = is_hidden(name) ? nullptr : store_->lineage().find(name);
    Version* const origin = store_->lineage().find(serving(name, role::origin));
    return version != nullptr && origin != nullptr && !are_resets_done_ ? origin : version;
}

Result<OpenVersion*> Tree::open_version(std::string_view name) {
    if (const auto found = versions_.find(name); found != versions_.end()) {
        return found->second.get();
    }
    const Version* const files = files_of(name);
    if (files == nullptr) {
        return fail(Error::not_found);
    }
    auto home = std::make_unique<OpenVersion>(*store_, name, *store_->lineage().find(name), *files);
    for (int index = 0; const auto each = mount_.keys.text("frozen." + std::to_string(index++));) {
        home->is_frozen |= each == name;
    }
    home->root = TRY(lone_node(*home, root_directory));
    if (!home->is_frozen) {
        with_orphans_.push_back(home.get());
    }
    const std::string_view key = home->name;
    return versions_.emplace(key, std::move(home)).first->second.get();
}

bool Tree::is_in_use(std::string_view name) {
    const auto found = versions_.find(name);
    return found != versions_.end() &&
           (found->second->root == root_ ||
            std::ranges::any_of(nodes_.all_of(*found->second), &Node::is_open));
}

Result<void> Tree::close_version(volume::Volume& volume, std::string_view name) {
    const auto found = versions_.find(name);
    if (found == versions_.end()) {
        return {};
    }
    TRY(store_->health().vital(write_back()));
    const std::vector<Node*> nodes = nodes_.all_of(*found->second);
    for (Node* node : nodes) {
        mount_.cache.dismiss(*node);
    }
    for (Node* node : nodes) {
        evict(*node);
    }
    volume.forget_paths();
    sought_ = {};
    std::erase(with_orphans_, found->second.get());
    versions_.erase(found);
    return {};
}

void Tree::note_new_versions() {
    if (lobby_) {
        lobby_->inode.modified = lobby_->inode.changed = mount_.environment.now();
        if (lobby_->presenter != nullptr) {
            lobby_->presenter->attributes_changed();
        }
    }
}

Result<volume::Node*> Tree::find_version(std::string_view name) {
    return files_of(name) != nullptr ? TRY(open_version(name))->root : nullptr;
}

// A position is a version's number, which stays. One whose top is damaged must not hide the rest.
Result<void> Tree::list_versions(std::uint64_t position, volume::Lister& lister) {
    std::map<std::uint64_t, std::string_view> names;
    for (const auto& [name, version] : store_->lineage().versions()) {
        if (!is_hidden(name) && version.number >= position) {
            names.emplace(version.number, name);
        }
    }
    for (const auto& [number, name] : names) {
        Node stand_in(Inode{.object = number << object_bits | root_directory,
                            .kind = protocol::kind_directory,
                            .links = 1});
        const Result<OpenVersion*> home = open_version(name);
        if (!lister.add(name, home ? *(*home)->root : stand_in, number + 1)) {
            break;
        }
    }
    return {};
}

} // namespace store
