// The directories that are in memory, which own the nodes of their entries.
//
// A directory is read whole at first use. Its index stays until the volume's cache evicts it.
#pragma once

#include <map>

#include "servers/fat/directories/directory.h"

namespace fat {

// How much of a file's chain is wanted.
enum class Reach : std::uint8_t { size, end };

// Checks that the chain covers the size.
[[nodiscard]] Result<Chain> chain_of_file(Store& store, const ShortSlot& entry,
                                          std::string_view name, Reach reach);
// `first` is none only for a fixed root. For any other directory that is damage: lacks_cluster.
[[nodiscard]] Result<Chain> chain_of_directory(Store& store, Cluster first, std::string_view name);
[[nodiscard]] std::unexpected<Error> lacks_cluster(Store& store, std::string_view directory);

// One that stands for no entry.
[[nodiscard]] std::unique_ptr<Node> make_directory_node(Store& store, Cluster first,
                                                        std::string_view name);

class Tree {
public:
    explicit Tree(Store& store);

    [[nodiscard]] Node& root() { return *root_; }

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
    std::unique_ptr<Node> root_;
    std::map<Cluster, Directory> directories_; // by their first cluster
    std::map<const Node*, std::unique_ptr<Node>> removed_;
    std::unique_ptr<Node> dying_; // removed and not held, so the same operation destroys it
};

} // namespace fat
