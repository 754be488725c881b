// Asking a route's server for its pages: idl/mapping.idl.
#pragma once

#include "libfs/client/capability.h"

namespace fs {

struct PageLayout {
    Layout layout;
    unsigned block_bits = 0;
};

[[nodiscard]] Result<PageLayout> page_layout_of(const FileId& route, bool writable = false);

// Maps the file's page at `offset` to `page`, and may bring neighbours that lie in `room`, where
// the file's bytes follow each other as they do there.
[[nodiscard]] Result<void> map_page(const FileId& route, Offset offset, std::byte* page, Bytes room,
                                    bool writable);

} // namespace fs
