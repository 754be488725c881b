// A stretch of a file in this task's address space, paged in on demand.
//
// A shared mapping has a ramdisk's or a cache's own pages where its route reaches them, and
// otherwise those that the file's keeper holds (idl/pages.idl). A private one has *copies*, unless
// it only reads. Touching a page that lies behind the file's end ends the task.
//
// While the program's locks are lost (recovery/lockout.h), a shared mapping gets copies too. Their
// changes never reach the file, and are reported as lost.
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
    // remove() removes the pages even if their changes can't be stored.
    [[nodiscard]] Result<void> write_back(Bytes range);
    [[nodiscard]] Result<void> remove(Bytes range);

    // Makes a shared mapping show the file again, once the lockout is lifted.
    void drop_copies();
    [[nodiscard]] bool take_lost_stores() { return std::exchange(has_lost_stores_, false); }

    // Each gives input_output if stores were lost with a server. Nothing may follow close().
    [[nodiscard]] Result<void> flush() const;
    [[nodiscard]] Result<void> close() { return file_.close(); }

private:
    enum class Page : std::uint8_t { absent, copied, stale, removed };

    FileMapping(Handle file, Offset offset, std::size_t size, std::size_t shift, Access access);

    Answer resolve(std::byte* page, l4::Word access) override;
    [[nodiscard]] Result<void> show(std::size_t index, bool writing);
    [[nodiscard]] Result<void> show_by_route(std::size_t index, bool writing);
    [[nodiscard]] Result<void> show_held(std::size_t index, bool writing);
    [[nodiscard]] Result<void> enlist();
    [[nodiscard]] Result<void> copy(std::size_t index);
    [[nodiscard]] Result<std::size_t> read(Offset offset, Bytes buffer);
    [[nodiscard]] std::pair<std::size_t, std::size_t> indices(Bytes range) const;

    [[nodiscard]] bool stores() const { return access_.shared && access_.writable; }
    [[nodiscard]] Bytes page(std::size_t index) const;
    [[nodiscard]] Bytes copy_of(std::size_t index) const;

    Handle file_;
    FileId mapper_{};
    FileId enlisted_by_{}; // the file's base capability at that time
    Offset offset_;
    Access access_;
    Bytes bytes_;
    Bytes copies_;
    std::vector<Page> pages_;
    std::size_t removed_ = 0;
    unsigned misses_ = 0;    // pages in a row that no route gave
    bool all_shared_ = true; // so far, so that the server may map a page's neighbours too
    bool has_held_pages_ = false;
    bool has_lost_stores_ = false;
};

} // namespace fs
