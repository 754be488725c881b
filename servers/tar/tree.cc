#include "tree.h"

#include "libfs/common/path.h"

namespace tar {
namespace {

constexpr std::size_t max_name = 255;

// A leading slash counts for nothing, as in extraction.
std::vector<std::string_view> split(std::string_view path) {
    std::vector<std::string_view> names;
    while (!path.empty()) {
        if (const std::string_view name = fs::take_name(path); !name.empty() && name != ".") {
            names.push_back(name);
        }
    }
    return names;
}

bool climbs(std::span<const std::string_view> path) {
    return std::ranges::find(path, "..") != path.end();
}

bool fits(const Member& member, std::span<const std::string_view> path) {
    return member.path.size() < protocol::max_path && !member.path.contains('\0') &&
           std::ranges::all_of(path, [](std::string_view name) { return name.size() <= max_name; });
}

Contents implied_directory(std::int64_t time) {
    Contents directory;
    fs::Attributes& attributes = directory.attributes;
    attributes.kind = protocol::kind_directory;
    attributes.mode = 0755;
    attributes.modified = attributes.accessed = attributes.created = attributes.changed = time;
    return directory;
}

std::size_t heap_of(const Contents& contents) {
    return contents.target.capacity() + contents.runs.capacity() * sizeof(Run) +
           weight_of(contents.extended);
}

} // namespace

Tree::Tree() {
    make(implied_directory(0));
}

Tree::Reached Tree::follow(Path path) {
    Reached reached{&root(), &root(), path};
    while (Node* next = reached.rest.empty() ? nullptr : reached.node->find(reached.rest.front())) {
        reached = {reached.node, next, reached.rest.subspan(1)};
    }
    return reached;
}

Parsed<void> Tree::add(Member& member) {
    const std::vector<std::string_view> path = split(member.path);
    const Reached reached = follow(path);
    const Parsed<void> added = put(member, path, reached);
    if (!added) {
        const bool is_within = reached.node->is_directory() && !reached.rest.empty();
        Node* lacking = is_within ? reached.node : reached.directory;
        if (is_within && !climbs(path) &&
            fits(member, path)) { // a later member may be in there too
            lacking = &imply(*lacking, reached.rest, member.contents.attributes.modified);
        }
        lacking->lacks_member = true;
    }
    return added;
}

Parsed<void> Tree::put(Member& member, Path path, Reached reached) {
    auto [directory, old, rest] = reached;
    const bool is_directory = member.contents.attributes.kind == protocol::kind_directory;
    if (member.flaw != nullptr) {
        return std::unexpected(member.flaw);
    }
    if (climbs(path)) {
        return std::unexpected("has \"..\" in its path");
    }
    if (!fits(member, path)) {
        return std::unexpected("has a name or a path that Linux could not hold");
    }
    if (!rest.empty() && !old->is_directory()) {
        return std::unexpected("lies beneath something that is no directory");
    }
    if (rest.empty() && old->is_directory()) {
        if (is_directory) {
            weight_ += heap_of(member.contents);
            static_cast<Contents&>(*old) = std::move(member.contents);
            return {};
        }
        if (old == &root() || !old->names.empty()) {
            return std::unexpected("would replace a directory that is in use");
        }
    }

    Node* node = nullptr;
    if (member.is_hard_link) {
        const std::vector<std::string_view> target = split(member.contents.target);
        const Reached found = follow(target);
        if (!found.rest.empty() || found.node->is_directory()) {
            return std::unexpected("is a hard link to no earlier file of the archive");
        }
        node = found.node;
    }
    if (!rest.empty()) {
        directory = &imply(*old, rest, member.contents.attributes.modified);
    }
    name(*directory, path.back(), node != nullptr ? *node : make(std::move(member.contents)));
    return {};
}

// Makes the directories on the way to the last name of `rest`, and gives the innermost.
Node& Tree::imply(Node& from, Path rest, std::int64_t time) {
    Node* directory = &from;
    for (const std::string_view between : rest.first(rest.size() - 1)) {
        Node& implied = make(implied_directory(time));
        name(*directory, between, implied);
        directory = &implied;
    }
    return *directory;
}

Node& Tree::make(Contents contents) {
    weight_ += sizeof(Node) + heap_of(contents);
    Node& node = nodes_.emplace_back(contents.attributes.kind, nodes_.size() + 1);
    static_cast<Contents&>(node) = std::move(contents);
    node.links = node.is_directory() ? 2 : 0;
    return node;
}

// A directory's link count is 2, and 1 more for each directory in it.
void Tree::name(Node& directory, std::string_view name, Node& node) {
    const auto [entry, is_new] = directory.names.try_emplace(std::string(name));
    if (is_new) {
        weight_ += entry_weight + name.size();
        directory.listing.emplace_back(entry);
    } else {
        --(entry->second->is_directory() ? directory : *entry->second).links;
    }
    entry->second = &node;
    ++(node.is_directory() ? directory : node).links;
}

} // namespace tar
