// The names that clients, servers and host-tested logic share. Nothing here knows of IPC.
#pragma once

#include <protocol/errors.h>
#include <protocol/file_types.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "libfs/common/result.h"

namespace fs {

using protocol::Attributes;
using protocol::Error;
using protocol::Extent;
using protocol::FileId;
using protocol::Result;
using protocol::VolumeStatus;

using Offset = std::uint64_t;
using Rights = std::uint64_t;
using Account = std::uint64_t; // the task slot of the app or server that pays for a thing
using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

constexpr Rights read_rights = protocol::right_read | protocol::right_attributes;
constexpr Rights growth_rights = protocol::right_write | protocol::right_change;
constexpr Rights write_rights = growth_rights | protocol::right_attributes;
constexpr Rights all_rights = read_rights | write_rights;

// No file reaches this far, so the sum of an offset and a length below it never wraps.
constexpr Offset max_offset = Offset{1} << 62;

constexpr std::uint64_t volume_number(std::uint64_t identity) {
    return identity >> protocol::identity_bits;
}

constexpr std::uint64_t file_number(std::uint64_t identity) {
    return identity & ((std::uint64_t{1} << protocol::identity_bits) - 1);
}

constexpr bool is_read_only(const Attributes& attributes) {
    return (attributes.flags & protocol::attribute_read_only) != 0;
}

constexpr bool includes(Rights held, Rights needed) {
    return (needed & ~held) == 0;
}

constexpr std::unexpected<Error> fail(Error error) {
    return std::unexpected(error);
}

} // namespace fs
