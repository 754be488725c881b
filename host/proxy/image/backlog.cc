#include "host/proxy/image/backlog.h"

#include <algorithm>

namespace proxy {

Backlog::Claim Backlog::begin(Effect effect) {
    using enum Effect;
    Claim claim;
    if (effect == change || effect == last_change) {
        claim.accepted = ++last_;
    } else if (effect == bookkeeping || effect == last_bookkeeping) {
        ++last_;
    }
    const bool is_last = effect == last_change || effect == last_bookkeeping;
    claim.settles = effect == settlement || (is_last && !openers_.are_held());
    if (claim.settles) {
        claim.synced = claim.whole = last_;
    } else if (effect == flush && is_one_volume_) {
        claim.synced = last_;
    }
    return claim;
}

void Backlog::succeed(const Claim& claim) {
    done_ = {std::max(done_.accepted, claim.accepted), std::max(done_.synced, claim.synced),
             std::max(done_.whole, claim.whole)};
}

} // namespace proxy
