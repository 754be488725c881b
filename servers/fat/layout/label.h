// A volume's label: eleven bytes, in the boot sector and in a slot of the root directory.
#pragma once

#include <expected>

#include "servers/fat/layout/code_page.h"
#include "servers/fat/layout/on_disk.h"

namespace fat {

constexpr ShortName no_label = {'N', 'O', ' ', 'N', 'A', 'M', 'E', ' ', ' ', ' ', ' '};

// The error is a sentence for the user.
[[nodiscard]] std::expected<ShortName, std::string> parse_label(std::string_view text);
[[nodiscard]] std::string label_text(ShortName label, const CodePage& code_page);

} // namespace fat
