// A run: records in the order of their keys, written once.
//
// It is a list of *segments* of up to a MiB, so that a merge can go on a segment at a time, and
// free its inputs as it goes. A segment is *leaves* of one block each, and then a *summary*, which
// has a fence for each leaf and a filter of all slots. The manifest has the summary's checksum, and
// the summary those of the leaves, so a write that was lost or went astray is found too.
#pragma once

#include <memory>

#include "servers/store/index/sight.h"
#include "servers/store/layout/blocks.h"
#include "servers/store/layout/packing.h"

namespace store {

constexpr std::uint32_t most_leaves = 256;

struct Fence {
    Key first;
    Presence presence;
    std::uint64_t checksum = 0;
    std::uint64_t bytes = 0;
};

// A Bloom filter with 24 bits and 8 probes for each slot, which errs once in 24,000 times. Every
// create asks every run, so anything less would cost more reads than all the merging does.
struct Filter {
    static constexpr std::size_t bits_per_slot = 24;
    static constexpr int probes = 8;

    [[nodiscard]] static std::uint64_t hash(Slot slot) {
        const auto mix = [](std::uint64_t word) {
            const auto product = static_cast<__uint128_t>(word) * 0x9e3779b97f4a7c15;
            return static_cast<std::uint64_t>(product ^ product >> 64);
        };
        return mix(mix(mix(slot.object) ^ slot.field) + 1);
    }
    // It also has each directory of which the segment has entries, so a listing reads few runs.
    [[nodiscard]] static bool has_directory_of(Slot slot) {
        return is_versioned(slot) && is_entry(slot);
    }
    [[nodiscard]] static std::uint64_t hash_directory(Object directory) {
        return hash({directory, field::last});
    }
    void add(std::uint64_t hash) {
        probe(hash, [&](std::size_t word, std::uint64_t bit) {
            words[word] |= bit;
            return true;
        });
    }
    [[nodiscard]] bool may_have(std::uint64_t hash) const {
        return probe(hash,
                     [&](std::size_t word, std::uint64_t bit) { return (words[word] & bit) != 0; });
    }

    std::vector<std::uint64_t> words;

private:
    template <typename Visit>
    bool probe(std::uint64_t hash, Visit visit) const {
        const std::uint64_t count = words.size();
#pragma GCC unroll 8
        for (int each = 0; each < probes; ++each) {
            if (!visit((hash >> 32) * count >> 32, std::uint64_t{1} << (hash >> 26) % 64)) {
                return false;
            }
            hash *= 0xd1342543de82ef95;
        }
        return true;
    }
};

struct Summary {
    std::vector<Fence> fences;
    Filter filter;
};

// What the manifest says of a segment, but for where it lies.
struct SegmentHead {
    Key first;
    Key last;
    Presence presence;
    Stamp newest = first_stamp; // of its versioned records
    std::uint64_t summary_checksum = 0;
    std::uint32_t leaves = 0;
    std::uint32_t merged_leaves = 0; // at its start, whose blocks it no longer has
    std::uint32_t filter_words = 0;
    std::uint16_t records = 0;
    std::uint16_t cancelling = 0;

    [[nodiscard]] std::size_t summary_bytes() const {
        return leaves * sizeof(Fence) + std::size_t{filter_words} * sizeof(std::uint64_t);
    }
    [[nodiscard]] std::uint64_t blocks() const {
        return leaves - merged_leaves + blocks_for(summary_bytes());
    }
    // Within the bytes of its spans. The summary counts as one leaf more.
    [[nodiscard]] Offset offset_of(std::uint32_t leaf) const {
        return (leaf - merged_leaves) * block_size;
    }
};

struct Segment : SegmentHead {
    Spans spans;
    mutable std::weak_ptr<const Summary> summary; // if the shelf still has it
};

struct Run {
    std::uint64_t number = 0; // for messages
    Key floor;                // a merge has taken the records before it
    // While a merge makes this run, how many of the runs behind it are that merge's inputs.
    std::uint32_t inputs = 0;
    std::vector<Segment> segments;

    // The first segment that has `key` or a later one.
    [[nodiscard]] const Segment* segment_from(const Key& key) const {
        const auto found = std::ranges::partition_point(
            segments, [&](const Segment& segment) { return segment.last < key; });
        return found != segments.end() ? &*found : nullptr;
    }
    [[nodiscard]] std::uint64_t leaves() const {
        std::uint64_t count = 0;
        for (const Segment& segment : segments) {
            count += segment.leaves - segment.merged_leaves;
        }
        return count;
    }
};

void pack(Packer& packer, const Run& run);
[[nodiscard]] Run unpack_run(Unpacker& unpacker, Span heap);

} // namespace store
