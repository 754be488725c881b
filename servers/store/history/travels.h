// How far versions have travelled. See docs/internals/store-transfer.md.
#pragma once

#include "servers/store/store.h"

namespace store {

enum class Travelled : std::uint8_t { same, changed, never, blank };

// What travels of a version: its origin, if it has one.
[[nodiscard]] Version& lasting_files_of(Lineage& lineage, std::string_view name);
// The version must exist, and all must have been written back.
[[nodiscard]] Result<Travelled> how_travelled(Store& store, std::string_view name);
// The versions whose bases are related to it, the closest first.
[[nodiscard]] std::vector<std::string> nearest_bases(Lineage& lineage, std::string_view name);

} // namespace store
