#include "host/proxy/tree/nodes.h"

#include <algorithm>

#include "host/proxy/tree/open_file.h"
#include "libfs/common/path.h"

namespace proxy {
namespace {

// Of one node. Without a bound, a guest could fill the proxy's memory with links to one open file.
constexpr std::size_t most_names = 1024;

} // namespace

// In a loop, since a tree can be deeper than the stack.
Node::~Node() {
    while (!names_.empty()) {
        NodePointer above = drop_name(names_.begin());
        while (above.use_count() == 1 && !above->names_.empty()) {
            above = above->drop_name(above->names_.begin());
        }
    }
}

Node* Node::parent() const {
    return names_.empty() ? nullptr : names_.front().directory.get();
}

const std::string& Node::name() const {
    static const std::string none;
    return names_.empty() ? none : names_.front().text;
}

Result<std::string> Node::path() const {
    std::string text;
    for (const Node* at = this; at->id != root_id; at = at->parent()) {
        if (at->is_removed()) {
            return fail(ESTALE);
        }
        text = fs::join_paths(at->name(), text);
        if (text.size() >= protocol::max_path) {
            return fail(ENAMETOOLONG);
        }
    }
    return text;
}

bool Node::is_within(const Node& other) const {
    const Node* at = this;
    while (at != nullptr && at != &other) {
        at = at->parent();
    }
    return at != nullptr;
}

NodePointer Node::child(const std::string& child_name) const {
    const auto found = children_.find(child_name);
    return found != children_.end() ? found->second->node->shared_from_this() : nullptr;
}

void Node::add_name(NodePointer directory, std::string text) {
    directory->drop_child(text);
    if (names_.size() == most_names) {
        drop_name(std::prev(names_.end()));
    }
    const Name& added = names_.emplace_front(Name{std::move(directory), std::move(text), this});
    added.directory->children_.emplace(added.text, names_.begin());
}

void Node::drop_child(const std::string& child_name) {
    if (const auto found = children_.find(child_name); found != children_.end()) {
        found->second->node->drop_name(found->second);
    }
}

void Node::doubt_children(std::vector<Node*>& children) {
    for (const auto& [text, name] : children_) {
        name->is_in_doubt = true;
        children.push_back(name->node);
    }
}

bool Node::doubts(const std::string& child_name) const {
    return children_.at(child_name)->is_in_doubt;
}

NodePointer Node::drop_name(std::list<Name>::iterator name) {
    NodePointer directory = std::move(name->directory);
    directory->children_.erase(name->text);
    names_.erase(name);
    return directory;
}

std::shared_ptr<OpenFile> Node::open_file(fs::Rights rights) const {
    const auto found = std::ranges::find_if(
        open_files, [rights](const OpenFile* file) { return fs::includes(file->rights, rights); });
    return found != open_files.end() ? (*found)->shared_from_this() : nullptr;
}

NodePointer Nodes::enter(const NodePointer& directory, const std::string& name,
                         const fs::Attributes& attributes) {
    NodePointer node = directory->child(name);
    if (node &&
        (node->has_inode() ? node->is_described_by(attributes) : node->kind == attributes.kind)) {
        if (node->parent() != directory.get() || node->name() != name || directory->doubts(name)) {
            node->add_name(directory, name);
        }
        return node;
    }
    const auto linked = linked_.find(attributes.identity);
    node = linked != linked_.end() ? linked->second.lock() : nullptr;
    if (node == nullptr || !node->is_described_by(attributes)) {
        node = std::make_shared<Node>(++last_id_, attributes.kind);
    }
    node->add_name(directory, name);
    return node;
}

void Nodes::note_links(Node& node) {
    if (linked_.size() > sweep_at_) {
        std::erase_if(linked_, [](const auto& each) { return each.second.expired(); });
        sweep_at_ = 2 * linked_.size() + 64;
    }
    linked_[node.identity] = node.weak_from_this();
}

} // namespace proxy
