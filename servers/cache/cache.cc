#include "servers/cache/cache.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cache {
namespace {

using fs::Error;
using fs::fail;

std::size_t pages_touched(Extent range) {
    return (range.offset + range.length - 1) / page_size - range.offset / page_size + 1;
}

} // namespace

Cache::Cache(block::Device& below, Offset block_size, Memory memory, WriteQueue* queue)
    : below_(below), queue_(queue), size_(below.size()),
      sector_size_(std::bit_floor(std::clamp<Offset>(block_size, small_sector, page_size))),
      pool_(memory.frames), staging_(memory.staging), recall_(memory.recall) {
    streams_.fill(Page::unused);
}

Result<ConstBytes> Cache::read(Offset offset, Bytes buffer) {
    if (offset >= size_) {
        return ConstBytes{};
    }
    buffer = inside(offset, buffer);
    // While the bytes so far lie in one stretch of frames, they are not copied.
    const std::byte* found = buffer.data();
    std::size_t done = 0;
    const auto gather = [&] {
        if (found != buffer.data()) {
            std::memcpy(buffer.data(), std::exchange(found, buffer.data()), done);
        }
    };
    while (done < buffer.size()) {
        const Offset number = (offset + done) / page_size;
        Piece piece = piece_at(offset + done, buffer.size() - done);
        Page* page = pool_.find(number);
        if (page == nullptr || (page->valid != all_sectors && (touched(piece) & ~page->valid) != 0))
            [[unlikely]] {
            gather(); // before their pages are evicted
            const auto fetched = fetch(number, piece, offset + buffer.size());
            if (!fetched) {
                if (done == 0) {
                    return fail(fetched.error());
                }
                break;
            }
            page = *fetched;
        }
        page->note_read(piece.start, piece.end);
        const std::byte* bytes = &page->bytes()[piece.start];
        if (done == 0) {
            found = bytes;
        } else if (bytes != found + done) {
            gather();
            std::memcpy(&buffer[done], bytes, piece.end - piece.start);
        }
        done += piece.end - piece.start;
    }
    return ConstBytes(found, done);
}

Result<std::size_t> Cache::write(Offset offset, ConstBytes data) {
    if (offset >= size_) {
        return fail(Error::no_space);
    }
    data = data.first(std::min(data.size(), size_ - offset));
    for (std::size_t done = 0; done < data.size();) {
        const Piece piece = piece_at(offset + done, data.size() - done);
        if (const auto put = write_piece((offset + done) / page_size, piece, &data[done]); !put) {
            return done == 0 ? fail(put.error()) : Result<std::size_t>(done);
        }
        done += piece.end - piece.start;
    }
    return data.size();
}

Result<void> Cache::write_piece(Offset number, Piece piece, const std::byte* data) {
    Page* page = pool_.find(number);
    if (page == nullptr || page->dirty == 0) {
        TRY(make_room());
    }
    Sectors partial = 0;
    if (piece.start % sector_size_ != 0) {
        partial |= touched({piece.start, piece.start + 1});
    }
    if (piece.end % sector_size_ != 0 && number * page_size + piece.end != size_) {
        partial |= touched({piece.end - 1, piece.end});
    }
    if (page == nullptr && partial != 0 && read_ahead_of_writer(number)) {
        page = pool_.find(number);
    } else if (page == nullptr) {
        page = &claim(number);
        pool_.release(*page);
    }
    TRY(complete(*page, partial));
    std::memcpy(&page->bytes()[piece.start], data, piece.end - piece.start);
    mark_dirty(*page, touched(piece));
    return {};
}

void Cache::mark_dirty(Page& page, Sectors sectors) {
    if (page.dirty == 0) {
        pool_.hold(page);
        dirty_.push_back(&page);
    }
    page.valid |= sectors;
    page.dirty |= sectors;
}

Result<Bytes> Cache::map(Offset offset, bool writable) {
    if (const Page* known = pool_.find(offset / page_size);
        writable && (known == nullptr || known->dirty == 0)) {
        TRY(make_room());
    }
    static_cast<void>(complete_around(offset / page_size)); // fetch() narrows a failure down
    Piece piece{0, page_size};
    Page& page = *TRY(fetch(offset / page_size, piece, offset + page_size));
    if (piece.end != page_size) {
        return fail(Error::input_output);
    }
    page.note_read(0, page_size);
    page.mapped = std::max<std::uint16_t>(page.mapped, 1);
    if (writable) {
        page.writable = true;
        mark_dirty(page, all_sectors);
    }
    return page.bytes();
}

Result<Bytes> Cache::map_block(Extent block) {
    const Offset first = block.offset / page_size;
    const Page* known = pool_.find(first);
    const std::size_t count = block.length / page_size;
    if (known == nullptr) {
        return fail(Error::out_of_range);
    }
    const std::span pages = pool_.frames_around(*known, count);
    for (std::size_t index = count; index-- > 0;) {
        if (index >= pages.size() || pages[index].number() != first + index) {
            return fail(Error::out_of_range);
        }
    }
    for (Page& page : pages) {
        if (page.valid != all_sectors && !complete_around(page.number())) {
            return fail(Error::out_of_range);
        }
        page.note_read(page_size, page_size); // read, but not again
        page.mapped = std::max<std::uint16_t>(page.mapped, count);
    }
    return Bytes{pages.front().bytes().data(), block.length};
}

// What lies behind the file's end is zeros, and never needs reading.
Page& Cache::claim(Offset number) {
    Page& page = pool_.claim(number);
    if (page.mapped != 0) { // its neighbours are next, and one Unmap is much cheaper than many
        const std::span pages = pool_.frames_around(page, page.mapped);
        recall_({pages.front().bytes().data(), pages.size() * page_size}, false);
        for (Page& neighbour : pages) {
            neighbour.mapped = 0;
            neighbour.writable = false;
        }
    }
    if (const std::size_t length = inside(page.offset(), page.bytes()).size(); length < page_size) {
        std::ranges::fill(page.bytes().subspan(length), std::byte{});
        page.valid = ~touched({0, length});
    }
    return page;
}

Result<void> Cache::pin(Extent range) {
    if (range.length == 0 || range.offset >= size_ || range.length > size_ - range.offset) {
        return fail(Error::out_of_range);
    }
    if (pins_.size() == max_pins || pinned_pages_ + pages_touched(range) > pool_.size() / 8) {
        return fail(Error::no_space);
    }
    pins_.push_back(range);
    pinned_pages_ += pages_touched(range);
    return {};
}

Result<void> Cache::unpin(Extent range) {
    const auto found = std::ranges::find(pins_, range);
    if (found == pins_.end()) {
        return fail(Error::not_found);
    }
    pins_.erase(found);
    pinned_pages_ -= pages_touched(range);
    return {};
}

Sectors Cache::pinned(const Page& page) const {
    Sectors sectors = 0;
    for (const Extent& pin : pins_) {
        const Offset start = std::max(pin.offset, page.offset());
        const Offset end = std::min(pin.offset + pin.length, page.offset() + page_size);
        if (start < end) {
            sectors |= touched(piece_at(start, end - start));
        }
    }
    return sectors;
}

} // namespace cache
