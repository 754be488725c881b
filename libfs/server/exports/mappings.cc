#include "libfs/server/exports/mappings.h"

#include <l4/syscalls.h>

#include <utility>

namespace fs {
namespace {

// Beyond this an account starts afresh, which bounds what an app can make the server remember.
constexpr std::size_t max_fpages = 32768;

} // namespace

void Mappings::add(const Capability& capability, l4::Fpage pages) {
    std::size_t& count = counts_[capability.account];
    if (count == max_fpages) {
        recall_all_of(capability.account);
    }
    ++count;
    Pages& known = by_capability_[&capability];
    known.all.push_back(pages);
    if ((pages.rights() & l4::rights::write) != 0) {
        known.writable.push_back(pages);
    }
}

void Mappings::recall_pages(const Capability& capability) {
    if (const auto entry = by_capability_.extract(&capability)) {
        counts_[capability.account] -= entry.mapped().all.size();
        for (const l4::Fpage pages : entry.mapped().all) {
            l4::unmap(pages.with_rights(l4::rights::all));
        }
    }
}

void Mappings::recall_all_of(Account account) {
    for (auto next = by_capability_.begin(); next != by_capability_.end();) {
        if (const Capability& capability = *next++->first; capability.account == account) {
            recall_pages(capability);
        }
    }
}

void Mappings::protect_beneath(const Capability& ancestor) {
    for (const Capability* at = &ancestor; at != nullptr; at = at->next_beneath(ancestor)) {
        if (const auto found = by_capability_.find(at); found != by_capability_.end()) {
            for (const l4::Fpage pages : std::exchange(found->second.writable, {})) {
                l4::unmap(pages.with_rights(l4::rights::write));
            }
        }
    }
}

} // namespace fs
