// A file or directory that a program on the host has open.
#pragma once

#include <deque>
#include <functional>

#include "host/proxy/image/leases.h"
#include "host/proxy/tree/nodes.h"

namespace proxy {

template <typename T = void>
using Then = std::function<void(const Result<T>&)>;

struct Listed {
    std::string name;
    fs::Attributes attributes;
    std::uint64_t next;
};

// How the bytes are reached for reading, or for writing.
struct Way {
    std::weak_ptr<Lease> lease;
    fs::Extent unleased{}; // the gateway has said that these bytes are not the host's to reach
    unsigned unleased_writes = 0;
};

// How the writes that make the file longer are doing: see growth.cc.
struct Growth {
    struct Write {
        fs::Offset offset;
        std::vector<std::byte> data;
        Then<std::size_t> then;
    };

    std::weak_ptr<Lease> lease;  // on the reserve that this open asked for last
    std::vector<Write> waiting;  // while it is asking
    unsigned served = 0;         // the writes that went there
    unsigned writes_to_wait = 2; // before it asks. Most files are written in fewer
    bool has_asked = false;
    bool is_allowed = false;
    bool is_planned = false; // the face asks for reserves itself
};

// A small file's bytes that were asked for with its open: see read_ahead.cc.
struct ReadAhead {
    ReadAhead(std::uint64_t handle, std::uint64_t as_of) : handle(handle), as_of(as_of) {}

    std::uint64_t handle;
    std::uint64_t as_of; // the node's count of changes
    bool is_answered = false;
    std::vector<std::byte> bytes;
    std::vector<std::function<void()>> waiting;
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
    Growth growth;

    // Directories. Entries are counted from 0, and `positions` has the gateway's for each.
    std::vector<std::uint64_t> positions{0};
    std::deque<Listed> unread;      // what the gateway gave, and nobody has taken yet
    std::size_t unread_index = 0;   // of the first of those
    std::uint64_t unread_as_of = 0; // the tree's count of changes
    bool ends_with_unread = false;
};

using FilePointer = std::shared_ptr<OpenFile>;

} // namespace proxy
