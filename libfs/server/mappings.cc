#include "libfs/server/mappings.h"

#include <l4/syscalls.h>

#include <utility>

namespace fs {
namespace {

// Beyond this a capability starts afresh, which bounds what a holder can make the server remember.
constexpr std::size_t max_fpages = 8192;

} // namespace

void Mappings::add(const Capability& capability, l4::Fpage pages) {
    if (by_capability_[&capability].all.size() == max_fpages) {
        recall_pages(capability);
    }
    Pages& known = by_capability_[&capability];
    known.all.push_back(pages);
    if ((pages.rights() & l4::rights::write) != 0) {
        known.writable.push_back(pages);
    }
}

void Mappings::recall_pages(const Capability& capability) {
    if (const auto entry = by_capability_.extract(&capability)) {
        for (const l4::Fpage pages : entry.mapped().all) {
            l4::unmap(pages.with_rights(l4::rights::all));
        }
    }
}

void Mappings::protect_beneath(const Capability& ancestor) {
    for (auto& [capability, known] : by_capability_) {
        const Capability* above = capability;
        while (above != nullptr && above != &ancestor) {
            above = above->held_ancestor();
        }
        if (above != nullptr) {
            for (const l4::Fpage pages : std::exchange(known.writable, {})) {
                l4::unmap(pages.with_rights(l4::rights::write));
            }
        }
    }
}

} // namespace fs
