// A file or directory that a program on the host has open.
#pragma once

#include <deque>

#include "host/proxy/leases.h"
#include "host/proxy/nodes.h"

namespace proxy {

struct Listed {
    std::string name;
    fs::Attributes attributes;
    std::uint64_t next;
};

struct OpenFile : std::enable_shared_from_this<OpenFile> {
    OpenFile(std::shared_ptr<Node> node, std::uint64_t number, fs::Rights rights)
        : node(std::move(node)), number(number), rights(rights) {}

    std::shared_ptr<Node> node;
    std::uint64_t number; // the gateway's; 0 for a removed directory
    fs::Rights rights;
    unsigned users = 0; // a removed file has no path to open it by, so later opens share this

    // Files.
    std::weak_ptr<Lease> reading;
    std::weak_ptr<Lease> writing;
    bool leasable = true;

    // Directories. The kernel's offsets count entries, and `positions` has the gateway's for each.
    std::vector<std::uint64_t> positions{0};
    std::deque<Listed> unread;      // what the gateway gave beyond the kernel's buffer
    std::size_t unread_index = 0;   // of the first of those
    std::uint64_t unread_as_of = 0; // FileSystem::changes
};

} // namespace proxy
