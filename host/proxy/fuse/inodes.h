// The nodes that the kernel knows, by the ids that it has for them, and what only this face
// remembers about each.
#pragma once

#include <optional>
#include <set>
#include <unordered_set>

#include "host/proxy/tree/nodes.h"

namespace proxy {

struct Permissions {
    mode_t mode;
    uid_t owner;
    gid_t group;

    bool operator==(const Permissions&) const = default;
};

struct InodeNotes : Notes {
    // Of a directory whose names have been given to the kernel in other spellings than their own.
    std::string own_spelling;     // the one name that the kernel has for it, unless canonical
    std::set<std::string> inside; // names of files that it may keep, and would ask about twice

    // Of a node on a volume that stores no modes.
    std::optional<Permissions> permissions; // unless they are the usual ones
    pid_t git_thread = -1; // the one that renamed it from "config.lock" to "config"
};

[[nodiscard]] const InodeNotes& notes_on(const Node& node);
[[nodiscard]] InodeNotes& notes_to_change(Node& node);

class Inodes {
public:
    explicit Inodes(const NodePointer& root) : by_id_{{root->id, root}} {}

    // Null if the kernel doesn't know it.
    [[nodiscard]] NodePointer find(std::uint64_t id) const;

    [[nodiscard]] std::vector<std::uint64_t> ids() const;

    void count_lookup(const NodePointer& node);
    void forget(std::uint64_t id, std::uint64_t lookups);

    // A new id for the node, good for one lookup, which the kernel takes for another file's.
    [[nodiscard]] std::uint64_t add_stand_in(const NodePointer& node);
    [[nodiscard]] static bool is_stand_in(std::uint64_t id) { return id >= first_stand_in; }

    // The volume can't store them, so the node is kept even when the kernel forgets it.
    void set_permissions(const NodePointer& node, std::optional<Permissions> permissions);

private:
    static constexpr std::uint64_t first_stand_in = std::uint64_t{1} << 62;

    std::unordered_map<std::uint64_t, NodePointer> by_id_;
    std::unordered_set<NodePointer> with_permissions_;
    std::uint64_t next_stand_in_ = first_stand_in;
};

} // namespace proxy
