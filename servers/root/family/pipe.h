// The bytes in a pipe: a ring, in memory that counts against an app.
#pragma once

#include <cstddef>
#include <span>

#include "servers/root/memory/address_space.h"

namespace root {

class Pipe {
public:
    // `memory` has protocol::pipe_capacity bytes at `base`.
    Pipe(AddressSpace& memory, l4::Word base) : memory_(memory), base_(base) {}

    [[nodiscard]] l4::Word unread() const { return unread_; }

    // The bytes last until the next read or write of any pipe.
    [[nodiscard]] std::span<const std::byte> read(l4::Word length);

    // Gives how many bytes it took: all or none, if they are at most protocol::pipe_atom.
    [[nodiscard]] l4::Word write(std::span<const std::byte> data);

private:
    // The bytes that lie together from `offset` on, at most `length`.
    [[nodiscard]] std::span<std::byte> run_at(l4::Word offset, l4::Word length) const;

    AddressSpace& memory_;
    l4::Word base_;
    l4::Word start_ = 0;
    l4::Word unread_ = 0;
};

} // namespace root
