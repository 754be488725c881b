// The tree that extracting an archive would make, in memory, without the files' bytes.
//
// Members are added by single names from the root, and no link is ever followed. So no name in an
// archive can reach anything but a node of this tree.
#pragma once

#include <deque>

#include "libfs/volume/node.h"
#include "reader.h"

namespace tar {

struct Node : volume::Node, Contents {
    using volume::Node::Node;
    using Names = std::map<std::string, Node*, std::less<>>;

    std::uint32_t links = 0;

    // Of a directory.
    Names names;
    std::vector<Names::const_iterator> listing; // in the archive's order
    bool lacks_member = false;

    [[nodiscard]] Node* find(std::string_view name) const {
        const auto found = names.find(name);
        return found != names.end() ? found->second : nullptr;
    }
};

class Tree {
public:
    Tree();

    [[nodiscard]] Node& root() { return nodes_.front(); }
    // About how many bytes of memory it takes.
    [[nodiscard]] std::size_t weight() const { return weight_; }

    // The error says why the member is left out. The nearest directory then `lacks_member`.
    Parsed<void> add(Member& member);

private:
    using Path = std::span<const std::string_view>;

    // The last node that exists on a path, its directory, and the names behind it.
    struct Reached {
        Node* directory;
        Node* node;
        Path rest;
    };

    Reached follow(Path path);
    Parsed<void> put(Member& member, Path path, Reached reached);
    Node& make(Contents contents);
    Node& imply(Node& from, Path rest, std::int64_t time);
    void name(Node& directory, std::string_view name, Node& node);

    std::deque<Node> nodes_;
    std::size_t weight_ = 0;
};

} // namespace tar
