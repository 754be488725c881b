// A file of a version that need not be open, read from its records.
#pragma once

#include "servers/store/history/allowance.h"
#include "servers/store/tree/branch.h"

namespace store {

struct File {
    using Extended = std::map<std::string, std::string, std::less<>>;

    Branch& branch;
    Inode inode;

    [[nodiscard]] bool is_directory() const { return inode.kind == protocol::kind_directory; }
    [[nodiscard]] Result<std::optional<Inode>> find(std::string_view name) const;
    [[nodiscard]] Result<Extended> extended() const;
    [[nodiscard]] Result<std::string> target() const;
};

// Gives the bytes of `wanted` that `present` lacks, or holes where `bytes` is empty, until `visit`
// returns false. Blocks that the two share are not read.
using PatchVisitor = std::function<Result<bool>(fs::Extent range, std::string_view bytes)>;
[[nodiscard]] Result<void> visit_patches(const File* present, const File& wanted,
                                         const PatchVisitor& visit);

} // namespace store
