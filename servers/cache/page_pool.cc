#include "servers/cache/page_pool.h"

#include <bit>
#include <utility>

namespace cache {

PagePool::PagePool(fs::Bytes frames)
    : pages_(frames.size() / page_size), buckets_(std::bit_ceil(pages_.size())),
      ghosts_(buckets_.size(), Page::unused), hash_shift_(64 - std::countr_zero(buckets_.size())) {
    for (Queue* queue : {&fresh_, &kept_}) {
        queue->head.next_ = queue->head.previous_ = &queue->head;
    }
    for (std::size_t index = 0; index < pages_.size(); ++index) {
        pages_[index].frame_ = &frames[index * page_size];
        release(pages_[index]);
    }
}

void PagePool::hold(Page& page) {
    page.previous_->next_ = page.next_;
    page.next_->previous_ = page.previous_;
    page.next_ = page.previous_ = nullptr;
    --queue_of(page).size;
}

void PagePool::release(Page& page) {
    Queue& queue = queue_of(page);
    page.next_ = &queue.head;
    page.previous_ = queue.head.previous_;
    page.previous_->next_ = queue.head.previous_ = &page;
    ++queue.size;
}

Page& PagePool::take_victim() {
    for (;;) {
        const bool from_fresh = fresh_.size > size() / 4 || kept_.size == 0;
        Page& page = *(from_fresh ? fresh_ : kept_).head.next_;
        hold(page);
        if (!std::exchange(page.reused_, false)) {
            return page;
        }
        page.kept_ = true;
        release(page);
    }
}

void PagePool::forget(Page& page) {
    const std::size_t bucket = hash(page.number_);
    Page** link = &buckets_[bucket];
    while (*link != &page) {
        link = &(*link)->next_in_bucket_;
    }
    *link = page.next_in_bucket_;
    if (page.read_end_ != 0) {
        ghosts_[bucket] = page.number_;
    }
}

Page& PagePool::claim(Offset number) {
    const std::size_t bucket = hash(number);
    const bool returns = ghosts_[bucket] == number;
    Page& page = take_victim();
    if (page.number_ != Page::unused) {
        forget(page);
    }
    page.valid = 0;
    page.kept_ = false;
    page.reused_ = returns;
    page.read_end_ = 0;
    page.number_ = number;
    page.next_in_bucket_ = std::exchange(buckets_[bucket], &page);
    return page;
}

} // namespace cache
