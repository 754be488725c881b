// The capabilities whose bytes the host reaches by itself (idl/lease.idl). What it writes is
// learnt by asking, so each question first brings the table's `written` flags up to date.
#pragma once

#include <map>

#include "libfs/server/exports/capability_table.h"

namespace fs {

class Leases {
public:
    explicit Leases(const CapabilityTable& table) : table_(table) {}

    // Gives the capability a lease, or names the one that it has. The Lessor knows a reserve by
    // right_change among its rights.
    [[nodiscard]] Result<std::uint64_t> grant(Capability& capability, bool is_reserve = false);

    // Returns once the host has let go.
    void recall(const Capability& capability) {
        if (!by_capability_.empty()) [[unlikely]] {
            end(capability);
        }
    }

    // These two cover `ancestor` and its descendants.
    void recall_beneath(const Capability& ancestor) {
        if (!by_capability_.empty()) [[unlikely]] {
            for (const Capability* at = &ancestor; at != nullptr; at = at->next_beneath(ancestor)) {
                end(*at);
            }
        }
    }
    void collect_beneath(const Capability& ancestor);

private:
    struct Lease {
        Capability* capability;
        std::uint64_t number;
    };

    void end(const Capability& capability);

    const CapabilityTable& table_;
    std::map<const Capability*, Lease> by_capability_;
};

} // namespace fs
