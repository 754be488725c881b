#include "servers/fat/layout/label.h"

#include <algorithm>

#include "libfs/common/utf8.h"
#include "libfs/volume/dos/names.h"

namespace fat {

// A new label is ASCII, since the volume doesn't record its code page.
std::expected<ShortName, std::string> parse_label(std::string_view text) {
    if (text.empty()) {
        return no_label;
    }
    const auto refuse = [text](const std::string& why) {
        return std::unexpected("the label \"" + std::string(text) + "\" " + why);
    };
    for (const unsigned char each : text) {
        if (each < ' ' || each > '~') {
            return refuse("is not printable ASCII, as a FAT label must be");
        }
        if (is_refused(each) || std::string_view("+,.;=[]").contains(static_cast<char>(each))) {
            return refuse("has a `" + std::string(1, static_cast<char>(each)) +
                          "`, which FAT refuses");
        }
    }
    ShortName label{};
    if (text.size() > label.size()) {
        return refuse("is too long: FAT has room for 11 characters");
    }
    if (text.front() == ' ') {
        return refuse("starts with a space, which FAT refuses");
    }
    label.fill(' ');
    std::ranges::copy(text, label.begin());
    return label;
}

std::string label_text(ShortName label, const CodePage& code_page) {
    if (label == no_label) {
        return {};
    }
    label[0] = label[0] == mark_literal_e5 ? mark_erased : label[0];
    std::string text;
    for (std::span<const std::uint8_t> bytes = label; !bytes.empty() && bytes[0] != 0;) {
        const char32_t character = code_page.take(bytes);
        fs::append_utf8(text, character < ' ' ? CodePage::unknown : character);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

} // namespace fat
