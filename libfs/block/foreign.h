// Names what a file holds, for a server that can't open it. No server needs to be listed here: one
// that recognises a format by its description takes precedence.
#pragma once

#include <string_view>

#include "libfs/block/device.h"
#include "libfs/block/mbr.h"

namespace block {

struct Foreign {
    fs::Offset offset;
    std::string_view magic;
    std::string_view title;
    std::string_view wording{}; // completes "it is ..."; by default the title does
    fs::Extent label{};
    bool is_packed = false; // it is no volume, but has a disk's bytes in another form

    [[nodiscard]] std::string_view words() const { return wording.empty() ? title : wording; }
};

// Null for a partition table, too.
[[nodiscard]] const Foreign* find_foreign(Device& device);

// Words that complete "it is ...", or none if the contents are unknown.
[[nodiscard]] std::string_view identify_foreign(Device& device);

// Whether the first and the last MiB, where all common formats keep a header, hold only zeros.
[[nodiscard]] fs::Result<bool> is_blank(Device& device);

} // namespace block
