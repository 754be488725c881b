// What a file does for idl/lease.idl if its bytes lie with the host.
#pragma once

#include "libfs/client/capability.h"

namespace fs {

class Lessor {
public:
    [[nodiscard]] virtual Result<std::uint64_t> grant(Rights rights, const Layout& layout) = 0;

    // Both say whether the host has written under the lease since the last question. After
    // revoke(), it no longer touches those bytes.
    [[nodiscard]] virtual bool collect(std::uint64_t lease) = 0;
    [[nodiscard]] virtual bool revoke(std::uint64_t lease) = 0;

    [[nodiscard]] virtual Result<Offset> measure(std::uint64_t lease, bool stops) = 0;

protected:
    ~Lessor() = default;
};

} // namespace fs
