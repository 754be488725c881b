// Finding names, and the operations that add and remove them.
#include "servers/exfat/exfat.h"

namespace exfat {

Result<volume::Node*> Exfat::find(volume::Node& directory, std::string_view name) {
    Directory& entries = *TRY(tree_.directory(own(directory)));
    Node* node = TRY(entries.find(name));
    if (node == nullptr && entries.extent() == Directory::Extent::cut_short) [[unlikely]] {
        return fail(Error::input_output);
    }
    return node;
}

// The listing of a directory that has lost entries ends with an error, so that no copy of it
// passes for whole.
Result<void> Exfat::list(volume::Node& directory, std::uint64_t position, volume::Lister& lister) {
    Directory& entries = *TRY(tree_.directory(own(directory)));
    const bool any = TRY(entries.list(position, lister));
    return any || entries.extent() == Directory::Extent::whole ? Result<void>()
                                                               : fail(Error::input_output);
}

Result<bool> Exfat::is_empty(volume::Node& directory) {
    return TRY(tree_.directory(own(directory)))->empty();
}

Result<std::vector<std::uint32_t>> Exfat::name_hashes(volume::Node& directory) {
    const Directory& entries = *TRY(tree_.directory(own(directory)));
    if (entries.extent() == Directory::Extent::cut_short) {
        return fail(Error::input_output);
    }
    return entries.hashes();
}

// A bad name is refused when it is stored, too. This only keeps it from marking the volume dirty.
Result<void> Exfat::check_new_name(std::string_view name) const {
    if (!store_.write_back.started()) {
        TRY(count_units(trim_name(name)));
    }
    return {};
}

Result<void> Exfat::add_directory_cluster(Node& node) {
    const Geometry& geometry = store_.geometry;
    const Offset size = node.size() + geometry.cluster_size;
    TRY(lengthen(node, size, size));
    return store_.write_back.write_zeros(
        {geometry.offset_of(node.chain.last()), geometry.cluster_size});
}

Result<void> Exfat::grow(Directory& directory) {
    Node& node = directory.node();
    const Offset size = node.size() + store_.geometry.cluster_size;
    if (size > max_directory_size) {
        return fail(Error::no_space);
    }
    TRY(make_resizable(node));
    // Until it has a size, it reaches as far as its chain does, and would into a cluster of
    // rubbish.
    if (std::exchange(node.lacks_size, false)) [[unlikely]] {
        TRY(write_head(node));
        TRY(store_.write_back.commit());
    }
    TRY(add_directory_cluster(node));
    tree_.note_grown(node);
    directory.slots.map.grow(store_.geometry.cluster_size / slot_size);
    return set_size(node, size, size);
}

Result<std::uint32_t> Exfat::find_room(Directory& directory, std::uint32_t count) {
    for (bool last_resort = false;;) {
        if (const auto first = TRY(directory.slots.find_room(count, last_resort))) {
            return *first;
        }
        const Result<void> grown = last_resort ? fail(Error::no_space) : grow(directory);
        if (!grown && (std::exchange(last_resort, true) || grown.error() != Error::no_space)) {
            return fail(grown.error());
        }
    }
}

Result<volume::Node*> Exfat::create(const Place& place, const fs::Attributes& attributes,
                                    std::string_view /*target*/) {
    const std::string_view name = trim_name(place.name);
    Set set = TRY(set_named(name, store_.up_case));
    Directory& directory = *own(*place.directory).index;
    const bool is_directory = attributes.kind == protocol::kind_directory;
    auto node =
        std::make_unique<Node>(std::string(name), new_head(is_directory, attributes.created));
    node->stored.count = set.size();
    node->stored.first = TRY(find_room(directory, set.size()));
    node->set_parent(place.directory);
    if (is_directory) {
        TRY(add_directory_cluster(*node));
        node->note_size(store_.geometry.cluster_size, store_.geometry.cluster_size);
    }
    complete(set, node->head);
    TRY(directory.slots.write_set(node->stored.first, set));
    store_.write_back.note_claims(node->chain.clusters());
    store_.identities.assign(*node, directory.place_of(*node), node->generation());
    return &directory.attach(std::move(node));
}

// The slots must be out of use in what is staged.
Result<void> Exfat::retire_benign(const Allocation& allocation) {
    Chain chain = TRY(store_.health.vital(store_.chain_of(allocation, "a vendor's entry")));
    store_.write_back.note_claims(-std::int64_t{chain.clusters()});
    store_.write_back.retire(chain);
    return {};
}

Result<void> Exfat::retire_extras(SetView set) {
    Result<void> result;
    for_each_benign_allocation(
        set, [&](const Allocation& each) { result = result ? retire_benign(each) : result; });
    return result;
}

// The node's set is gone from what is staged.
Result<void> Exfat::discard(Node& node) {
    Time& birth = store_.keepsake.last_birth;
    if (times_.created(node.head.file) / hundredth == birth / hundredth) {
        birth += hundredth;
    }
    tree_.discard(node.home()->detach(node));
    if (node.index != nullptr) {
        for (const Allocation& each : node.index->belongings()) {
            TRY(retire_benign(each));
        }
    }
    return {};
}

Result<void> Exfat::remove(const Place& place) {
    Node& node = own(*place.node);
    Slots& slots = node.home()->slots;
    Set set;
    if (node.stored.count != node.head.own_slots()) {
        TRY(slots.read_set(node.stored, set));
    }
    TRY(slots.erase(node.stored));
    TRY(retire_extras(set));
    return discard(node);
}

} // namespace exfat
