// A write-back page cache over a file of a fixed size. It knows nothing of IPC.
//
// Each page knows which of its sectors are valid and which are dirty, so a whole sector is written
// without a read, and only written sectors go below. Dirty sectors go there at any time and in any
// order, unless they are pinned; flush() is the only barrier.
//
// At most a quarter of the pages are dirty, and only clean ones are evicted. So a read never has to
// write, and a sector whose write-back failed can stay dirty until one succeeds. Pins cover at most
// an eighth, so writing back always makes room.
#pragma once

#include <array>

#include "libfs/block/device.h"
#include "servers/cache/page_pool.h"

namespace cache {

using fs::Bytes;
using fs::ConstBytes;
using fs::Extent;
using fs::Result;

// A way to have many short writes to the file below in flight together.
class WriteQueue {
public:
    static constexpr std::size_t max_writes = 64;
    static constexpr std::size_t max_bytes = 252 << 10; // of them all

    struct Write {
        Offset offset;
        ConstBytes bytes;
        Result<void> result;
    };

    [[nodiscard]] virtual bool is_worthwhile() = 0;
    virtual void write_all(std::span<Write> writes) = 0;

protected:
    ~WriteQueue() = default;
};

class Cache {
public:
    static constexpr std::size_t min_pages = 16;
    static constexpr std::size_t max_request = 256 << 10; // to the file below
    static constexpr std::size_t max_pins = 256;

    struct Memory {
        Bytes frames;  // min_pages or more
        Bytes staging; // max_request bytes, for requests whose pages lie apart
        // Takes an fpage of frames back from all who have them mapped; or only their right to
        // write.
        void (*recall)(Bytes frames, bool only_writing) = nullptr;
    };

    // Requests below are in whole blocks of `block_size`, or in pages if those are smaller.
    Cache(block::Device& below, Offset block_size, Memory memory, WriteQueue* queue = nullptr);

    [[nodiscard]] Offset size() const { return size_; }

    // Up to buffer.size() bytes: in `buffer`, or where they lie until the next call. Like write(),
    // it stops short at the file's end or an error, and fails only if it moves no byte.
    [[nodiscard]] Result<ConstBytes> read(Offset offset, Bytes buffer);
    [[nodiscard]] Result<std::size_t> write(Offset offset, ConstBytes data);

    // The frame of the whole page at `offset`, for clients to map. A writable one is dirty from now
    // on, and is recalled for writing before it is written back, so no later write goes unnoticed.
    [[nodiscard]] Result<Bytes> map(Offset offset, bool writable);

    // The frames of several whole pages, for clients to read. The size of `block` is a power of two
    // up to max_block(), and its offset a multiple of that. out_of_range unless all its pages are
    // here and lie in order: this evicts nothing.
    [[nodiscard]] Result<Bytes> map_block(Extent block);
    [[nodiscard]] std::size_t max_block() const { return pool_.block_size() * page_size; }

    // busy if only pinned sectors stay dirty. Once a flush below has failed with writes in its
    // care, nobody can say which it lost, and every flush fails.
    [[nodiscard]] Result<void> flush();

    // Whether all that was ever written is known to be durable.
    [[nodiscard]] bool settled() const { return dirty_.empty() && !unflushed_ && !lost_; }

    [[nodiscard]] bool has_pins() const { return !pins_.empty(); }
    [[nodiscard]] Result<void> pin(Extent range);
    [[nodiscard]] Result<void> unpin(Extent range);

private:
    // A part of a page.
    struct Piece {
        std::size_t start;
        std::size_t end;
    };

    // Sectors that follow each other in the file, and go below in one request.
    struct Run {
        Offset offset = 0;
        Offset end = 0;
        const std::byte* frame = nullptr; // where they all lie, or null if they are in staging_
        bool is_retry = false;
    };

    // One pass over the dirty pages.
    struct Sweep {
        Run run;
        Result<void> result;
        unsigned failures_in_a_row = 0;
        std::vector<WriteQueue::Write> waiting; // runs that are to go below together
        std::size_t waiting_bytes = 0;
    };

    [[nodiscard]] static Piece piece_at(Offset offset, std::size_t length) {
        const std::size_t start = offset % page_size;
        return {start, std::min(start + length, page_size)};
    }

    // The sectors that a piece, which is not empty, touches.
    [[nodiscard]] Sectors touched(Piece piece) const {
        const std::size_t first = (piece.start & -sector_size_) / small_sector;
        const std::size_t end = ((piece.end + sector_size_ - 1) & -sector_size_) / small_sector;
        return static_cast<Sectors>((1U << end) - (1U << first));
    }

    // The front of `bytes` that lies inside the file, if they start at `offset`.
    [[nodiscard]] Bytes inside(Offset offset, Bytes bytes) const {
        return bytes.first(std::min(bytes.size(), size_ - offset));
    }

    // cache.cc
    Result<void> write_piece(Offset number, Piece piece, const std::byte* data);
    Page& claim(Offset number);
    void mark_dirty(Page& page, Sectors sectors);
    [[nodiscard]] Sectors pinned(const Page& page) const;

    // fill.cc
    Result<Page*> fetch(Offset number, Piece& piece, Offset request_end);
    std::size_t pages_to_read(Offset number, Offset request_end);
    bool read_ahead_of_writer(Offset number);
    void read_pages(Offset first, std::size_t count);
    Result<void> complete(Page& page, Sectors needed);
    Result<void> complete_around(Offset number);
    Result<void> read_piece(Page& page, Piece piece);
    void merge(Page& page, std::size_t start, ConstBytes bytes);

    // write_back.cc
    Result<void> make_room();
    Result<void> write_back();
    void add_page(Sweep& sweep, Page& page);
    void extend(Run& run, const Page& page, Piece piece);
    void finish_run(Sweep& sweep);
    void write_waiting(Sweep& sweep);
    void note_result(Sweep& sweep, const WriteQueue::Write& write);

    block::Device& below_;
    WriteQueue* queue_;
    Offset size_;
    std::size_t sector_size_;
    PagePool pool_;
    Bytes staging_;
    void (*recall_)(Bytes frames, bool only_writing);

    std::array<Offset, 16> streams_{}; // the page at which each recent reader would next miss
    std::size_t oldest_stream_ = 0;
    Offset ragged_end_ = Page::unused; // behind what was last read for a write

    std::vector<Page*> dirty_;
    Offset resume_at_ = 0;
    bool unflushed_ = false;
    bool lost_ = false;

    std::vector<Extent> pins_;
    std::size_t pinned_pages_ = 0;
};

} // namespace cache
