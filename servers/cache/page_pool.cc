#include "servers/cache/page_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cache {
namespace {

constexpr std::size_t min_blocks = 16;
constexpr std::size_t max_block_size = 256;
constexpr std::size_t candidates = 4; // for a home

// Only at every so many pages can a sequence get a home, so that short ones seldom do.
constexpr Offset homing_interval = 16;

} // namespace

PagePool::PagePool(fs::Bytes frames)
    : pages_(frames.size() / page_size), buckets_(std::bit_ceil(pages_.size())),
      ghosts_(buckets_.size(), Page::unused), hash_shift_(64 - std::countr_zero(buckets_.size())),
      block_bits_(std::bit_width(std::min(pages_.size() / min_blocks, max_block_size)) - 1),
      tenants_(pages_.size() >> block_bits_, Page::unused), homes_(tenants_.size()) {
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

// The best of the next few blocks. Its pages go to the back, or others would take their frames.
std::size_t PagePool::make_home(Offset file_block) {
    const auto spare = [this](const Page& page) { return is_spare(page); };
    const std::size_t first = latest_home_ + 1;
    std::size_t most = 0;
    for (std::size_t next = first; next < first + candidates && most < block_size(); ++next) {
        const std::size_t count = std::ranges::count_if(block(next % tenants_.size()), spare);
        if (count > most || next == first) {
            most = count;
            latest_home_ = next % tenants_.size();
        }
    }
    for (Page& page : block(latest_home_)) {
        if (is_spare(page)) {
            hold(page);
            release(page);
        }
    }
    tenants_[latest_home_] = file_block;
    return latest_home_;
}

Page* PagePool::take_from_home(Offset number) {
    if (fresh_.size <= size() / 4) {
        return nullptr;
    }
    const Offset file_block = number >> block_bits_;
    std::size_t& home = homes_[file_block % homes_.size()];
    if (tenants_[home] != file_block) {
        if (number % homing_interval != 0 || find(number - 1) == nullptr) {
            return nullptr;
        }
        home = make_home(file_block);
    }
    Page& page = block(home)[number % block_size()];
    if (!is_spare(page)) {
        return nullptr;
    }
    hold(page);
    return &page;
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
    Page* at_home = take_from_home(number);
    Page& page = at_home != nullptr ? *at_home : take_victim();
    if (page.number_ != Page::unused) {
        forget(page);
    }
    page.valid = 0;
    page.kept_ = false;
    page.reused_ = returns;
    page.read_end_ = 0;
    page.young_until_ = ++claims_ + size() / 2;
    page.number_ = number;
    page.next_in_bucket_ = std::exchange(buckets_[bucket], &page);
    return page;
}

} // namespace cache
