// The inodes that are in memory. A node has the latest version of its inode, which reaches the
// table's block, with a new checksum, only before a commit or when the node is dropped.
#pragma once

#include "servers/ext/inodes/node.h"
#include "servers/ext/storage/blocks.h"

namespace ext {

class Store;

class Inodes {
public:
    explicit Inodes(Store& store);

    [[nodiscard]] Node* cached(Number number) { return table_.find(number); }
    // It stays until forget(), and may have no links.
    [[nodiscard]] Result<Node*> load(Number number);
    // A new one near `directory`, with all but its name and its contents.
    [[nodiscard]] Result<Node*> make(const Node& directory, const fs::Attributes& attributes);
    // It must have no change that waits.
    void forget(Node& node);

    // Comes with each change of `node.inode`.
    void change(Node& node) {
        if (node.changed_index == 0) {
            start_change(node);
        }
    }
    void set_size(Node& node, Offset size);
    [[nodiscard]] std::size_t changes() const { return changed_.size(); }
    [[nodiscard]] Result<void> store(Node& node);
    [[nodiscard]] Result<void> store_all();
    void drop_change(Node& node);
    // The library has changed the inode in the table's block.
    [[nodiscard]] Result<void> reload(Node& node);

    // For the library's checksums, which cover an inode's generation.
    [[nodiscard]] Result<void> peek(Number number, ext2_inode& inode);

private:
    struct Place {
        Block block;
        std::size_t offset;
        Block ahead; // the blocks behind it that have inodes in use
    };

    [[nodiscard]] Result<Place> place_of(Number number);
    [[nodiscard]] Result<ext2_inode_large*> find(Number number, bool changes = false);
    [[nodiscard]] std::size_t fixed_size(const ext2_inode_large& inode) const;
    void copy_in(Node& node, const ext2_inode_large& stored) const;
    void start_change(Node& node);

    Store& store_;
    const std::size_t inode_size_;
    std::uint32_t& births_; // it outlives the server, so that no generation is given twice
    const std::uint32_t first_generation_;
    Table<Node> table_;
    std::vector<Node*> changed_;
};

} // namespace ext
