// What posix_spawn leaves for the child's library, in the place that the child's mailbox names:
// a Legacy and its two paths, then for each descriptor a Bequest and its path.
#pragma once

#include "libfs/client/posix/descriptors.h"

namespace posix {

struct Legacy {
    std::uint64_t creation_mask;
    std::uint64_t transfer_mode;
    std::uint64_t is_terminal;
    std::uint64_t directory_length; // the working directory
    std::uint64_t program_length;   // the child's own file; empty if it has none that it can read
};

struct Bequest {
    std::int32_t descriptor;
    std::int32_t same_as; // an earlier descriptor of the same open file, or -1
    std::int32_t kind;
    std::int32_t flags;
    fs::FileId capability;
    std::uint64_t shared;

    // fs::Handle::Source, for opening it again after a server's restart.
    std::uint64_t has_source;
    std::uint64_t identity;
    std::uint64_t generation;
    std::uint64_t path_length;
};

} // namespace posix
