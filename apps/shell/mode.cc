#include "apps/shell/mode.h"

#include <sys/stat.h>

#include <charconv>

namespace shell {
namespace {

constexpr mode_t set_id = S_ISUID | S_ISGID;

// Takes letters of `known` off `text`, and gives the union of their `bits`.
mode_t take_letters(std::string_view& text, std::string_view known,
                    std::initializer_list<mode_t> bits) {
    mode_t all = 0;
    for (; !text.empty() && known.contains(text[0]); text.remove_prefix(1)) {
        all |= bits.begin()[known.find(text[0])];
    }
    return all;
}

mode_t take_permissions(std::string_view& text, mode_t mode) {
    if (const std::size_t whose = text.empty() ? 3 : std::string_view("ogu").find(text[0]);
        whose < 3) {
        text.remove_prefix(1);
        return (mode >> 3 * whose & 7) * 0111;
    }
    const mode_t searchable = S_ISDIR(mode) || (mode & 0111) != 0 ? 0111 : 0;
    return take_letters(text, "rwxXst", {0444, 0222, 0111, searchable, set_id, S_ISVTX});
}

} // namespace

// As in coreutils, a directory keeps its set-ID bits unless they are named, or by five digits.
std::optional<mode_t> changed_mode(std::string_view change, mode_t old, mode_t mask) {
    const mode_t kept = S_ISDIR(old) ? set_id : 0;
    mode_t mode = old;
    if (const auto [end, error] = std::from_chars(change.begin(), change.end(), mode, 8);
        error == std::errc{}) {
        if (end != change.end() || mode > ALLPERMS) {
            return std::nullopt;
        }
        return mode | (change.size() < 5 ? old & kept : 0);
    }
    for (;; change.remove_prefix(1)) {
        const mode_t whom = take_letters(change, "ugoa", {04700, 02070, 01007, ALLPERMS});
        if (change.find_first_of("+-=") != 0) {
            return std::nullopt;
        }
        while (change.find_first_of("+-=") == 0) {
            const char operation = change[0];
            change.remove_prefix(1);
            const mode_t bits = take_permissions(change, mode) & (whom != 0 ? whom : ~mask);
            if (operation == '=') {
                mode &= ~((whom != 0 ? whom : ALLPERMS) & ~kept);
            }
            mode = operation == '-' ? mode & ~bits : mode | bits;
        }
        if (!change.starts_with(',')) {
            return change.empty() ? std::optional<mode_t>(mode & ALLPERMS) : std::nullopt;
        }
    }
}

} // namespace shell
