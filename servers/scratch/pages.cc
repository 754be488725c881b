#include "servers/scratch/pages.h"

#include <algorithm>
#include <cstring>

namespace scratch {

// The first page with this number or a higher one.
Pages::Iterator Pages::from(Offset number) {
    if (latest_ != pages_.end() && latest_->first + 1 == number) {
        ++latest_;
    } else if (latest_ == pages_.end() || latest_->first != number) {
        latest_ = pages_.lower_bound(number);
    }
    return latest_;
}

std::byte* Pages::find(Offset number) {
    const auto page = from(number);
    return page != pages_.end() && page->first == number ? page->second : nullptr;
}

// Null if there is no room. The page holds whatever it held before.
std::byte* Pages::add(Offset number) {
    auto* bytes = static_cast<std::byte*>(pool().allocate(page_size));
    latest_ = pages_.emplace_hint(latest_, number, bytes);
    if (pool().is_overdrawn()) {
        erase(latest_, std::next(latest_));
        return nullptr;
    }
    return bytes;
}

void Pages::erase(Iterator first, Iterator last) {
    while (first != last) {
        pool().release(first->second, page_size);
        first = pages_.erase(first);
    }
    latest_ = last;
}

volume::Piece Pages::locate(Offset offset) {
    const auto page = from(offset / page_size);
    const Offset start = page != pages_.end() ? page->first * page_size : fs::max_offset;
    return start > offset ? volume::Piece::hole(start - offset)
                          : volume::Piece::kept(start + page_size - offset);
}

void Pages::read(Offset offset, fs::Bytes buffer) {
    std::memcpy(buffer.data(), find(offset / page_size) + offset % page_size, buffer.size());
}

std::size_t Pages::write(Offset offset, fs::ConstBytes data) {
    std::size_t done = 0;
    while (done < data.size()) {
        const Offset number = (offset + done) / page_size;
        const std::size_t skipped = (offset + done) % page_size;
        const std::size_t count = std::min(data.size() - done, page_size - skipped);
        std::byte* page = find(number);
        if (page == nullptr) {
            page = add(number);
            if (page == nullptr) {
                break;
            }
            std::memset(page, 0, count < page_size ? page_size : 0);
        }
        std::memcpy(page + skipped, &data[done], count);
        done += count;
    }
    return done;
}

void Pages::punch(Offset start, Offset end) {
    const Offset first_whole = (start + page_size - 1) / page_size;
    if (first_whole < end / page_size) {
        erase(pages_.lower_bound(first_whole), pages_.lower_bound(end / page_size));
    }
    for (const Offset number : {start / page_size, (end - 1) / page_size}) {
        if (std::byte* page = find(number)) {
            const Offset base = number * page_size;
            std::fill(page + (std::max(start, base) - base),
                      page + std::min<Offset>(end - base, page_size), std::byte{});
        }
    }
}

Result<void> Pages::allocate(Offset start, Offset end) {
    const Offset first = start / page_size;
    const Offset last = (end + page_size - 1) / page_size;
    const Offset present = std::distance(pages_.lower_bound(first), pages_.lower_bound(last));
    if (last - first - present > pool().free_pages()) {
        return fs::fail(fs::Error::no_space);
    }
    Pages added(pool());
    for (Offset number = first; number < last; ++number) {
        if (find(number) == nullptr) {
            std::byte* page = added.add(number);
            if (page == nullptr) {
                return fs::fail(fs::Error::no_space);
            }
            std::memset(page, 0, page_size);
        }
    }
    pages_.merge(added.pages_);
    latest_ = pages_.end();
    return {};
}

} // namespace scratch
