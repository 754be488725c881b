// "The file below", as the logic of a server sees it.
#pragma once

#include "libfs/common/types.h"

namespace block {

// A transfer moves all of its bytes or fails. Writes may become durable in any order, but each
// aligned run of `atom_size` bytes does so whole or not at all.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual fs::Offset size() const = 0;
    [[nodiscard]] virtual fs::Result<void> read(fs::Offset offset, fs::Bytes bytes) = 0;
    [[nodiscard]] virtual fs::Result<void> write(fs::Offset offset, fs::ConstBytes bytes) = 0;
    // Returns once all earlier writes are durable.
    [[nodiscard]] virtual fs::Result<void> flush() = 0;
};

constexpr std::uint32_t atom_size = 512;

[[nodiscard]] fs::Result<void> write_zeros(Device& device, fs::Offset offset, fs::Offset length);

} // namespace block
