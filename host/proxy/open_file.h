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

struct OpenFile {
    std::shared_ptr<Node> node;
    std::uint64_t number; // the gateway's
    fs::Rights rights;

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
