// The directories that are in memory, which own the nodes of their entries.
//
// A directory is read whole at first use, and stays until the volume's cache evicts it.
#pragma once

#include "servers/fat/directories/directory.h"

namespace fat {

// How much of a file's chain is wanted. A directory has no size, so it is always all of it.
enum class Reach : std::uint8_t { size, end };

// Reads a node's chain, and checks that it covers the size.
[[nodiscard]] Result<Chain> chain_of(Store& store, const Node& node, Reach reach);

class Tree {
public:
    explicit Tree(Store& store);

    [[nodiscard]] Node& root() { return root_; }

    [[nodiscard]] Result<Directory*> directory(Node& node) {
        if (node.index == nullptr) [[unlikely]] {
            TRY(load(node));
        }
        store_.cache.note_use(node);
        return node.index;
    }
    void unload(Node& node);

    // Makes node.chain valid. A file's is given only if no other has its clusters.
    [[nodiscard]] Result<void> read_chain(Node& node) {
        return node.chain.empty() ? load_chain(node) : Result<void>();
    }
    // Only a short chain is worth keeping.
    static void note_idle(Node& node) {
        if (node.chain.runs() > 4) {
            node.chain = {};
        }
    }

    // Takes a detached node whose chain was read, and keeps it until destroy() retires that.
    [[nodiscard]] Result<void> discard(std::unique_ptr<Node> node);
    void destroy(Node& node);
    // Retires the clusters of those that are still open.
    void abandon_removed();

private:
    [[nodiscard]] Result<void> load(Node& node);
    [[nodiscard]] Result<void> load_chain(Node& node);

    Store& store_;
    Node root_;
    std::map<Cluster, Directory> directories_; // by their first cluster
    std::map<const Node*, std::unique_ptr<Node>> removed_;
    std::unique_ptr<Node> dying_; // removed and not held, so the same operation destroys it
};

} // namespace fat
