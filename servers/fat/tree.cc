#include "servers/fat/tree.h"

#include "servers/fat/survey.h"

namespace fat {
namespace {

// A closed file's chain is worth keeping if it is this small.
constexpr std::size_t max_idle_runs = 4;

} // namespace

Tree::Tree(Store& store, std::size_t max_slots)
    : store_(store), max_slots_(max_slots), trim_above_(max_slots) {
    root_.name = "/";
    root_.entry.attributes = attribute_directory;
    root_.identity = Identities::root;
    store.geometry.set_cluster(root_.entry, store.geometry.root_cluster);
}

Result<Chain> chain_of(Store& store, const Node& node, Reach reach) {
    const Geometry& geometry = store.geometry;
    const Cluster first = geometry.cluster_of(node.entry);
    if (node.is_directory()) {
        if (first != Cluster::none) {
            return store.table.follow(first, geometry.max_directory_clusters(), node.name);
        }
        if (!node.is_root()) {
            return store.health.damage("the directory \"" + node.name + "\" has no cluster");
        }
        return {};
    }
    const std::uint32_t needed = geometry.clusters_for(node.entry.size);
    Chain chain;
    if (first != Cluster::none && (needed != 0 || reach == Reach::end)) {
        const std::uint32_t enough = reach == Reach::size ? needed : max_fat32_clusters;
        chain = TRY(store.table.follow(first, geometry.clusters, node.name, enough));
    }
    if (chain.clusters() < needed) {
        return store.health.damage("\"" + node.name + "\" is larger than its cluster chain");
    }
    return chain;
}

// Nothing tells whose bytes a shared cluster holds, so no file gets them. A directory is still
// read, for the sake of the sound files in it.
Result<void> Tree::load_chain(Node& node) {
    const Reach reach = store_.health.unrepaired() ? Reach::size : Reach::end;
    Chain chain = TRY(chain_of(store_, node, reach));
    if (!node.is_directory() && !chain.empty()) {
        ensure_surveyed(store_);
        if (!store_.ownership.vouches_for(chain, store_.geometry.clusters_for(node.entry.size))) {
            return fail(Error::input_output);
        }
    }
    node.chain = std::move(chain);
    return {};
}

Result<void> Tree::load(Node& node) {
    if (!node.is_directory()) {
        return fail(Error::not_directory);
    }
    TRY(read_chain(node));
    if (store_.ownership.refused.contains(node.chain.first())) {
        return fail(Error::input_output);
    }
    // Two names for one directory make a cycle, or a tree that can double with each level.
    const auto [place, is_new] = directories_.try_emplace(node.chain.first(), store_, node);
    Directory& directory = place->second;
    if (!is_new) {
        const Directory* above = node.parent;
        while (above != nullptr && above != &directory) {
            above = above->node().parent;
        }
        return store_.health.damage(
            "the directory \"" + node.name + "\" " +
            (above != nullptr ? "contains itself"
                              : "is cross-linked with \"" + directory.node().name + "\""));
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
    hold(node);
    return {};
}

void Tree::unload(Node& node) {
    trail_.base = nullptr;
    directories_.erase(store_.geometry.cluster_of(node.entry));
    node.index = nullptr;
    release(node);
}

void Tree::hold(Node& node) {
    if (node.holds++ == 0 && node.parent != nullptr) {
        ++node.parent->held_nodes;
    }
}

void Tree::release(Node& node) {
    --node.holds;
    if (node.removed) {
        if (node.holds == (node.index != nullptr ? 1 : 0)) {
            retire(node);
            removed_.erase(&node);
        }
    } else if (node.holds == 0 && node.parent != nullptr) {
        --node.parent->held_nodes;
        if (node.chain.runs() > max_idle_runs) {
            node.chain = {};
        }
    }
}

void Tree::retire(Node& node) {
    if (node.index != nullptr) {
        directories_.erase(store_.geometry.cluster_of(node.entry));
    }
    store_.write_back.retire(node.chain);
    store_.identities.forget(node);
}

Result<void> Tree::discard(std::unique_ptr<Node> node) {
    const Result<void> disowned = store_.write_back.disown(node->chain);
    if (node->out_of_place) {
        store_.identities.drop_record(*node);
    }
    if (node->is_directory()) {
        trail_.base = nullptr;
    }
    if (node->holds == (node->index != nullptr ? 1 : 0)) {
        retire(*node);
        return disowned;
    }
    node->removed = true;
    store_.identities.displace(*node);
    removed_[node.get()] = std::move(node);
    return disowned;
}

void Tree::abandon_removed() {
    for (const auto& [key, node] : removed_) {
        if (node->giver != nullptr) {
            node->giver->take_routes_back();
        }
        store_.write_back.retire(node->chain);
    }
}

Result<void> Tree::evict() {
    // What is dropped must be readable from the device. If that has failed, nothing is dropped.
    if (store_.health.failed()) {
        return {};
    }
    TRY(store_.write_back.commit());
    std::vector<Directory*> idle;
    for (auto& [first, directory] : directories_) {
        if (directory.held_nodes == 0 && !directory.node().removed) {
            idle.push_back(&directory);
        }
    }
    std::ranges::sort(idle, {}, &Directory::last_use);
    // The one that was used last is likely to be needed next, however large it is.
    for (Directory* directory : idle) {
        if (store_.indexed_slots > max_slots_ * 3 / 4 && directory->last_use != uses_) {
            unload(directory->node());
        }
    }
    trim_above_ = std::max(max_slots_, store_.indexed_slots + max_slots_ / 4);
    return {};
}

} // namespace fat
