// One crossing's worth of a read or write, in each transfer mode. Either may move fewer bytes
// than asked.
#pragma once

#include <protocol/transfer.h>

#include "libfs/common/mode.h"
#include "libfs/common/types.h"

namespace fs {

using protocol::Written;

[[nodiscard]] Result<std::size_t> read_from(const FileId& target, Offset offset, Bytes buffer,
                                            Mode mode);

// `offset` may be offset_append, or a token.
[[nodiscard]] Result<Written> write_to(const FileId& target, Offset offset, ConstBytes data,
                                       Mode mode);

} // namespace fs
