// The node operations behind std::map, std::set and std::list. libstdc++.a has them, but compiled
// to store pointers with SSE.
//
// A tree's header node is red; its parent is the root, and its left and right are the first and
// last nodes. The root's parent is the header.
#include <list>
#include <map>
#include <utility>

namespace {

using Node = std::_Rb_tree_node_base;
constexpr auto red = std::_S_red;
constexpr auto black = std::_S_black;

Node*& child(Node* node, bool right) {
    return right ? node->_M_right : node->_M_left;
}

bool is_red(const Node* node) {
    return node != nullptr && node->_M_color == red;
}

bool is_header(const Node* node) {
    return node->_M_color == red && node->_M_parent->_M_parent == node;
}

// Puts `successor`, which may be null, where `node` hangs from its parent.
void replace_subtree(Node& header, Node* node, Node* successor) {
    Node* const parent = node->_M_parent;
    (parent == &header ? header._M_parent : child(parent, parent->_M_right == node)) = successor;
    if (successor != nullptr) {
        successor->_M_parent = parent;
    }
}

void attach(Node* parent, bool right, Node* node) {
    child(parent, right) = node;
    if (node != nullptr) {
        node->_M_parent = parent;
    }
}

// Moves `node` down to the given side.
void rotate_tree(Node& header, Node* node, bool right) {
    Node* const rising = child(node, !right);
    attach(node, !right, child(rising, right));
    replace_subtree(header, node, rising);
    attach(rising, right, node);
}

Node* neighbour(Node* node, bool right) {
    if (Node* below = child(node, right)) {
        return right ? Node::_S_minimum(below) : Node::_S_maximum(below);
    }
    while (!is_header(node->_M_parent) && child(node->_M_parent, right) == node) {
        node = node->_M_parent;
    }
    return node->_M_parent;
}

// The paths through `node`, a child of `parent` that may be null, lack one black node.
void restore_black_height(Node& header, Node* parent, Node* node) {
    while (parent != &header && !is_red(node)) {
        const bool right = parent->_M_left != node;
        if (is_red(child(parent, !right))) {
            std::swap(parent->_M_color, child(parent, !right)->_M_color);
            rotate_tree(header, parent, right);
        }
        Node* sibling = child(parent, !right);
        if (!is_red(sibling->_M_left) && !is_red(sibling->_M_right)) {
            sibling->_M_color = red;
            node = std::exchange(parent, parent->_M_parent);
            continue;
        }
        if (!is_red(child(sibling, !right))) {
            rotate_tree(header, sibling, !right);
            sibling = sibling->_M_parent;
        }
        sibling->_M_color = std::exchange(parent->_M_color, black);
        child(sibling, !right)->_M_color = black;
        rotate_tree(header, parent, right);
        return;
    }
    if (node != nullptr) {
        node->_M_color = black;
    }
}

} // namespace

namespace std {

Node* _Rb_tree_increment(Node* node) noexcept {
    return neighbour(node, true);
}

Node* _Rb_tree_decrement(Node* node) noexcept {
    return is_header(node) ? node->_M_right : neighbour(node, false);
}

const Node* _Rb_tree_increment(const Node* node) noexcept {
    return _Rb_tree_increment(const_cast<Node*>(node));
}

const Node* _Rb_tree_decrement(const Node* node) noexcept {
    return _Rb_tree_decrement(const_cast<Node*>(node));
}

void _Rb_tree_insert_and_rebalance(const bool left, Node* node, Node* parent,
                                   Node& header) noexcept {
    *node = {._M_color = red, ._M_parent = parent, ._M_left = nullptr, ._M_right = nullptr};
    if (parent == &header) {
        header._M_parent = header._M_left = header._M_right = node;
    } else {
        child(parent, !left) = node;
        if (child(&header, !left) == parent) {
            child(&header, !left) = node;
        }
    }
    while (node != header._M_parent && is_red(node->_M_parent)) {
        parent = node->_M_parent;
        Node* const grandparent = parent->_M_parent;
        const bool right = grandparent->_M_right == parent;
        grandparent->_M_color = red;
        if (Node* uncle = child(grandparent, !right); is_red(uncle)) {
            parent->_M_color = uncle->_M_color = black;
            node = grandparent;
            continue;
        }
        if (child(parent, right) != node) {
            rotate_tree(header, parent, right);
            parent = node;
        }
        parent->_M_color = black;
        rotate_tree(header, grandparent, !right);
        break;
    }
    header._M_parent->_M_color = black;
}

Node* _Rb_tree_rebalance_for_erase(Node* const node, Node& header) noexcept {
    for (const bool right : {false, true}) {
        if (child(&header, right) == node) {
            child(&header, right) = neighbour(node, !right);
        }
    }
    // With two children, the next node leaves its own place and takes this one's.
    const bool full = node->_M_left != nullptr && node->_M_right != nullptr;
    Node* const leaving = full ? Node::_S_minimum(node->_M_right) : node;
    Node* const orphan = child(leaving, leaving->_M_left == nullptr);
    Node* const parent = leaving->_M_parent == node ? leaving : leaving->_M_parent;
    const auto lost = leaving->_M_color;
    replace_subtree(header, leaving, orphan);
    if (full) {
        replace_subtree(header, node, leaving);
        attach(leaving, false, node->_M_left);
        attach(leaving, true, node->_M_right);
        leaving->_M_color = node->_M_color;
    }
    if (lost == black) {
        restore_black_height(header, parent, orphan);
    }
    return node;
}

namespace __detail {

void _List_node_base::_M_hook(_List_node_base* const position) noexcept {
    _M_next = position;
    _M_prev = std::exchange(position->_M_prev, this);
    _M_prev->_M_next = this;
}

void _List_node_base::_M_unhook() noexcept {
    _M_prev->_M_next = _M_next;
    _M_next->_M_prev = _M_prev;
}

void _List_node_base::_M_transfer(_List_node_base* const first,
                                  _List_node_base* const end) noexcept {
    if (this == end) {
        return;
    }
    _List_node_base* const last = end->_M_prev;
    end->_M_prev = first->_M_prev;
    end->_M_prev->_M_next = end;
    first->_M_prev = std::exchange(_M_prev, last);
    first->_M_prev->_M_next = first;
    last->_M_next = this;
}

} // namespace __detail
} // namespace std
