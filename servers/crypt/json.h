// The JSON of a LUKS2 header, within fixed bounds of depth and size.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace luks {

// Its views point into the text. Strings keep their escapes: of the values that matter here, only
// base64 can have one.
struct Json {
    enum class Kind : std::uint8_t { absent, literal, string, array, object };

    static constexpr unsigned max_depth = 32;
    static constexpr std::size_t max_values = 16384;

    Kind kind = Kind::absent;
    std::string_view name; // in an object
    std::string_view text; // of a string, or of a literal such as a number
    std::vector<Json> children;

    // Nothing if it is malformed or out of bounds.
    [[nodiscard]] static std::optional<Json> parse(std::string_view text);

    // An absent value if there is no such member.
    [[nodiscard]] const Json& operator[](std::string_view member) const;

    // From a number, or from a string of digits, which is how LUKS2 writes 64 bits.
    [[nodiscard]] std::optional<std::uint64_t> number() const;

    [[nodiscard]] std::optional<std::vector<std::byte>> base64() const;
};

} // namespace luks
