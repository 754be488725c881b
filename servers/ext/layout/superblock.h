// What a superblock allows, and how it is changed safely.
#pragma once

#include "servers/ext/layout/library.h"

namespace ext {

// Fails unless the volume can be read right, and its group descriptors fit in `memory` bytes.
[[nodiscard]] Explained<void> check_readable(Superblock& super, std::size_t memory);
// Why it must not be changed, or nothing.
[[nodiscard]] std::string why_read_only(Superblock& super);
// "ext2", "ext3" or "ext4", as blkid would say.
[[nodiscard]] std::string variant_of(Superblock& super);

// A superblock takes two sectors, and a power cut can part them. All that we change is in the
// first, and the checksum is in the second. This keeps that checksum true by choosing the last four
// bytes of the directory that the volume was last mounted on, so only one sector is ever written.
void keep_checksum(Superblock& changed, const Superblock& original);

} // namespace ext
