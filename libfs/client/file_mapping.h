// A stretch of a file in this task's address space, paged in on demand.
//
// A page is the server's own, and so coherent with every other reader and writer, if it lies whole
// and aligned in the route. Any other is a *copy*. A shared mapping keeps a twin of each copy as it
// was read, and write_back() merges only the bytes that differ from it into the file, so it keeps
// what others have written to the same page. Touching a page that lies behind the file's end ends
// the task.
#pragma once

#include <task/pager.h>

#include <memory>

#include "libfs/client/handle.h"

namespace fs {

class FileMapping final : task::PagedRegion {
public:
    struct Access {
        bool readable;
        bool writable;
        bool shared;
    };

    // `file` is the mapping's own, since another thread uses it; if it is closed, the pages are
    // zeros. `offset` and `size` are whole pages.
    [[nodiscard]] static Result<std::unique_ptr<FileMapping>>
    create(Handle file, Offset offset, std::size_t size, Access access);
    ~FileMapping();

    [[nodiscard]] Bytes bytes() const { return bytes_; }
    [[nodiscard]] bool all_removed() const { return removed_ == pages_.size(); }

    // Each takes whole pages, of which it minds those that are the mapping's.
    // After write_back(), the copies are read anew when next touched. remove() removes the
    // pages even if their changes can't be stored.
    [[nodiscard]] Result<void> write_back(Bytes range);
    [[nodiscard]] Result<void> remove(Bytes range);

    // Each gives input_output if stores were lost with a server. Nothing may follow close().
    [[nodiscard]] Result<void> flush() const;
    [[nodiscard]] Result<void> close() { return file_.close(); }

private:
    enum class Page : std::uint8_t { absent, copied, stale, removed };

    FileMapping(Handle file, Offset offset, std::size_t size, std::size_t shift, Access access);

    Answer resolve(std::byte* page, l4::Word access) override;
    [[nodiscard]] Result<void> share(std::size_t index, bool writing);
    [[nodiscard]] Result<void> copy(std::size_t index);
    [[nodiscard]] Result<std::size_t> read(Offset offset, Bytes buffer);
    [[nodiscard]] Result<void> store_changes(std::size_t index);
    [[nodiscard]] std::pair<std::size_t, std::size_t> indices(Bytes range) const;

    [[nodiscard]] bool has_twins() const { return access_.shared && access_.writable; }
    [[nodiscard]] Bytes page(std::size_t index) const;
    [[nodiscard]] Bytes copy_of(std::size_t index) const;
    [[nodiscard]] Bytes twin_of(std::size_t index) const;

    Handle file_;
    Offset offset_;
    Access access_;
    Bytes bytes_;
    Bytes copies_; // each page's copy, and behind it its twin
    std::vector<Page> pages_;
    std::size_t removed_ = 0;
    bool all_shared_ = true; // so far, so that the server may map a page's neighbours too
    bool server_maps_ = true;
};

} // namespace fs
