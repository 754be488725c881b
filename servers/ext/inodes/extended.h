// Extended attributes, and the contents of an inode with inline_data, which go on in one of them.
// libext2fs does the work, on the inode as the table's block has it.
#pragma once

#include "servers/ext/inodes/node.h"

namespace ext {

class Store;

class Extended {
public:
    explicit Extended(Store& store) : store_(store) {}

    // As Linux's getxattr and listxattr give them.
    [[nodiscard]] Result<std::optional<std::string>> get(Node& node, std::string_view name);
    [[nodiscard]] Result<std::string> list(Node& node);
    [[nodiscard]] Result<void> set(Node& node, std::string_view name, std::string_view value);
    [[nodiscard]] Result<void> remove(Node& node, std::string_view name);
    // Lets go of the node's block of attributes, which others may share.
    [[nodiscard]] Result<void> release(Node& node);

    // All that an inline inode holds, whatever its size says.
    [[nodiscard]] Result<std::string> inline_bytes(Node& node);
    // Replaces those of them that are not in i_block.
    [[nodiscard]] Result<void> set_inline_rest(Node& node, ConstBytes rest);
    // Leaves it with an empty map.
    [[nodiscard]] Result<void> end_inline(Node& node);

private:
    // The node's block of attributes, or 0.
    [[nodiscard]] Result<Block> block_of(Node& node);
    template <typename Use>
    [[nodiscard]] Result<void> with_handle(Node& node, Use use);
    template <typename Change>
    [[nodiscard]] Result<void> change(Node& node, Change change);

    Store& store_;
};

} // namespace ext
