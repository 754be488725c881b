#include "host/proxy/fuse/inodes.h"

#include <algorithm>
#include <ranges>

namespace proxy {

const InodeNotes& notes_on(const Node& node) {
    static const InodeNotes none;
    return node.notes != nullptr ? static_cast<const InodeNotes&>(*node.notes) : none;
}

InodeNotes& notes_to_change(Node& node) {
    if (node.notes == nullptr) {
        node.notes = std::make_unique<InodeNotes>();
    }
    return static_cast<InodeNotes&>(*node.notes);
}

NodePointer Inodes::find(std::uint64_t id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : nullptr;
}

std::vector<std::uint64_t> Inodes::ids() const {
    const auto keys = std::views::keys(by_id_);
    return {keys.begin(), keys.end()};
}

void Inodes::count_lookup(const NodePointer& node) {
    if (node->lookups++ == 0) {
        by_id_[node->id] = node;
    }
}

void Inodes::forget(std::uint64_t id, std::uint64_t lookups) {
    const NodePointer node = find(id);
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

std::uint64_t Inodes::add_stand_in(const NodePointer& node) {
    by_id_[next_stand_in_] = node;
    return next_stand_in_++;
}

void Inodes::set_permissions(const NodePointer& node, std::optional<Permissions> permissions) {
    if (notes_on(*node).permissions != permissions) {
        notes_to_change(*node).permissions = permissions;
    }
    permissions ? void(with_permissions_.insert(node)) : void(with_permissions_.erase(node));
}

} // namespace proxy
