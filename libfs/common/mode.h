#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fs {

// How bytes cross between tasks. The values index protocol::Statistics::modes, which leaves room
// for more before `automatic`.
enum class Mode : std::uint8_t { string, registers, fpage, window, mapped, ring, automatic = 255 };

constexpr std::array<std::string_view, 6> mode_names = {"string", "registers", "fpage",
                                                        "window", "mapped",    "ring"};

constexpr std::string_view name(Mode mode) {
    return mode == Mode::automatic ? "auto" : mode_names[static_cast<std::size_t>(mode)];
}

constexpr std::optional<Mode> parse_mode(std::string_view text) {
    for (std::size_t index = 0; index < mode_names.size(); ++index) {
        if (text == mode_names[index]) {
            return static_cast<Mode>(index);
        }
    }
    return text == name(Mode::automatic) ? std::optional(Mode::automatic) : std::nullopt;
}

} // namespace fs
