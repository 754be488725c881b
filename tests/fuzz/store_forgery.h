// Changes a part of a store, and puts right the checksums that lead to it.
#pragma once

#include "servers/store/store.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {

// A line's number says where, and its bytes from the eighth on say how.
void patch(std::span<char> bytes, const Line& line);

// These leave the mounted store stale, so only another mount may follow.
void forge_record(store::Store& store, const Line& line);
// The root record, the manifest, the journal, a summary or a leaf.
void forge_bytes(store::Store& store, const Line& line);

} // namespace fuzz
