// The files and directories that the kernel knows, as a tree of canonical names.
//
// All spellings of a name lead to one node, and so to one inode and one page cache. The tree is the
// proxy's own: whatever the guest says, it has no cycle, and a node never changes its kind.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "host/proxy/system.h"

namespace proxy {

struct OpenFile;

struct Permissions {
    mode_t mode;
    uid_t owner;
    gid_t group;

    bool operator==(const Permissions&) const = default;
};

// Of a directory whose names have been given to the kernel in other spellings than their own.
struct OtherSpellings {
    std::string own; // the one name that the kernel has for it, unless that is canonical
    std::set<std::string> inside; // names of files that it may keep, and would ask about twice
};

struct Node : std::enable_shared_from_this<Node> {
    Node(std::uint64_t id, std::uint64_t kind) : id(id), kind(kind) {}
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node() { detach(); }

    [[nodiscard]] bool is_removed() const { return parent == nullptr && id != root_id; }

    [[nodiscard]] bool is_within(const Node& other) const;

    // One that has those rights, or null.
    [[nodiscard]] std::shared_ptr<OpenFile> open_file(fs::Rights rights) const;

    // Null if there is none with exactly that name.
    [[nodiscard]] Node* child(const std::string& child_name) const;

    // This node's path, or that of a name in it.
    [[nodiscard]] Result<std::string> path(std::string_view last = {}) const;

    // Removes whatever had that name. `directory` must not lie within this node.
    void attach(std::shared_ptr<Node> directory, std::string new_name);
    void detach();

    static constexpr std::uint64_t root_id = 1;

    const std::uint64_t id; // never used again; also the inode number
    const std::uint64_t kind;
    std::shared_ptr<Node> parent;
    std::string name;
    std::unordered_map<std::string_view, Node*> children;
    std::uint64_t lookups = 0; // that the kernel has yet to forget
    std::vector<OpenFile*> open_files;

    // The key to its slot of shared attributes.
    std::uint64_t identity = 0;
    std::uint64_t generation = 0;

    // The latest lookup in this directory, until that changes. The kernel looks every name up
    // before it creates, removes or renames it.
    struct Spelling {
        std::string asked;
        std::string canonical;
    } last_lookup;

    std::unique_ptr<OtherSpellings> spellings;
    std::optional<Permissions> permissions; // unless they are the usual ones
    pid_t git_thread = -1; // the one that renamed it from "config.lock" to "config"

    bool outdated = false; // its times may have changed since the gateway last gave them
    bool replaced = false; // since its last open, a restart may have put another file here
};

class Nodes {
public:
    Nodes();

    // Null if the kernel doesn't know it.
    [[nodiscard]] std::shared_ptr<Node> find(std::uint64_t id) const;

    // The node of that name and kind, new if need be. Counts one lookup.
    [[nodiscard]] std::shared_ptr<Node> look_up(const std::shared_ptr<Node>& directory,
                                                const std::string& name, std::uint64_t kind);
    void forget(std::uint64_t id, std::uint64_t lookups);

    // A new id for the node, good for one lookup, which the kernel takes for another file's.
    [[nodiscard]] std::uint64_t add_stand_in(const std::shared_ptr<Node>& node);
    [[nodiscard]] bool is_stand_in(std::uint64_t id) const;

    // The volume can't store them, so the node is kept even when the kernel forgets it.
    void set_permissions(const std::shared_ptr<Node>& node, std::optional<Permissions> permissions);

private:
    std::unordered_map<std::uint64_t, std::shared_ptr<Node>> by_id_;
    std::unordered_set<std::shared_ptr<Node>> with_permissions_;
    std::uint64_t last_id_ = Node::root_id;
};

} // namespace proxy
