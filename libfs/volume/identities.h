// Node numbers for a format that stores none, and has one name for each file.
//
// An entry's number is its place on the device, so it is the same at every mount. A node keeps
// its number when it leaves that place, and an entry that comes there meanwhile gets a spare one.
// The device records neither case. Yet a client that reopens a file after a restart must find the
// identity that it knew, so the latest of them are noted in memory that outlives the server.
#pragma once

#include <array>
#include <optional>

#include "libfs/volume/hash_index.h"
#include "libfs/volume/node.h"

namespace volume {

class Identities {
public:
    // Places are numbered as the format likes, above `root` and below 2^40.
    static constexpr std::uint64_t root = 1;
    static constexpr std::size_t max_records = 1024;

    struct Record {
        std::uint64_t place; // 0 if the record is free, and set last
        std::uint64_t number;
        std::uint64_t generation;
    };

    // To lie in Environment::keepsake.
    struct Memory {
        std::uint64_t spares_given;
        std::array<Record, max_records> records;
    };

    explicit Identities(Memory& memory);

    // For a node whose entry was just read or made at `place`.
    void assign(Node& node, std::uint64_t place, std::uint64_t generation);
    // The node has left its place, but stays in memory.
    void displace(Node& node);
    // Notes where a node that is out of place now lies. Records of open nodes are the last to go.
    void keep(const Node& node, std::uint64_t place, std::uint64_t generation);
    // The node has lost its entry.
    void drop_record(const Node& node);
    // The node leaves memory.
    void forget(const Node& node);

private:
    using Index = std::optional<std::size_t>;

    [[nodiscard]] Index find(const HashIndex& by, std::uint64_t Record::* field,
                             std::uint64_t key) const;
    [[nodiscard]] Index record_at(std::uint64_t place) const {
        return find(by_place_, &Record::place, place);
    }
    [[nodiscard]] Index record_of(std::uint64_t number) const {
        return find(by_number_, &Record::number, number);
    }
    [[nodiscard]] bool is_displaced(std::uint64_t number) const;
    void index_record(std::size_t index);
    [[nodiscard]] std::size_t vacant_record();
    void erase_record(std::size_t index);

    Memory& memory_;
    HashIndex displaced_; // numbers, each as the hash of its low half and its high half
    HashIndex by_place_;
    HashIndex by_number_;
    std::size_t records_ = 0;
    std::array<const Node*, max_records> keepers_{};
    std::size_t hand_ = 0;
};

} // namespace volume
