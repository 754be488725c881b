#include "libfs/server/exports/leases.h"

#include "libfs/server/object.h"

namespace fs {

Result<std::uint64_t> Leases::grant(Capability& capability, bool is_reserve) {
    if (const auto known = by_capability_.find(&capability); known != by_capability_.end()) {
        return known->second.number;
    }
    Lessor* lessor = capability.object->lessor();
    if (lessor == nullptr) {
        return fail(Error::not_supported);
    }
    const ExtentMap map = capability.extents != nullptr
                              ? *capability.extents
                              : ExtentMap::identity(TRY(capability.object->size()));
    const Rights rights = is_reserve
                              ? growth_rights
                              : capability.rights & (protocol::right_read | protocol::right_write);
    const std::uint64_t number = TRY(lessor->grant(rights, {map.start(), map.extents()}));
    by_capability_.emplace(&capability, Lease{&capability, number});
    return number;
}

void Leases::collect_beneath(const Capability& ancestor) {
    if (by_capability_.empty()) {
        return;
    }
    for (const Capability* at = &ancestor; at != nullptr; at = at->next_beneath(ancestor)) {
        const auto found = by_capability_.find(at);
        if (found != by_capability_.end() && at->object->lessor()->collect(found->second.number)) {
            table_.mark_written(*found->second.capability);
        }
    }
}

void Leases::end(const Capability& capability) {
    const auto entry = by_capability_.extract(&capability);
    if (entry && capability.object->lessor()->revoke(entry.mapped().number)) {
        table_.mark_written(*entry.mapped().capability);
    }
}

} // namespace fs
