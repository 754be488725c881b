// Map, grant and unmap, on fpages.
#pragma once

#include "kernel/core/memory/space.h"

namespace kernel::mapping {

enum class Outcome : std::uint8_t { complete, paused, refused };

/// Carries out a map or grant item from byte `done` of it on, and advances that. It is refused,
/// with part of it done, for want of memory or for a page whose tree cannot take it.
[[nodiscard]] Outcome transfer(Space& from, Space& to, l4::MapItem item, l4::Fpage window,
                               Word& done);

/// Takes `rights` from the pages of `rest`, which it shrinks, until it is empty or it is time to
/// pause. Returns the accesses made to those pages, as rights. The caller flushes the TLB.
Word unmap(Space& space, Region& rest, Word rights, bool own_too, bool& tlb_is_stale);

/// Enters physical memory into sigma0's space, where all mappings start.
[[nodiscard]] bool provide_physical(Space& sigma0, Region region);

} // namespace kernel::mapping
