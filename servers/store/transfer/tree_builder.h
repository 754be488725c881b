// Makes the tree of a version from its items, in order.
//
// Whether a node ends at an item depends only on that item, unless the node has grown very large.
// So soon after a change the nodes end where they did before, and the old ones can be used again.
#pragma once

#include "servers/store/transfer/objects.h"

namespace store {

class TreeBuilder {
public:
    // `send` gives the link to an object.
    explicit TreeBuilder(std::function<Hash(std::string_view object)> send)
        : send_(std::move(send)) {}

    // Whether an item of that height may come next, since no node is open beneath it.
    [[nodiscard]] bool takes(std::uint8_t height) const;
    void add(Item item);
    // Gives the top. There must have been an item.
    [[nodiscard]] Hash finish();

private:
    struct Level {
        std::vector<Item> items;
        std::size_t bytes = 0;
    };

    [[nodiscard]] Item close(std::uint8_t height);

    std::function<Hash(std::string_view)> send_;
    std::vector<Level> levels_;
};

} // namespace store
