// Reading from below. A miss reads what was asked for. One at the page where an earlier read from
// below ended shows a sequential reader, and reads ahead. A request that fails is narrowed to pages
// and then to sectors, so that a bad sector costs no byte but its own.
#include <algorithm>
#include <bit>
#include <cstring>

#include "servers/cache/cache.h"

namespace cache {

// Gives the page with `piece` valid, which is cut short before a sector that can't be read.
Result<Page*> Cache::fetch(Offset number, Piece& piece, Offset request_end) {
    if (pool_.find(number) == nullptr) {
        read_pages(number, pages_to_read(number, request_end));
    }
    Page& page = *pool_.find(number);
    if (const auto completed = complete(page, touched(piece)); !completed) {
        const Sectors missing = touched(piece) & ~page.valid;
        piece.end = std::countr_zero(missing) * small_sector;
        if (piece.end <= piece.start) {
            return fs::fail(completed.error());
        }
    }
    return &page;
}

std::size_t Cache::pages_to_read(Offset number, Offset request_end) {
    const Offset window = std::min(max_request / page_size, pool_.size() / 4);
    Offset end = std::min(number + window, (size_ - 1) / page_size + 1);
    auto* stream = std::ranges::find(streams_, number);
    if (stream == streams_.end()) {
        stream = &streams_[oldest_stream_++ % streams_.size()];
        end = std::min(end, (request_end - 1) / page_size + 1);
    }
    Offset next = number + 1;
    while (next < end && pool_.find(next) == nullptr) {
        ++next;
    }
    const std::size_t count = next - number;
    // The reader will pass pages that are here already without a miss.
    while (next < number + 2 * window && pool_.find(next) != nullptr) {
        ++next;
    }
    *stream = next;
    return count;
}

// For a page that is not here, and that a write of part of a sector needs. Small files that are
// written one after another each end so, and then share a request. False if it read nothing.
bool Cache::read_ahead_of_writer(Offset number) {
    const Offset window = std::min<Offset>(16, pool_.size() / 4);
    const Offset earlier_end = std::exchange(ragged_end_, number + 1);
    if (number < earlier_end || number - earlier_end >= window) {
        return false;
    }
    const Offset end = std::min(number + window, (size_ - 1) / page_size + 1);
    while (ragged_end_ < end && pool_.find(ragged_end_) == nullptr) {
        ++ragged_end_;
    }
    read_pages(number, ragged_end_ - number);
    return true;
}

// None of the pages is here. Afterwards all are, but with nothing read if it failed.
void Cache::read_pages(Offset first, std::size_t count) {
    std::array<Page*, max_request / page_size> claimed{};
    const std::span pages = std::span(claimed).first(count);
    bool adjacent = true;
    for (std::size_t index = 0; index < count; ++index) {
        pages[index] = &claim(first + index);
        adjacent &= pages[index]->bytes().data() == pages[0]->bytes().data() + index * page_size;
    }
    std::byte* target = adjacent ? pages[0]->bytes().data() : staging_.data();
    const Offset offset = first * page_size;
    const auto read = below_.read(offset, inside(offset, {target, count * page_size}));
    for (Page* page : pages) {
        if (read && !adjacent) {
            const Bytes bytes = inside(page->offset(), page->bytes());
            std::memcpy(bytes.data(), target + (page->offset() - offset), bytes.size());
        }
        page->valid = read ? all_sectors : page->valid;
        pool_.release(*page);
    }
}

// Makes the `needed` sectors valid, in order, up to the first that can't be read.
Result<void> Cache::complete(Page& page, Sectors needed) {
    if ((needed & ~page.valid) == 0) {
        return {};
    }
    const auto whole = read_piece(page, {0, page_size});
    if (whole || sector_size_ == page_size) {
        return whole;
    }
    for (std::size_t start = 0; start < page_size; start += sector_size_) {
        const Piece sector{start, start + sector_size_};
        if ((touched(sector) & needed & ~page.valid) != 0) {
            TRY(read_piece(page, sector));
        }
    }
    return {};
}

// If the page is here in part, completes it and its neighbours that are, by one request. Small
// files leave many such pages side by side.
Result<void> Cache::complete_around(Offset number) {
    const auto partial = [this](Offset other) {
        Page* page = pool_.find(other);
        return page != nullptr && page->valid != all_sectors ? page : nullptr;
    };
    if (partial(number) == nullptr) {
        return {};
    }
    constexpr Offset reach = max_request / page_size;
    Offset first = number - number % reach;
    Offset last = first + reach - 1;
    for (; partial(first) == nullptr; ++first) {
    }
    for (; partial(last) == nullptr; --last) {
    }
    const Bytes bytes = inside(first * page_size, staging_.first((last + 1 - first) * page_size));
    TRY(below_.read(first * page_size, bytes));
    for (Offset other = first; other <= last; ++other) {
        if (Page* page = partial(other)) {
            const Bytes rest = bytes.subspan((other - first) * page_size);
            merge(*page, 0, rest.first(std::min(rest.size(), page_size)));
        }
    }
    return {};
}

Result<void> Cache::read_piece(Page& page, Piece piece) {
    const Offset offset = page.offset() + piece.start;
    const Bytes bytes = inside(offset, staging_.first(piece.end - piece.start));
    TRY(below_.read(offset, bytes));
    merge(page, piece.start, bytes);
    return {};
}

// Sectors that are valid already may be newer than those from below, and stay as they are.
void Cache::merge(Page& page, std::size_t start, ConstBytes bytes) {
    for (std::size_t done = 0; done < bytes.size(); done += sector_size_) {
        if ((page.valid & touched({start + done, start + done + 1})) == 0) {
            std::memcpy(&page.bytes()[start + done], &bytes[done],
                        std::min(sector_size_, bytes.size() - done));
        }
    }
    page.valid |= touched({start, start + bytes.size()});
}

} // namespace cache
