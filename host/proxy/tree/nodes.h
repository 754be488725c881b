// The files and directories that are in use, as a tree of canonical names.
//
// All spellings of a name, and all hard links to a file, lead to one node. The tree is the proxy's
// own: whatever the guest says, a directory has one name, none lies within itself, and a node never
// changes its kind. A node lasts while anyone holds it, and holds the directories of its names.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/proxy/tree/absences.h"

namespace proxy {

struct Node;
struct OpenFile;
using NodePointer = std::shared_ptr<Node>;

// What a face of the tree has to remember about a node.
struct Notes {
    virtual ~Notes() = default;
};

struct Node : std::enable_shared_from_this<Node> {
    Node(std::uint64_t id, std::uint64_t kind) : id(id), kind(kind) {}
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node();

    // As far as is known: a file can have links that nobody has looked up.
    [[nodiscard]] bool is_removed() const { return names_.empty() && id != root_id; }
    [[nodiscard]] bool is_directory() const { return kind == protocol::kind_directory; }

    // Of the name that was used last, which is the one that the stack's rules should judge.
    [[nodiscard]] Node* parent() const;
    [[nodiscard]] const std::string& name() const;
    [[nodiscard]] Result<std::string> path() const;

    [[nodiscard]] bool is_within(const Node& other) const;

    // Null if there is none with exactly that name.
    [[nodiscard]] NodePointer child(const std::string& child_name) const;

    // Takes the name from whatever had it. A directory must have no name yet, and `directory` must
    // not lie within it.
    void add_name(NodePointer directory, std::string text);
    void drop_child(const std::string& child_name);

    // Each name in it is in doubt until it is added again. Adds their nodes to `children`.
    void doubt_children(std::vector<Node*>& children);
    [[nodiscard]] bool doubts(const std::string& child_name) const; // which it must have

    // One that has those rights, or null.
    [[nodiscard]] std::shared_ptr<OpenFile> open_file(fs::Rights rights) const;

    [[nodiscard]] bool stores(std::uint64_t field) const { return (known & field) != 0; }

    // A volume that counts links has inodes, so a file's identity is for life. FAT's is not.
    [[nodiscard]] bool has_inode() const { return stores(protocol::field_links); }
    [[nodiscard]] bool is_described_by(const fs::Attributes& attributes) const {
        return attributes.kind == kind && attributes.identity == identity &&
               attributes.generation == generation;
    }

    // Whether the attributes that the gateway last gave still hold.
    [[nodiscard]] bool is_current() const { return !outdated && refreshes == 0; }

    static constexpr std::uint64_t root_id = 1;

    const std::uint64_t id; // never used again
    const std::uint64_t kind;

    // From the latest attributes.
    std::uint64_t identity = 0;
    std::uint64_t generation = 0;
    std::uint32_t known = 0;
    std::uint32_t mode = 0;
    std::uint32_t owner = 0;
    std::uint32_t group = 0;
    std::uint32_t links = 0;

    fs::Offset size = 0;       // or what the proxy's own appends have made it. Only a hint
    std::uint64_t changes = 0; // counts those of its bytes and attributes

    std::uint32_t refreshes = 0; // calls in flight that will bring new attributes

    bool outdated = false;       // its attributes may have changed since they were last asked for
    bool replaced = false;       // since its last open, a restart may have put another file here
    bool has_grown_here = false; // so while it is not current, the size in its slot isn't either
    bool was_read = false;       // since its last change

    // What is known of its extended attributes. Linux asks for the capability at each write.
    enum class Extended : std::uint8_t { unknown, none, no_capability, any };
    Extended extended = Extended::unknown;

    // For handles.h.
    std::uint32_t calls_on_name = 0; // in flight, that move or remove one of its names
    std::uint64_t handle = 0;        // of a directory that the gateway has entered

    std::vector<OpenFile*> open_files;

    // The latest lookup in this directory, until that changes. Names are mostly looked up just
    // before they are created, removed or renamed.
    struct Spelling {
        std::string asked;
        std::string canonical;
    };
    std::unique_ptr<Spelling> last_lookup;
    std::unique_ptr<Absences> absences; // of a directory in which a lookup has failed

    // Of a removed node that was changed when the guest had no handle to do that by.
    std::unique_ptr<fs::Attributes> last_attributes;

    // For the face.
    std::uint64_t lookups = 0; // that it has yet to forget
    std::unique_ptr<Notes> notes;

private:
    struct Name {
        NodePointer directory;
        std::string text;
        Node* node;
        bool is_in_doubt = false;
    };

    NodePointer drop_name(std::list<Name>::iterator name); // gives its directory

    std::list<Name> names_; // the one that was used last is first
    std::unordered_map<std::string_view, std::list<Name>::iterator> children_;
};

class Nodes {
public:
    const NodePointer root = std::make_shared<Node>(Node::root_id, protocol::kind_directory);

    // The node that has this canonical name and these attributes, new if need be.
    [[nodiscard]] NodePointer enter(const NodePointer& directory, const std::string& name,
                                    const fs::Attributes& attributes);

    // For a node that has been seen with several links, so that its other names lead to it.
    void note_links(Node& node);

private:
    std::unordered_map<std::uint64_t, std::weak_ptr<Node>> linked_; // by identity
    std::size_t sweep_at_ = 0;
    std::uint64_t last_id_ = Node::root_id;
};

} // namespace proxy
