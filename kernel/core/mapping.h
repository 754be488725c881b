// Map, grant and unmap, on fpages.
#pragma once

#include "kernel/core/space.h"

namespace kernel::mapping {

/// Carries out a map or grant item. False when memory ran out, with part of it done.
[[nodiscard]] bool transfer(Space& from, Space& to, l4::MapItem item, l4::Fpage window);

/// Returns the accesses made to the pages, as rights.
Word unmap(Space& space, l4::Fpage page, bool own_too);

/// Enters physical memory into sigma0's space, where all mappings start.
[[nodiscard]] bool provide_physical(Space& sigma0, Region region);

} // namespace kernel::mapping
