// The cache's pages: finding one, and choosing which to give up.
//
// A clean page waits in one of two queues. It starts in `fresh`, and moves to `kept` only if its
// bytes were read more than once. `kept` gives pages up only while `fresh` has a quarter of the
// pool or less, so a copy of any size passes through `fresh` and leaves the rest alone. A hit only
// sets a flag: the queues are touched at eviction. Dirty pages are in neither queue.
#pragma once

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
    Sectors dirty = 0;    // a part of `valid`
    bool mapped = false;  // a client may have it
    bool refused = false; // its last write-back failed

private:
    friend class PagePool;

    bool reused_ = false;
    bool kept_ = false;
    std::uint16_t read_end_ = 0;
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
    Page& take_victim();
    void forget(Page& page);

    std::vector<Page> pages_;
    std::vector<Page*> buckets_;
    // The numbers of some pages that were read and evicted of late. One that comes back was needed
    // twice: that lets in a new working set that is larger than `fresh`.
    std::vector<Offset> ghosts_;
    unsigned hash_shift_;
    Queue fresh_;
    Queue kept_;
};

} // namespace cache
