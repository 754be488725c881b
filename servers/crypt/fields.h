// The checks that both versions of the header share.
#pragma once

#include <string_view>

#include "servers/crypt/header.h"

namespace luks {

inline constexpr std::string_view primary_magic = "LUKS\xba\xbe";

[[nodiscard]] Explained<Header> read_luks2(Device& device);

[[nodiscard]] Refusal damaged(const std::string& flaw);

// Text from the volume, short and safe to show on a terminal.
[[nodiscard]] std::string quoted(std::string_view text);

[[nodiscard]] std::uint64_t big_endian(ConstBytes bytes);

// Up to the first NUL.
[[nodiscard]] std::string_view text_in(ConstBytes field);

[[nodiscard]] Explained<Hash> hash_named(std::string_view name);
[[nodiscard]] Explained<void> check_cipher(std::string_view name);
[[nodiscard]] Explained<Derivation> checked_work(Derivation derivation, const std::string& owner);
[[nodiscard]] Explained<std::size_t> checked_key_size(std::uint64_t bytes);

// The whole sectors from `offset` to the device's end.
[[nodiscard]] Explained<Extent> rest_of(const Device& device, Offset offset, Offset sector_size);

} // namespace luks
