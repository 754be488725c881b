// The pages that each capability's holder may have mapped, so that they can be taken back.
//
// Unmapping takes a page from everybody. Those who still have a right to it fault and get it again.
#pragma once

#include <l4/types.h>

#include <map>
#include <vector>

#include "libfs/server/exports/capability_table.h"

namespace fs {

class Mappings {
public:
    // Call it before the pages go out.
    void add(const Capability& capability, l4::Fpage pages);

    void recall(const Capability& capability) {
        if (!by_capability_.empty()) {
            recall_pages(capability);
        }
    }

    // Makes the next write through `ancestor` or its descendants fault, and so be noticed.
    void protect_beneath(const Capability& ancestor);

private:
    struct Pages {
        std::vector<l4::Fpage> all;
        std::vector<l4::Fpage> writable;
    };

    void recall_pages(const Capability& capability);
    void recall_all_of(Account account);

    std::map<const Capability*, Pages> by_capability_;
    std::map<Account, std::size_t> counts_; // of the fpages in `all`
};

} // namespace fs
