#include "host/proxy/nodes.h"

#include <algorithm>

#include "host/proxy/open_file.h"

namespace proxy {

bool Node::is_within(const Node& other) const {
    const Node* at = this;
    while (at != nullptr && at != &other) {
        at = at->parent.get();
    }
    return at != nullptr;
}

std::shared_ptr<OpenFile> Node::open_file(fs::Rights rights) const {
    const auto found = std::ranges::find_if(
        open_files, [rights](const OpenFile* file) { return fs::includes(file->rights, rights); });
    return found != open_files.end() ? (*found)->shared_from_this() : nullptr;
}

Node* Node::child(const std::string& child_name) const {
    const auto found = children.find(child_name);
    return found != children.end() ? found->second : nullptr;
}

Result<std::string> Node::path(std::string_view last) const {
    std::string text(last);
    for (const Node* at = this; at->id != root_id; at = at->parent.get()) {
        if (at->is_removed()) {
            return fail(ESTALE); // which makes the kernel walk the path anew
        }
        text.insert(0, text.empty() ? at->name : at->name + '/');
        if (text.size() >= protocol::max_path) {
            return fail(ENAMETOOLONG);
        }
    }
    return text;
}

void Node::attach(std::shared_ptr<Node> directory, std::string new_name) {
    detach();
    if (Node* replaced = directory->child(new_name)) {
        replaced->detach();
    }
    parent = std::move(directory);
    name = std::move(new_name);
    parent->children.emplace(name, this);
}

void Node::detach() {
    if (parent != nullptr) {
        parent->children.erase(name);
        parent = nullptr;
    }
}

Nodes::Nodes() {
    by_id_[Node::root_id] = std::make_shared<Node>(Node::root_id, protocol::kind_directory);
}

std::shared_ptr<Node> Nodes::find(std::uint64_t id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : nullptr;
}

std::shared_ptr<Node> Nodes::look_up(const std::shared_ptr<Node>& directory,
                                     const std::string& name, std::uint64_t kind) {
    Node* known = directory->child(name);
    std::shared_ptr<Node> node;
    if (known != nullptr && known->kind == kind) {
        node = known->shared_from_this();
    } else {
        node = std::make_shared<Node>(++last_id_, kind);
        node->attach(directory, name);
    }
    if (node->lookups++ == 0) {
        by_id_[node->id] = node;
    }
    return node;
}

void Nodes::forget(std::uint64_t id, std::uint64_t lookups) {
    const auto node = find(id);
    if (node == nullptr || id == Node::root_id) {
        return;
    }
    if (id == node->id) {
        node->lookups -= std::min(lookups, node->lookups);
    }
    if (id != node->id || node->lookups == 0) {
        by_id_.erase(id);
    }
    if (node->is_removed()) {
        with_permissions_.erase(node);
    }
}

std::uint64_t Nodes::add_stand_in(const std::shared_ptr<Node>& node) {
    by_id_[++last_id_] = node;
    return last_id_;
}

bool Nodes::is_stand_in(std::uint64_t id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() && found->second->id != id;
}

void Nodes::set_permissions(const std::shared_ptr<Node>& node,
                            std::optional<Permissions> permissions) {
    node->permissions = permissions;
    permissions ? void(with_permissions_.insert(node)) : void(with_permissions_.erase(node));
}

} // namespace proxy
