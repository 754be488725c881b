// What the dispatcher tells the transfers that a server makes for its client.
#pragma once

#include "libfs/common/types.h"

namespace fs {

// The window through which the latest request came. It is never lent to a server below, since
// taking a page back from that would take it from the client too.
inline ConstBytes clients_window;

} // namespace fs
