// The operations on names. In each, only the first change can fail for want of room.
#include "libfs/common/name_hash.h"
#include "servers/ext/ext.h"

namespace ext {

// A directory has one name, so no walk can loop.
Result<Node*> Ext::child(Node& directory, Number number) {
    if (number < EXT2_FIRST_INO(&store_->super)) {
        return store_->damage("directory", directory.id(), "names a reserved inode");
    }
    Node* node = store_->inodes.cached(number);
    if (node == nullptr) {
        node = TRY(store_->inodes.load(number));
        store_->cache.admit(*node);
        node->set_parent(node->is_directory() ? &directory : nullptr);
    }
    if (node->inode.i_links_count == 0) {
        return store_->damage("directory", directory.id(), "names a deleted inode");
    }
    if (node->is_directory() && node->parent() != &directory) {
        return store_->damage("directory", number, "has two names");
    }
    store_->cache.note_use(*node);
    return node;
}

Result<volume::Node*> Ext::find(volume::Node& directory, std::string_view name) {
    const Number number = TRY(directories_.find(own(directory), name));
    return number != 0 ? TRY(child(own(directory), number)) : nullptr;
}

Result<void> Ext::list(volume::Node& directory, std::uint64_t position, volume::Lister& lister) {
    return directories_.list(own(directory), position,
                             [&](const Naming& naming, std::uint64_t next) {
                                 const Result<Node*> node = child(own(directory), naming.number);
                                 own(directory).has_lost_entries |= !node;
                                 return !node || lister.add(naming.name, **node, next);
                             });
}

Result<bool> Ext::is_empty(volume::Node& directory) {
    bool is_empty = true;
    TRY(directories_.scan(own(directory), 0,
                          [&](const Naming&, Offset) { return is_empty = false; }));
    return is_empty;
}

Result<std::vector<std::uint32_t>> Ext::name_hashes(volume::Node& directory) {
    std::vector<std::uint32_t> hashes;
    TRY(directories_.scan(own(directory), 0, [&](const Naming& naming, Offset /*next*/) {
        hashes.push_back(fs::hash_name(naming.name));
        return true;
    }));
    return hashes;
}

Result<std::string> Ext::read_link(volume::Node& link) {
    TRY(load(link));
    Node& node = own(link);
    std::string target;
    if (node.is_inline()) {
        target = TRY(store_->extended.inline_bytes(node));
    } else if (!node.has_map()) {
        target.assign(reinterpret_cast<const char*>(node.inode.i_block), sizeof node.inode.i_block);
    } else if (const Run run = TRY(store_->map.find(node, 0)); run.is_stored()) {
        target.assign(TRY(store_->blocks.get(run.at))->as<char>(), store_->block_size);
    }
    target.resize(node.size());
    if (target.empty() || target.contains('\0')) {
        return store_->damage("symbolic link", node.id(), "is corrupt");
    }
    return target;
}

// Gives a new node its contents.
Result<void> Ext::furnish(Node& node, const Node& parent, std::string_view target) {
    store_->inodes.set_size(node, target.size());
    if (!node.has_map()) {
        target.copy(reinterpret_cast<char*>(node.inode.i_block), target.size());
        return {};
    }
    store_->map.start(node);
    if (node.is_link()) {
        target.copy(TRY(store_->map.add_block(node, 0, Role::unchecked))->as<char>(),
                    target.size());
    }
    return node.is_directory() ? directories_.start(node, parent) : Result<void>();
}

Result<volume::Node*> Ext::create(const Place& place, const fs::Attributes& attributes,
                                  std::string_view target) {
    Node& directory = own(*place.directory);
    TRY(check_flags(directory, EXT2_IMMUTABLE_FL));
    Node& node = *TRY(store_->inodes.make(directory, attributes));
    Result<void> made = furnish(node, directory, target);
    made = made ? directories_.add(directory, place.name, node) : made;
    if (!made) {
        node.inode.i_links_count = 0;
        store_->orphans.add(node);
        destroy(node);
        return fail(made.error());
    }
    store_->cache.admit(node);
    return &node;
}

Result<void> Ext::link(const Place& place, volume::Node& node) {
    TRY(check_flags(*place.directory, EXT2_IMMUTABLE_FL));
    TRY(check_flags(node));
    return directories_.add(own(*place.directory), place.name, own(node));
}

// Whether a node may lose its name, and get one in `destination` if that isn't null.
Result<void> Ext::check_leaving(const Place& place, const volume::Node* destination) {
    TRY(check_flags(*place.directory));
    TRY(check_flags(*place.node));
    if (destination != nullptr && destination != place.directory && place.node->is_directory() &&
        TRY(directories_.find(own(*place.node), "..")) != place.directory->number) {
        return store_->damage("directory", place.node->number, "names the wrong parent");
    }
    return {};
}

Result<void> Ext::note_moved(const Place& from, volume::Node& destination) {
    if (!from.node->is_directory() || from.directory == &destination) {
        return {};
    }
    return store_->health.vital(directories_.point(own(*from.node), "..", &own(destination)));
}

Result<void> Ext::remove(const Place& place) {
    TRY(check_leaving(place, nullptr));
    return directories_.point(own(*place.directory), place.name, nullptr);
}

Result<void> Ext::rename(const Place& from, const Place& to) {
    TRY(check_leaving(from, to.directory));
    if (to.node != nullptr) {
        TRY(check_leaving(to, nullptr));
        TRY(directories_.point(own(*to.directory), to.name, &own(*from.node)));
    } else {
        TRY(check_flags(*to.directory, EXT2_IMMUTABLE_FL));
        TRY(directories_.add(own(*to.directory), to.name, own(*from.node)));
    }
    TRY(store_->health.vital(directories_.point(own(*from.directory), from.name, nullptr)));
    return note_moved(from, *to.directory);
}

Result<void> Ext::exchange(const Place& one, const Place& other) {
    TRY(check_leaving(one, other.directory));
    TRY(check_leaving(other, one.directory));
    TRY(directories_.point(own(*one.directory), one.name, &own(*other.node)));
    TRY(store_->health.vital(
        directories_.point(own(*other.directory), other.name, &own(*one.node))));
    TRY(note_moved(one, *other.directory));
    return note_moved(other, *one.directory);
}

} // namespace ext
