// A file or directory that a program on the host has open.
#pragma once

#include <deque>

#include "host/proxy/image/leases.h"
#include "host/proxy/tree/nodes.h"

namespace proxy {

struct Listed {
    std::string name;
    fs::Attributes attributes;
    std::uint64_t next;
};

// How the bytes are reached for reading, or for writing.
struct Way {
    std::weak_ptr<Lease> lease;
    fs::Extent unleased{}; // the gateway has said that these bytes are not the host's to reach
};

struct OpenFile : std::enable_shared_from_this<OpenFile> {
    OpenFile(NodePointer node, std::uint64_t handle, fs::Rights rights)
        : node(std::move(node)), handle(handle), rights(rights) {}

    NodePointer node;
    std::uint64_t handle; // 0 for a removed directory
    fs::Rights rights;
    unsigned users = 0; // a removed file has no name to open it by, so later opens share this

    // Files.
    Way reading;
    Way writing;

    // Directories. Entries are counted from 0, and `positions` has the gateway's for each.
    std::vector<std::uint64_t> positions{0};
    std::deque<Listed> unread;      // what the gateway gave, and nobody has taken yet
    std::size_t unread_index = 0;   // of the first of those
    std::uint64_t unread_as_of = 0; // the tree's count of changes
};

using FilePointer = std::shared_ptr<OpenFile>;

} // namespace proxy
