#include "servers/fat/directories/tree.h"

#include "servers/fat/recovery/survey.h"

namespace fat {

Tree::Tree(Store& store)
    : store_(store), root_(make_directory_node(store, store.geometry.root_cluster, "/")) {
    root_->number = volume::Identities::root;
}

std::unique_ptr<Node> make_directory_node(Store& store, Cluster first, std::string_view name) {
    ShortSlot entry{.attributes = attribute_directory};
    store.geometry.set_cluster(entry, first);
    return Node::make(name, entry);
}

Result<Chain> chain_of_directory(Store& store, Cluster first, std::string_view name) {
    return first == Cluster::none
               ? Chain()
               : store.table.follow(first, store.geometry.max_directory_clusters(), name);
}

Result<Chain> chain_of_file(Store& store, const ShortSlot& entry, std::string_view name,
                            Reach reach) {
    const Geometry& geometry = store.geometry;
    const Cluster first = geometry.cluster_of(entry);
    const std::uint32_t needed = geometry.clusters_for(entry.size);
    Chain chain;
    if (first != Cluster::none && (needed != 0 || reach == Reach::end)) {
        const std::uint32_t enough = reach == Reach::size ? needed : max_fat32_clusters;
        chain = TRY(store.table.follow(first, geometry.clusters, name, enough));
    }
    if (chain.clusters() < needed) {
        return report_damage(store.health,
                             "\"" + std::string(name) + "\" is larger than its cluster chain");
    }
    return chain;
}

std::unexpected<Error> lacks_cluster(Store& store, std::string_view directory) {
    return report_damage(store.health,
                         "the directory \"" + std::string(directory) + "\" has no cluster");
}

// Nothing tells whose bytes a shared cluster holds, so no file gets them. A directory is still
// read, for the sake of the sound files in it.
Result<void> Tree::load_chain(Node& node) {
    if (node.is_directory()) {
        const Cluster first = store_.geometry.cluster_of(node.entry);
        if (first == Cluster::none && !node.is_root()) {
            return lacks_cluster(store_, node.name());
        }
        node.chain = TRY(chain_of_directory(store_, first, node.name()));
        return {};
    }
    const Reach reach = store_.health.unrepaired() ? Reach::size : Reach::end;
    Chain chain = TRY(chain_of_file(store_, node.entry, node.name(), reach));
    if (!chain.empty()) {
        ensure_surveyed(store_);
        if (!store_.ownership.vouches_for(chain, store_.geometry.clusters_for(node.entry.size))) {
            return fail(Error::input_output);
        }
    }
    node.chain = std::move(chain);
    return {};
}

Result<void> Tree::load(Node& node) {
    TRY(read_chain(node));
    if (store_.ownership.refused.contains(node.chain.first())) {
        return fail(Error::input_output);
    }
    // Two names for one directory make a cycle, or a tree that can double with each level.
    const auto [place, is_new] = directories_.try_emplace(node.chain.first(), store_, node);
    Directory& directory = place->second;
    if (!is_new) {
        const Directory* above = node.home();
        while (above != nullptr && above != &directory) {
            above = above->node().home();
        }
        return report_damage(
            store_.health,
            "the directory \"" + std::string(node.name()) + "\" " +
                (above != nullptr
                     ? "contains itself"
                     : "is cross-linked with \"" + std::string(directory.node().name()) + "\""));
    }
    if (const Result<void> loaded = directory.load(); !loaded) {
        directories_.erase(place);
        return loaded;
    }
    if (directory.is_doubtful() && !store_.ownership.surveyed) {
        directories_.erase(place);
        survey(store_);
        return load(node);
    }
    node.index = &directory;
    store_.cache.admit(node, volume::Cache::Part::contents);
    return {};
}

void Tree::unload(Node& node) {
    directories_.erase(store_.geometry.cluster_of(node.entry));
    node.index = nullptr;
    note_idle(node);
}

Result<void> Tree::discard(std::unique_ptr<Node> node) {
    const Result<void> disowned = store_.write_back.disown(node->chain);
    if (node->out_of_place) {
        store_.identities.drop_record(*node);
    }
    if (node->is_held()) {
        store_.identities.displace(*node);
        removed_[node.get()] = std::move(node);
    } else {
        dying_ = std::move(node);
    }
    return disowned;
}

void Tree::destroy(Node& node) {
    if (node.index != nullptr) {
        directories_.erase(store_.geometry.cluster_of(node.entry));
    }
    store_.write_back.retire(node.chain);
    store_.identities.forget(node);
    if (dying_.get() == &node) {
        dying_.reset();
    } else {
        removed_.erase(&node);
    }
}

void Tree::abandon_removed() {
    for (const auto& [key, node] : removed_) {
        if (node->presenter != nullptr) {
            node->presenter->take_routes_back(volume::whole_file);
        }
        store_.write_back.retire(node->chain);
    }
}

} // namespace fat
