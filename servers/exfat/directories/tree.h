// The directories that are in memory, which own the nodes of their entries.
//
// A directory is read whole at first use. Its index stays until the volume's cache evicts it.
#pragma once

#include "servers/exfat/directories/directory.h"
#include "servers/exfat/recovery/survey.h"

namespace exfat {

class Tree {
public:
    explicit Tree(Store& store)
        : store_(store), root_("/", {.file = {.attributes = attribute_directory},
                                     .stream = {.first = store.geometry.root}}) {
        root_.number = volume::Identities::root;
    }

    [[nodiscard]] Node& root() { return root_; }

    [[nodiscard]] Result<Directory*> directory(Node& node) {
        if (node.index == nullptr) [[unlikely]] {
            TRY(load(node));
        }
        store_.cache.note_use(node);
        return node.index;
    }
    void unload(Node& node) {
        forget_index(node);
        note_idle(node);
    }

    // A directory of no size has got its first cluster.
    void note_grown(const Node& node) { starts_.insert(node.chain.first()); }

    // Makes node.chain valid. Nothing tells whose bytes a shared cluster holds, so no file gets
    // them. A directory is still read, for the sake of the sound files in it.
    [[nodiscard]] Result<void> read_chain(Node& node) {
        if (!node.chain.empty()) [[likely]] {
            return {};
        }
        const Allocation allocation = Allocation::of(node.head);
        Chain chain = TRY(store_.chain_of(allocation, node.name));
        if (node.is_directory()) {
            node.lacks_size |= node.size() == 0 && !node.is_root();
            node.head.stream.size = node.head.stream.valid = store_.geometry.bytes_in(chain);
        } else if (!chain.empty()) {
            survey_for_reading(store_);
            if (!store_.ownership.vouches_for(chain)) {
                return fail(Error::input_output);
            }
        }
        node.is_chained = !chain.empty() && allocation.kind != Allocation::Kind::neighbours;
        node.chain = std::move(chain);
        return {};
    }
    // Only a short chain is worth keeping.
    static void note_idle(Node& node) {
        if (node.chain.runs() > 4) {
            node.chain = {};
        }
    }

    // Takes a detached node whose chain was read, and keeps it until destroy() retires that.
    void discard(std::unique_ptr<Node> node) {
        store_.write_back.note_claims(-std::int64_t{store_.geometry.clusters_for(node->size())});
        if (node->out_of_place) {
            store_.identities.drop_record(*node);
        }
        if (node->is_held()) {
            store_.identities.displace(*node);
        }
        const Node* key = node.get();
        removed_[key] = std::move(node);
    }
    void destroy(Node& node) {
        forget_index(node);
        store_.write_back.retire(node.chain);
        store_.identities.forget(node);
        removed_.erase(&node);
    }
    // Retires the clusters of those that are still open.
    void abandon_removed() {
        for (const auto& [key, node] : removed_) {
            if (node->presenter != nullptr) {
                node->presenter->take_routes_back(volume::whole_file);
            }
            forget_index(*node);
            store_.write_back.retire(node->chain);
        }
    }

private:
    [[nodiscard]] Result<void> load(Node& node) {
        TRY(read_chain(node));
        if (node.size() > max_directory_size) {
            return store_.damage(node.name, "is too large for a directory");
        }
        // Two names for one directory make a cycle, or a tree that can double with each level.
        if (!node.chain.empty() && !starts_.insert(node.chain.first()).second) {
            return store_.damage(node.name, "contains itself, or is cross-linked with a directory");
        }
        node.index = &directories_.try_emplace(&node, store_, node).first->second;
        if (const Result<void> loaded = node.index->load(); !loaded) {
            forget_index(node);
            return loaded;
        }
        store_.cache.admit(node, volume::Cache::Part::contents);
        return {};
    }

    void forget_index(Node& node) {
        if (std::exchange(node.index, nullptr) != nullptr) {
            starts_.erase(node.chain.first());
            directories_.erase(&node);
        }
    }

    Store& store_;
    Node root_;
    std::map<const Node*, Directory> directories_;
    std::set<Cluster> starts_; // of those
    std::map<const Node*, std::unique_ptr<Node>> removed_;
};

} // namespace exfat
