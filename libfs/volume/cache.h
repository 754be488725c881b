// How long nodes stay in memory. A format that keeps all of them there has no use for this.
//
// A format admits each node that it could read again from the device, and weighs what that takes,
// in a unit of its own. Once the weight passes the limit, Format::evict gets those that were used
// least recently, between two operations. A node stays while it is open, or is the parent of one
// that is open or admitted, so all its ancestors stay too.
#pragma once

#include <vector>

#include "libfs/volume/node.h"

namespace volume {

class Format;

class Cache {
public:
    void set_limit(std::size_t weight) { limit_ = trim_above_ = weight; }
    void add_weight(std::size_t weight) { weight_ += weight; }
    void remove_weight(std::size_t weight) { weight_ -= weight; }

    // With `contents`, what is evicted is not the node but a directory's entries, so the directory
    // itself may be open.
    enum class Part : std::uint8_t { node, contents };
    void admit(Node& node, Part part = Part::node);
    void note_use(const Node& node) { entries_[node.cache_index_].last_use = ++uses_; }

private:
    friend class Volume;

    struct Entry {
        Node* node;
        std::uint64_t last_use;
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

    // Does nothing to a node that was not admitted.
    void dismiss(Node& node);
    [[nodiscard]] bool is_too_heavy() const { return weight_ > trim_above_; }
    void trim(Format& format);

    std::vector<Entry> entries_{1}; // the first stands for all nodes that are not admitted
    std::uint64_t uses_ = 0;
    std::size_t weight_ = 0;
    std::size_t limit_ = SIZE_MAX;
    std::size_t trim_above_ = SIZE_MAX;
};

} // namespace volume
