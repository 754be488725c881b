// What `mount -o` has asked for. host/baklava/appliance/mount_options.py writes these keys.
#pragma once

#include <sys/types.h>

#include <optional>

namespace proxy {

// For the files of a volume that stores no owners. What is given holds for all of them, for good.
struct Ownership {
    std::optional<uid_t> owner;
    std::optional<gid_t> group;
    std::optional<mode_t> file_mask;
    std::optional<mode_t> directory_mask;

    [[nodiscard]] bool is_given() const { return owner || group || file_mask || directory_mask; }
};

struct MountOptions {
    bool allow_other = false;
    bool no_exec = false;
    Ownership ownership;
};

} // namespace proxy
