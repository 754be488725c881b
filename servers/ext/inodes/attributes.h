// An inode's fields as fs::Attributes.
#pragma once

#include "servers/ext/inodes/node.h"

namespace ext {

// kind_absent if the mode has none.
[[nodiscard]] std::uint8_t kind_of(std::uint16_t mode);
// The file type that a directory's entry states.
[[nodiscard]] std::uint8_t entry_type_of(const Node& node);

// In bytes.
[[nodiscard]] Offset storage_of(const Node& node, Superblock& super);
[[nodiscard]] fs::Attributes describe(const Node& node, Superblock& super);
// Times that the inode has no room for become the nearest that it has.
void assign(Node& node, volume::Fields fields, const fs::Attributes& values);
void set_modified(Node& node, Time now);
// Also its kind, its time of birth and its device.
void assign_all(Node& node, const fs::Attributes& values);

} // namespace ext
