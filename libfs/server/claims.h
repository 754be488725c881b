// The claims on this server's files (claim() of idl/capability.idl).
#pragma once

#include "libfs/client/capability.h"
#include "libfs/server/exports/accounts.h"

namespace fs {

// It replaces its owner's earlier claim on the file. An empty one only does that.
[[nodiscard]] Result<void> enter_claim(std::uint64_t identity, const Claim& claim);
void forget_claims_of(Account owner);

// A server claims a file whose mapped pages it keeps (idl/pages.idl) under another number than a
// file that it mounts, and on a byte that no volume reaches.
constexpr Account as_keeper(Account slot) {
    return Accounts::count + slot;
}
constexpr Extent keepers_byte{max_offset - 2, 1};

} // namespace fs
