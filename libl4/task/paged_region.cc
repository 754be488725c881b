#include <task/memory.h>
#include <task/pager.h>

#include "libl4/task/lock.h"
#include "libl4/task/runtime.h"

namespace task {
namespace {

// The pager takes it only for faults in the arena, and no holder causes one of those.
runtime::Lock regions_lock;
PagedRegion* regions = nullptr;

} // namespace

PagedRegion::PagedRegion(std::size_t size) : space_(reserve(size)) {
    const runtime::Locked locked{regions_lock};
    next_ = regions;
    regions = this;
}

PagedRegion::~PagedRegion() {
    {
        const runtime::Locked locked{regions_lock};
        PagedRegion** link = &regions;
        while (*link != this) {
            link = &(*link)->next_;
        }
        *link = next_;
    }
    release(space_);
}

PagedRegion* PagedRegion::find(l4::Word address) {
    if (regions == nullptr || !layout::arena.contains(address)) {
        return nullptr;
    }
    const runtime::Locked locked{regions_lock};
    PagedRegion* region = regions;
    while (region != nullptr &&
           address - reinterpret_cast<l4::Word>(region->space_.data()) >= region->space_.size()) {
        region = region->next_;
    }
    return region;
}

bool PagedRegion::contains(const void* address) {
    return find(reinterpret_cast<l4::Word>(address)) != nullptr;
}

std::optional<PagedRegion::Answer> PagedRegion::dispatch(l4::Word address, l4::Word access) {
    PagedRegion* region = find(address);
    if (region == nullptr) {
        return std::nullopt;
    }
    return region->resolve(reinterpret_cast<std::byte*>(address & ~(page_size - 1)), access);
}

} // namespace task
