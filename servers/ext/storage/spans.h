// Ranges of blocks.
#pragma once

#include <algorithm>
#include <vector>

#include "servers/ext/layout/library.h"

namespace ext {

// Consecutive blocks, or clusters.
struct Span {
    Block first = 0;
    Block count = 0;

    [[nodiscard]] Block end() const { return first + count; }
    bool operator==(const Span&) const = default;
};

// Consecutive blocks of a file that are consecutive on the device too, or are all a hole.
struct Run {
    Block first = 0;
    Block count = 0;
    Block at = 0;           // 0 for a hole
    bool unwritten = false; // the file owns the blocks, but they read as zeros

    [[nodiscard]] Block end() const { return first + count; }
    [[nodiscard]] bool contains(Block logical) const { return logical - first < count; }
    [[nodiscard]] bool is_hole() const { return at == 0; }
    [[nodiscard]] bool is_stored() const { return at != 0 && !unwritten; }
    // The part from `logical` on, up to `limit` at most.
    [[nodiscard]] Run from(Block logical, Block limit = UINT64_MAX) const {
        return {logical, std::min(end(), limit) - logical, at != 0 ? at + logical - first : 0,
                unwritten};
    }
};

// The blocks that hold the volume's own metadata. No file gets one, whatever its inode or a bitmap
// says.
class Zones {
public:
    void add(Span span) {
        if (span.count != 0 && span.first < fs::max_offset) {
            spans_.push_back(span);
        }
    }
    // Comes between add() and the questions. False if any two overlap.
    bool settle() {
        std::ranges::sort(spans_, {}, &Span::first);
        bool are_apart = true;
        std::vector<Span> joined;
        for (const Span& span : spans_) {
            if (joined.empty() || joined.back().end() < span.first) {
                joined.push_back(span);
                continue;
            }
            Span& last = joined.back();
            are_apart = are_apart && last.end() == span.first;
            last.count = std::max(last.end(), span.end()) - last.first;
        }
        spans_ = std::move(joined);
        return are_apart;
    }

    [[nodiscard]] Block total() const {
        Block sum = 0;
        for (const Span& span : spans_) {
            sum += span.count;
        }
        return sum;
    }
    // Those that end behind `block`.
    [[nodiscard]] std::span<const Span> from(Block block) const {
        return {std::ranges::upper_bound(spans_, block, {}, &Span::end), spans_.end()};
    }
    [[nodiscard]] bool meet(Span span) const {
        const std::span<const Span> later = from(span.first);
        return !later.empty() && later.front().first < span.end();
    }

private:
    std::vector<Span> spans_;
};

} // namespace ext
