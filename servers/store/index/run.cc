#include "servers/store/index/run.h"

namespace store {
namespace {

constexpr std::uint32_t most_filter_words = 2 * (UINT16_MAX + 1) * Filter::bits_per_slot / 64;

Segment unpack_segment(Unpacker& unpacker, Span heap) {
    Segment segment{unpacker.take<SegmentHead>(), {}, {}};
    std::uint64_t blocks = 0;
    for (std::size_t left = unpacker.take_count(sizeof(Span)); left != 0; --left) {
        const Span span = segment.spans.emplace_back(unpacker.take<Span>());
        unpacker.require(span.count != 0 && heap.contains(span));
        blocks += span.count;
    }
    unpacker.require(segment.merged_leaves < segment.leaves && segment.leaves <= most_leaves &&
                     segment.filter_words != 0 && segment.filter_words <= most_filter_words &&
                     blocks == segment.blocks() && !(segment.last < segment.first));
    return segment;
}

} // namespace

void pack(Packer& packer, const Run& run) {
    packer.put(run.number);
    packer.put(run.floor);
    packer.put(run.inputs);
    packer.put_count(run.segments.size());
    for (const Segment& segment : run.segments) {
        packer.put<SegmentHead>(segment);
        packer.put_count(segment.spans.size());
        packer.bytes += bytes_of_all(segment.spans);
    }
}

Run unpack_run(Unpacker& unpacker, Span heap) {
    Run run{
        unpacker.take<std::uint64_t>(), unpacker.take<Key>(), unpacker.take<std::uint32_t>(), {}};
    for (std::size_t left = unpacker.take_count(sizeof(SegmentHead)); left != 0; --left) {
        Segment segment = unpack_segment(unpacker, heap);
        unpacker.require(run.segments.empty() || run.segments.back().last < segment.first);
        run.segments.push_back(std::move(segment));
    }
    return run;
}

} // namespace store
