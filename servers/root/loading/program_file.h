// The bytes of a program: a member of the bundle, or a file that a parent sends in pieces. Those
// are kept in frames, since no task may decide how much of the root task's heap is used.
#pragma once

#include <protocol/errors.h>

#include <cstdint>
#include <string_view>

#include "servers/root/memory/address_space.h"

namespace root {

class ProgramFile {
public:
    ProgramFile() = default;
    explicit ProgramFile(std::string_view member) : member_(member), size_(member.size()) {}

    [[nodiscard]] protocol::Result<void> append(std::string_view piece);
    void clear();
    // Frees the memory of the other bytes, as far as it can.
    void keep_only(task::Range kept);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t memory_size() const { return pieces_.size(); }

    // The bytes that lie together from `offset` on: at least one, if it is in the file and kept.
    [[nodiscard]] std::string_view at(std::uint64_t offset) const;

private:
    std::string_view member_;
    AddressSpace pieces_;
    std::uint64_t size_ = 0;
};

} // namespace root
