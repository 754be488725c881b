// Address space whose faults the task answers itself, on its local pager thread.
#pragma once

#include <l4/types.h>

#include <cstddef>
#include <optional>
#include <span>

namespace task {

class PagedRegion {
public:
    struct Answer {
        bool resolved;                   // if not, the task ends with a page fault
        std::optional<l4::MapItem> item; // to map to the thread that faulted
    };

    PagedRegion(const PagedRegion&) = delete;
    PagedRegion& operator=(const PagedRegion&) = delete;

    [[nodiscard]] std::span<std::byte> space() const { return space_; }

    // Whether `address` is in some region, and so may lose its page at any moment.
    [[nodiscard]] static bool contains(const void* address);

    // For the local pager. Nothing if the address is in no region.
    [[nodiscard]] static std::optional<Answer> dispatch(l4::Word address, l4::Word access);

protected:
    // Reserves `size` bytes as task::reserve does; space() is empty if that fails.
    explicit PagedRegion(std::size_t size);
    ~PagedRegion();

    // Runs on the pager thread, which must not wait for another: no malloc, and no task::allocate.
    // `access` is of l4::rights.
    virtual Answer resolve(std::byte* page, l4::Word access) = 0;

private:
    static PagedRegion* find(l4::Word address);

    std::span<std::byte> space_;
    PagedRegion* next_ = nullptr;
};

// Puts zeroed memory behind whole pages of a reservation. A region's resolve() may call it.
[[nodiscard]] bool commit(std::span<std::byte> pages);

} // namespace task
