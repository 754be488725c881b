// The model: what the volume holds, and what the rules let each app do with it.
#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sharing {

struct Node;
using NodePointer = std::shared_ptr<Node>;

struct Entry {
    std::string name; // as it is stored
    NodePointer node;
};

struct Node {
    [[nodiscard]] bool is(mode_t type) const { return (mode & S_IFMT) == type; }
    [[nodiscard]] bool contains(const Node* directory) const;

    mode_t mode;
    std::string bytes;                    // of a link, its target
    std::map<std::string, Entry> entries; // by key
    // Paths start with a slash, but the root's is empty. Only a directory knows its own.
    std::string path;
    const Node* parent = nullptr;
    int links = 0;
    std::int64_t given_time = 0; // by utimes, unless it has changed since
    // That time after overwrites, which shared attributes don't show until the server is asked.
    std::int64_t lagging_time = 0;
    std::int64_t inode = -1; // until it is first seen
};

// Where a path leads.
struct Place {
    int error = 0;
    Node* directory = nullptr;
    std::string name;
    NodePointer node; // null if only the last name is absent
    std::string path; // without links, and as stored
};

struct Rights {
    bool read = true;
    bool write = true;
};

// It covers a subtree. A name of `path` may start with a star.
struct Rule {
    std::string app;
    std::string path;
    Rights rights;
};

// Takes the first name off a path.
std::string_view take_name(std::string_view& path);

std::string in_capitals(std::string_view name);

// Right only for names that differ within their first six letters.
std::string alias_of(std::string_view name);

class Tree {
public:
    Tree(bool is_fat, std::vector<Rule> rules) : is_fat_(is_fat), rules_(std::move(rules)) {}

    [[nodiscard]] bool is_fat() const { return is_fat_; }
    [[nodiscard]] const NodePointer& root() const { return root_; }

    [[nodiscard]] Rights rights(std::string_view app, std::string_view path) const;
    [[nodiscard]] bool may_move(std::string_view app, const Node& node, const std::string& path,
                                const std::string& new_path) const;
    [[nodiscard]] Place resolve(std::string_view app, NodePointer start, std::string path,
                                bool follows) const;

    void add(const Place& place, const NodePointer& node);
    void remove(const Place& place);
    void move(const Place& from, Place to);

private:
    [[nodiscard]] std::string key(std::string_view name) const;
    [[nodiscard]] const Entry* find(const Node& directory, std::string_view name) const;
    [[nodiscard]] bool covers(std::string_view pattern, std::string_view path) const;
    [[nodiscard]] bool may_see(std::string_view app, std::string_view path) const;

    bool is_fat_;
    std::vector<Rule> rules_;
    NodePointer root_ = std::make_shared<Node>(Node{.mode = S_IFDIR});
};

} // namespace sharing
