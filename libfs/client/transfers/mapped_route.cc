#include "libfs/client/transfers/mapped_route.h"

#include <task/restart.h>
#include <task/task.h>

#include <algorithm>
#include <array>
#include <bit>

#include "libfs/common/pages.h"

namespace fs {
namespace {

// One reaches this many blocks, and no more than a FAT file, which bounds its counters and the
// kernel's page tables for it.
constexpr unsigned max_blocks_bits = 16;
constexpr unsigned max_size_bits = 32;
constexpr unsigned max_size_bits_in_server = 28; // which must not run out of page tables

alignas(l4::page_size) std::array<std::byte, l4::page_size> filler_page;

} // namespace

std::unique_ptr<MappedRoute> MappedRoute::create(const Route& route, Offset offset, bool writable) {
    const auto pages = page_layout_of(route.target, writable);
    if (!pages) {
        return nullptr;
    }
    const unsigned limit = task::is_server(task::self()) ? max_size_bits_in_server : max_size_bits;
    const Offset reach = Offset{1} << std::min(pages->block_bits + max_blocks_bits, limit);
    const Offset low = offset & -reach;
    std::vector<Segment> segments;
    std::size_t size = 0;
    Offset end = pages->layout.start;
    for (const Extent& extent : pages->layout.extents) {
        const Offset start = std::exchange(end, end + extent.length);
        const Offset skew = extent.offset - start; // from the file's offsets to the object's
        const Offset first = task::round_up(std::max(start, low) + skew, l4::page_size);
        const Offset last = (std::min(end, low + reach) + skew) & -l4::page_size;
        if (end <= low || start >= low + reach || last <= first || last - first > reach) {
            continue;
        }
        const Offset alignment = std::min(std::bit_floor(last - first), 1UL << pages->block_bits);
        size += (first - size) & (alignment - 1);
        // Until it has its address, `bytes` counts from 0.
        segments.push_back({first - skew, last - first, reinterpret_cast<std::byte*>(size)});
        size += last - first;
    }
    if (segments.empty()) {
        return nullptr;
    }
    std::unique_ptr<MappedRoute> mapped(
        new MappedRoute(route.target, writable, pages->block_bits, size, std::move(segments)));
    return mapped->space().empty() ? nullptr : std::move(mapped);
}

MappedRoute::MappedRoute(const FileId& route, bool writable, unsigned block_bits, std::size_t size,
                         std::vector<Segment> segments)
    : PagedRegion(size), route_(route), writable_(writable), block_bits_(block_bits),
      heat_((size >> block_bits) + 1), segments_(std::move(segments)) {
    const Offset start = segments_.front().start;
    const Offset span = segments_.back().start + segments_.back().size - start;
    bucket_bits_ = std::bit_width(span / segments_.size()) - 1;
    for (std::size_t index = 0; index < segments_.size(); ++index) {
        Segment& segment = segments_[index];
        segment.bytes = space().data() + reinterpret_cast<std::size_t>(segment.bytes);
        const Offset last = segment.start + segment.size - 1 - start;
        buckets_.resize((last >> bucket_bits_) + 1, static_cast<std::uint16_t>(index));
    }
}

const MappedRoute::Segment* MappedRoute::first_not_before(Offset offset) const {
    const Offset start = segments_.front().start;
    const std::size_t bucket = (std::max(offset, start) - start) >> bucket_bits_;
    if (bucket >= buckets_.size()) {
        return nullptr;
    }
    for (const Segment& segment : std::span(segments_).subspan(buckets_[bucket])) {
        if (offset < segment.start + segment.size) {
            return &segment;
        }
    }
    return nullptr;
}

bool MappedRoute::seek(Offset offset) {
    const Segment* segment = first_not_before(offset);
    if (segment == nullptr || offset < segment->start) {
        return false;
    }
    latest_ = *segment;
    return true;
}

Offset MappedRoute::next_mapped(Offset offset) const {
    const Segment* segment = first_not_before(offset);
    return segment != nullptr ? segment->start : max_offset;
}

task::PagedRegion::Answer MappedRoute::resolve(std::byte* page, l4::Word access) {
    const auto after = std::ranges::upper_bound(segments_, page, {}, &Segment::bytes);
    if (after == segments_.begin() || (access & l4::rights::execute) != 0) {
        return {false};
    }
    const Segment& segment = after[-1];
    const Offset within = page - segment.bytes;
    if (within >= segment.size) {
        return {false};
    }
    if (!lost_ &&
        map_page(route_, segment.start + within, page, {segment.bytes, segment.size}, writable_)) {
        heat(page) = calls_before_mapping; // A copy may have run on into a block that was cold.
        return {true};
    }
    lost_ = true;
    filler_page.fill(std::byte{});
    const auto filler =
        l4::Fpage::make(address_of(filler_page), l4::page_bits, l4::rights::read_write);
    return {true, l4::MapItem::map(filler, reinterpret_cast<l4::Word>(page))};
}

} // namespace fs
