#include "servers/store/layout/chunk.h"

#include <algorithm>

namespace store {
namespace {

bool continues(const Stretch& one, const Stretch& next) {
    return one.end() == next.start() && one.span().end() == next.at &&
           one.unwritten == next.unwritten;
}

} // namespace

std::optional<Chunk> Chunk::unpack(std::string_view value, Span heap) {
    if (value.size() % sizeof(Stretch) != 0) {
        return {};
    }
    Chunk chunk;
    chunk.stretches_.reserve(value.size() / sizeof(Stretch));
    unsigned end = 0;
    for (std::size_t at = 0; at < value.size(); at += sizeof(Stretch)) {
        const auto stretch = load<Stretch>(&value[at]);
        if (stretch.start() < end || stretch.last < stretch.first ||
            !heap.contains(stretch.span())) {
            return {};
        }
        end = stretch.end();
        chunk.stretches_.push_back(stretch);
    }
    return chunk;
}

std::uint64_t Chunk::count_blocks() const {
    std::uint64_t count = 0;
    for (const Stretch& stretch : stretches_) {
        count += stretch.span().count;
    }
    return count;
}

unsigned Chunk::written_end() const {
    unsigned end = 0;
    for (const Stretch& stretch : stretches_) {
        end = stretch.unwritten == 0 ? stretch.end() : end;
    }
    return end;
}

const Stretch* Chunk::from(unsigned index) const {
    const auto found = std::ranges::upper_bound(stretches_, index, {}, &Stretch::end);
    return found != stretches_.end() ? &*found : nullptr;
}

BlockSet Chunk::common(const Chunk& other) const {
    BlockSet blocks;
    auto ours = stretches_.begin();
    auto theirs = other.stretches_.begin();
    while (ours != stretches_.end() && theirs != other.stretches_.end()) {
        const unsigned start = std::max(ours->start(), theirs->start());
        const unsigned end = std::min(ours->end(), theirs->end());
        if (start < end && ours->block(start) == theirs->block(start)) {
            blocks |= bits(start, end);
        }
        ++(ours->end() == end ? ours : theirs);
    }
    return blocks;
}

Spans Chunk::without(const BlockSet& kept) const {
    Spans spans;
    const bool keeps_any = kept.any();
    for (const Stretch& stretch : stretches_) {
        for (unsigned start = stretch.start(); start < stretch.end();) {
            unsigned end = keeps_any ? start : stretch.end();
            while (end < stretch.end() && !kept[end]) {
                ++end;
            }
            if (end != start) {
                spans.push_back(stretch.part(start, end).span());
            }
            start = end + 1;
        }
    }
    return spans;
}

Chunk Chunk::cut(unsigned start, unsigned end) {
    Chunk taken;
    const auto first = std::ranges::upper_bound(stretches_, start, {}, &Stretch::end);
    const auto last = std::ranges::lower_bound(stretches_, end, {}, &Stretch::start);
    if (first >= last) {
        return taken;
    }
    const Stretch front = *first;
    const Stretch back = *(last - 1);
    for (const Stretch& stretch : std::span(first, last)) {
        taken.stretches_.push_back(
            stretch.part(std::max(start, stretch.start()), std::min(end, stretch.end())));
    }
    auto gap = stretches_.erase(first, last);
    if (back.end() > end) {
        gap = stretches_.insert(gap, back.part(end, back.end()));
    }
    if (front.start() < start) {
        stretches_.insert(gap, front.part(front.start(), start));
    }
    return taken;
}

void Chunk::insert(Stretch stretch) {
    auto next = std::ranges::upper_bound(stretches_, stretch.start(), {}, &Stretch::end);
    if (next != stretches_.end() && continues(stretch, *next)) {
        stretch.last = next->last;
        next = stretches_.erase(next);
    }
    if (next != stretches_.begin() && continues(*(next - 1), stretch)) {
        (next - 1)->last = stretch.last;
    } else {
        stretches_.insert(next, stretch);
    }
}

} // namespace store
