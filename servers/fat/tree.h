// The directories that are in memory, and how long their nodes live.
//
// A directory is read whole at first use. It stays while one of its nodes is held, which keeps
// all its ancestors too. The others go, least recently used first, once there are too many.
#pragma once

#include "servers/fat/directory.h"

namespace fat {

// How much of a file's chain is wanted. A directory has no size, so it is always all of it.
enum class Reach : std::uint8_t { size, end };

// Reads a node's chain, and checks that it covers the size.
[[nodiscard]] Result<Chain> chain_of(Store& store, const Node& node, Reach reach);

// Where the directories of the latest path led, since the next path is likely to share them.
struct Trail {
    const Node* base = nullptr; // none after a rename, or when any directory has gone
    Node* directory = nullptr;
    std::string path; // as it was spelled, with its last slash
};

class Tree {
public:
    Tree(Store& store, std::size_t max_slots);

    [[nodiscard]] Node& root() { return root_; }
    [[nodiscard]] Trail& trail() { return trail_; }

    [[nodiscard]] Result<Directory*> directory(Node& node) {
        if (node.index == nullptr) [[unlikely]] {
            TRY(load(node));
        }
        node.index->last_use = ++uses_;
        return node.index;
    }

    // Makes node.chain valid. A file's is given only if no other has its clusters.
    [[nodiscard]] Result<void> read_chain(Node& node) {
        return node.chain.empty() ? load_chain(node) : Result<void>();
    }

    void hold(Node& node);
    void release(Node& node);

    // Takes a detached node whose chain was read. Its clusters are retired once nobody holds it.
    [[nodiscard]] Result<void> discard(std::unique_ptr<Node> node);
    // Retires the clusters of those that are still held.
    void abandon_removed();
    [[nodiscard]] bool holds_removed() const { return !removed_.empty(); }

    // Any node that is not held may be gone afterwards.
    [[nodiscard]] Result<void> trim() {
        return store_.indexed_slots > trim_above_ ? evict() : Result<void>();
    }

private:
    [[nodiscard]] Result<void> load(Node& node);
    [[nodiscard]] Result<void> load_chain(Node& node);
    [[nodiscard]] Result<void> evict();
    void unload(Node& node);
    void retire(Node& node);

    Store& store_;
    const std::size_t max_slots_;
    std::size_t trim_above_;
    Node root_;
    Trail trail_;
    std::map<Cluster, Directory> directories_; // by their first cluster
    std::map<const Node*, std::unique_ptr<Node>> removed_;
    std::uint64_t uses_ = 0;
};

} // namespace fat
