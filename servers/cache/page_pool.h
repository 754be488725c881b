// The cache's pages: finding one, and choosing which to give up.
//
// A clean page waits in one of two queues. It starts in `fresh`, and moves to `kept` only if its
// bytes were read more than once. `kept` gives pages up only while `fresh` has a quarter of the
// pool or less, so a copy of any size passes through `fresh` and leaves the rest alone. A hit only
// sets a flag: the queues are touched at eviction. Dirty pages are in neither queue.
//
// The frames form blocks. A part of the file that is filled in sequence gets one as its *home*, and
// its pages lie there in order unless a dirty, new or valued page is in the way. Then they move in
// one request with no staging, and one fpage maps them. A home reserves nothing.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "libfs/common/types.h"

namespace cache {

using fs::Offset;

constexpr std::size_t page_size = 4096;

// A bit for each 512 bytes of a page.
using Sectors = std::uint8_t;
constexpr std::size_t small_sector = 512;
constexpr Sectors all_sectors = 0xff;

class Page {
public:
    static constexpr Offset unused = ~Offset{0};

    [[nodiscard]] Offset number() const { return number_; }
    [[nodiscard]] Offset offset() const { return number_ * page_size; }
    [[nodiscard]] fs::Bytes bytes() const { return {frame_, page_size}; }

    // Reading a page from front to back is one use, in however many pieces.
    void note_read(std::size_t start, std::size_t end) {
        reused_ |= start < read_end_;
        read_end_ = static_cast<std::uint16_t>(end);
    }

    Sectors valid = 0;
    Sectors dirty = 0;        // a part of `valid`
    bool refused = false;     // its last write-back failed
    bool writable = false;    // a client may have it mapped for writing
    std::uint16_t mapped = 0; // the pages of the largest fpage that a client may have it in

private:
    friend class PagePool;

    bool reused_ = false;
    bool kept_ = false;
    std::uint16_t read_end_ = 0;
    std::uint64_t young_until_ = 0; // a count of claims
    Offset number_ = unused;
    std::byte* frame_ = nullptr;
    Page* next_in_bucket_ = nullptr;
    Page* next_ = nullptr; // null while it is held
    Page* previous_ = nullptr;
};

class PagePool {
public:
    explicit PagePool(fs::Bytes frames);
    PagePool(const PagePool&) = delete;
    PagePool& operator=(const PagePool&) = delete;

    [[nodiscard]] std::size_t size() const { return pages_.size(); }

    // In pages, and a power of two.
    [[nodiscard]] std::size_t block_size() const { return std::size_t{1} << block_bits_; }

    // The pages of the `count` aligned frames that this page's is among. `count` is a power of two,
    // and at most block_size(). At the end of the pool there may be fewer.
    [[nodiscard]] std::span<Page> frames_around(const Page& page, std::size_t count) {
        const std::size_t first = (&page - pages_.data()) & -count;
        return std::span(pages_).subspan(first, std::min(count, size() - first));
    }

    [[nodiscard]] Page* find(Offset number) const {
        Page* page = buckets_[hash(number)];
        while (page != nullptr && page->number_ != number) {
            page = page->next_in_bucket_;
        }
        return page;
    }

    // Evicts a page, of which there must be one that is not held, and gives it as page `number`:
    // held, and with no valid sector.
    [[nodiscard]] Page& claim(Offset number);

    // A held page is never evicted.
    void hold(Page& page);
    void release(Page& page);

private:
    // A ring through `head`, oldest first.
    struct Queue {
        Page head;
        std::size_t size = 0;
    };

    [[nodiscard]] std::size_t hash(Offset number) const {
        constexpr Offset golden_ratio = 0x9e3779b97f4a7c15;
        return number * golden_ratio >> hash_shift_;
    }
    Queue& queue_of(const Page& page) { return page.kept_ ? kept_ : fresh_; }
    // Whether it may go out of turn.
    [[nodiscard]] bool is_spare(const Page& page) const {
        return page.next_ != nullptr && !page.kept_ && !page.reused_ &&
               page.young_until_ <= claims_;
    }
    std::span<Page> block(std::size_t index) {
        return std::span(pages_).subspan(index << block_bits_, block_size());
    }
    Page& take_victim();
    Page* take_from_home(Offset number);
    std::size_t make_home(Offset file_block);
    void forget(Page& page);

    std::vector<Page> pages_;
    std::vector<Page*> buckets_;
    // The numbers of some pages that were read and evicted of late. One that comes back was needed
    // twice: that lets in a new working set that is larger than `fresh`.
    std::vector<Offset> ghosts_;
    unsigned hash_shift_;
    unsigned block_bits_;
    std::vector<Offset> tenants_;    // for each block of frames, the block of the file
    std::vector<std::size_t> homes_; // the reverse, by remainder; true only if `tenants_` agrees
    std::size_t latest_home_ = 0;
    std::uint64_t claims_ = 0;
    Queue fresh_;
    Queue kept_;
};

} // namespace cache
