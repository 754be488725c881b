// Why a command has failed, in words for its user.
#pragma once

#include <string>

#include "servers/store/layout/blocks.h"

namespace store {

struct Refusal {
    // NOLINTNEXTLINE(google-explicit-constructor): TRY passes errors on as they are.
    Refusal(Error error);
    Refusal(Error error, std::string why) : error(error), why(std::move(why)) {}

    Error error;
    std::string why;
    bool is_misuse = false;
};

template <typename T = void>
using Told = std::expected<T, Refusal>;

[[nodiscard]] inline std::unexpected<Refusal> refuse(Error error, std::string why) {
    return std::unexpected(Refusal(error, std::move(why)));
}
[[nodiscard]] std::unexpected<Refusal> misuse(std::string why);

// Control characters and backslashes are written as in C, so that a name stays on its line.
[[nodiscard]] std::string escaped(std::string_view text);
[[nodiscard]] inline std::string in_quotes(std::string_view text) {
    return '"' + escaped(text) + '"';
}

} // namespace store
