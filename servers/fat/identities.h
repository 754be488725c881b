// What tells one file from another, for as long as the stack runs.
//
// An entry's identity is its place on the device, so it is the same at every mount. A node keeps
// its identity when it leaves that place, and an entry that comes there meanwhile gets a spare one.
// The device records neither case. Yet a client that reopens a file after a restart must find the
// identity that it knew, so the latest of them are noted in memory that outlives the server.
#pragma once

#include <array>
#include <map>
#include <set>

#include "servers/fat/node.h"

namespace fat {

// The time of birth, since that is all an entry has room for.
[[nodiscard]] inline std::uint64_t generation_of(const ShortSlot& entry) {
    return Offset{entry.created_date} << 24 | Offset{entry.created_time} << 8 |
           entry.created_hundredths;
}

class Identities {
public:
    static constexpr std::uint64_t root = 1;

    explicit Identities(Keepsake& keepsake);

    // For a node whose entry was just read or made at `position`.
    void assign(Node& node, Offset position);
    // The node has left its place, but stays in memory.
    void displace(Node& node);
    // Notes where a node that is out of place now lies. Records of open nodes are the last to go.
    void keep(const Node& node, Offset position);
    // The node has lost its entry.
    void drop_record(const Node& node);
    // The node leaves memory.
    void forget(const Node& node);

private:
    [[nodiscard]] std::size_t vacant_record();
    void erase_record(std::size_t index);

    Keepsake& keepsake_;
    std::set<std::uint64_t> displaced_;
    std::map<Offset, std::size_t> by_position_;
    std::map<std::uint64_t, std::size_t> by_identity_;
    std::array<const Node*, Keepsake::max_records> keepers_{};
    std::size_t hand_ = 0;
};

} // namespace fat
