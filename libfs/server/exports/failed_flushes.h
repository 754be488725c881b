// Which clients of a server's file have yet to hear that a flush has failed.
//
// Capabilities end with their server and with their holder, and a client connects again only when
// it has a need. So here a client is its label, and the record lies in the keepsake.
#pragma once

#include <cstddef>
#include <string_view>

namespace fs::failed_flushes {

// At the end of the library's keepsake.
inline constexpr std::size_t kept_size = 4096;

void add_client(std::string_view label);

// Each client is then due to hear of it, unless `label` is none of them.
void note(std::string_view label);

[[nodiscard]] bool is_due(std::string_view label);
void note_heard(std::string_view label);

} // namespace fs::failed_flushes
