// How long nodes stay in memory. A format that keeps all of them there has no use for this.
//
// A format admits each node that it could read again from the device, and weighs the bytes that
// this takes. The limit is a quarter of the memory that is free or is the cache's already, so
// several volumes never exhaust a machine. Past it, between two operations, an eighth is freed:
//
//   1. Format::evict gets those that were not used while the whole cache was replaced.
//   2. Format::shed drops what is cheap to read again, such as single entries of a directory.
//   3. Format::evict gets others.
//
// Those that were not used since the last trim go first, and otherwise the order is random. Taking
// the least recently used would miss every time on a cycle that is only just too long.
//
// A node is not evicted while it is open, or is the parent of one that is open or admitted, so all
// its ancestors stay too.
#pragma once

#include <vector>

#include "libfs/volume/node.h"

namespace volume {

class Format;

class Cache {
public:
    // There is no limit before this call.
    void limit_by(Environment& environment, std::size_t most = SIZE_MAX);
    void add_weight(std::size_t bytes) { weight_ += bytes; }
    void remove_weight(std::size_t bytes) { weight_ -= bytes; }
    // If not, a format should keep only what the present operation needs.
    [[nodiscard]] bool has_room() const { return weight_ < limit_; }

    // With `contents`, what is evicted is not the node but a directory's entries, so the directory
    // itself may be open.
    enum class Part : std::uint8_t { node, contents };
    void admit(Node& node, Part part = Part::node);
    // Does nothing to a node that was not admitted.
    void dismiss(Node& node);
    void note_use(const Node& node) {
        latest_ = &node;
        entries_[node.cache_index_].idle_trims = 0;
    }

private:
    friend class Volume;

    struct Entry {
        Node* node;
        std::uint32_t idle_trims;
        Part part;
    };

    static void hold(Node& node) {
        if (node.holds_++ == 0) {
            node.count_in_parent(1);
        }
    }
    // Whether that was the last hold.
    static bool release(Node& node) {
        if (--node.holds_ != 0) {
            return false;
        }
        node.count_in_parent(-1);
        return true;
    }

    [[nodiscard]] bool is_too_heavy() { return weight_ > check_above_ && !renew_limit(); }
    // Whether the weight is within it.
    bool renew_limit();
    void trim(Format& format);
    [[nodiscard]] std::vector<Entry> order_victims();

    std::vector<Entry> entries_{1}; // the first stands for all nodes that are not admitted
    const Node* latest_ = nullptr;
    Environment* environment_ = nullptr;
    std::size_t weight_ = 0;
    std::size_t most_ = SIZE_MAX;
    std::size_t limit_ = SIZE_MAX;
    std::size_t check_above_ = SIZE_MAX;
    std::uint64_t random_ = 0;
};

} // namespace volume
