#include "libfs/server/claims.h"

#include <map>

namespace fs {
namespace {

std::map<std::pair<std::uint64_t, Account>, Claim>& claims() {
    static std::map<std::pair<std::uint64_t, Account>, Claim> by_file_and_owner;
    return by_file_and_owner;
}

} // namespace

Result<void> enter_claim(std::uint64_t identity, const Claim& claim) {
    auto& all = claims();
    for (auto at = all.lower_bound({identity, 0}); at != all.end() && at->first.first == identity;
         ++at) {
        const Claim& other = at->second;
        if (other.owner != claim.owner && (other.writes || claim.writes) &&
            other.range.offset < claim.range.offset + claim.range.length &&
            claim.range.offset < other.range.offset + other.range.length) {
            return fail(Error::busy);
        }
    }
    all.erase({identity, claim.owner});
    if (claim.range.length != 0) {
        all.emplace(std::pair(identity, claim.owner), claim);
    }
    return {};
}

void forget_claims_of(Account owner) {
    std::erase_if(claims(), [&](const auto& entry) { return entry.second.owner == owner; });
}

} // namespace fs
