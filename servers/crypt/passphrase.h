// The three ways in which a passphrase reaches the server. None is a command line or a file.
#pragma once

#include <optional>

#include "servers/crypt/secret.h"

namespace luks {

// The task's input, which is wiped.
[[nodiscard]] Secret take_input();

// What the host sends to the console when the guest boots from an image, which must not hold it:
// eight hexadecimal digits of length, then two for each byte.
[[nodiscard]] Secret receive_from_host();

// Prompts on the console, with no echo. Nothing if the input ends, or on Ctrl-C.
[[nodiscard]] std::optional<Secret> ask_user();

} // namespace luks
