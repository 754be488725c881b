// Reads and checks the parts of segments, and keeps as many as its share of memory holds.
#pragma once

#include <string>

#include "libfs/block/health.h"
#include "servers/store/index/run.h"

namespace store {

// Neighbouring leaves of a segment, which have been checked.
struct Leaves {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint64_t checksum = 0; // of the first
    std::uint64_t size = 0;     // of the first
    std::unique_ptr<char[]> bytes;

    [[nodiscard]] bool has(std::uint32_t leaf) const { return leaf - first < count; }
    [[nodiscard]] const char* at(std::uint32_t leaf) const {
        return bytes.get() + (leaf - first) * block_size;
    }
};

class Shelf {
public:
    Shelf(block::Device& device, block::Health& health, std::size_t memory);

    [[nodiscard]] block::Device& device() const { return device_; }

    [[nodiscard]] Result<std::shared_ptr<const Summary>> summary(const Run& run,
                                                                 const Segment& segment) {
        std::shared_ptr<const Summary> kept = segment.summary.lock();
        return kept ? std::move(kept) : read_summary(run, segment);
    }
    void keep(const Segment& segment, Summary&& summary);
    // The segment has been merged away.
    void forget(const Segment& segment);
    [[nodiscard]] bool has_room_for(const Segment& segment) const {
        return summary_bytes_ + segment.summary_bytes() <= most_summary_bytes_;
    }

    [[nodiscard]] bool has_leaf(const Summary& summary, std::uint32_t leaf);
    // One leaf. If it must be read, up to `count` are, and kept.
    [[nodiscard]] Result<std::shared_ptr<const Leaves>> leaf(const Run& run, const Segment& segment,
                                                             const Summary& summary,
                                                             std::uint32_t leaf,
                                                             std::uint32_t count);
    // From the device: at least the first, and at most `count`. They are not kept.
    [[nodiscard]] Result<std::shared_ptr<const Leaves>>
    read_leaves(const Run& run, const Segment& segment, const Summary& summary, std::uint32_t first,
                std::uint32_t count);
    [[nodiscard]] Result<std::shared_ptr<const Summary>> read_summary(const Run& run,
                                                                      const Segment& segment);

    // Names a leaf, or with `segment.leaves` the summary.
    [[nodiscard]] static std::string mention(const Run& run, const Segment& segment,
                                             std::uint32_t leaf);

private:
    [[nodiscard]] Result<void> read(const Segment& segment, std::uint32_t leaf,
                                    std::span<char> bytes);
    [[nodiscard]] std::shared_ptr<const Leaves>& place_of(const Fence& fence) {
        return leaves_[fence.checksum % leaves_.size()];
    }

    block::Device& device_;
    block::Health& health_;
    std::vector<std::shared_ptr<const Leaves>> leaves_; // of one leaf each
    std::vector<std::shared_ptr<const Summary>> summaries_;
    std::size_t summary_bytes_ = 0;
    std::size_t most_summary_bytes_;
};

} // namespace store
