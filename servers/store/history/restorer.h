// Makes one path of a branch, and all beneath it, what it is in another version.
//
// It works through the volume, as a client would, so all who watch the branch hear of each change.
// A file is replaced at once, by a rename. Only one that nobody else could notice is patched in
// place, so that a small change to a large file takes little time and space. Unversioned files
// stay.
#pragma once

#include "servers/store/history/refusal.h"
#include "servers/store/tree/tree.h"

namespace store {

// `path` is plain. All must have been written back.
[[nodiscard]] Told<> restore(volume::Volume& volume, Tree& tree, OpenVersion& branch,
                             const Version& old, std::string_view path);

} // namespace store
