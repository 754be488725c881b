// A file's bytes: a page for each 4 KiB that was written or allocated, and nothing for a hole.
#pragma once

#include "libfs/volume/format.h"
#include "servers/scratch/pool.h"

namespace scratch {

using fs::Offset;
using fs::Result;

class Pages {
public:
    explicit Pages(Pool& pool) : pages_(pool) {}
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages() { erase(pages_.begin(), pages_.end()); }

    [[nodiscard]] Offset allocated() const { return pages_.size() * page_size; }

    // A hole, or the rest of one page.
    [[nodiscard]] volume::Piece locate(Offset offset);
    // Within one page, which exists.
    void read(Offset offset, fs::Bytes buffer);
    // Gives how much there was room for.
    [[nodiscard]] std::size_t write(Offset offset, fs::ConstBytes data);
    void punch(Offset start, Offset end);
    // All of the range, or nothing.
    [[nodiscard]] Result<void> allocate(Offset start, Offset end);

private:
    using Iterator = Map<Offset, std::byte*>::iterator;

    [[nodiscard]] Pool& pool() const { return *pages_.get_allocator().pool; }
    [[nodiscard]] Iterator from(Offset number);
    [[nodiscard]] std::byte* find(Offset number);
    [[nodiscard]] std::byte* add(Offset number);
    void erase(Iterator first, Iterator last);

    Map<Offset, std::byte*> pages_;
    Iterator latest_ = pages_.end(); // spares the search when a file is gone through in order
};

} // namespace scratch
