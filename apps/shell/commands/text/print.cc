// cat, echo and sha256sum.
#include <bearssl/bearssl_hash.h>

#include <array>
#include <charconv>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

OrErrno<void> print_file(Invocation& call, const std::string& path) {
    const Descriptor file = TRY(open_input(path));
    if (is_output(file.number()) && TRY(status_of(file.number())).st_size != 0) {
        call.fail(quoted_if_needed(path) + ": input file is output file");
        return {};
    }
    const auto output = status_of(STDOUT_FILENO);
    const auto print = [&](std::string_view bytes) {
        call.print(bytes);
        return true;
    };
    return for_each_piece(call, file.number(), print,
                          output && S_ISFIFO(output->st_mode) ? small_piece : copy_buffer().size());
}

OrErrno<std::string> digest_of(const std::string& path) {
    const Descriptor file = TRY(open_input(path));
    br_sha256_context hash;
    br_sha256_init(&hash);
    for (;;) {
        const std::string_view bytes = TRY(read_some(file.number(), copy_buffer()));
        if (bytes.empty()) {
            break;
        }
        br_sha256_update(&hash, bytes.data(), bytes.size());
    }
    std::array<unsigned char, br_sha256_SIZE> digest;
    br_sha256_out(&hash, digest.data());
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : digest) {
        text += {digits[byte >> 4], digits[byte & 15]};
    }
    return text;
}

std::optional<char> take_code(std::string_view& text, std::size_t skip, std::size_t digits,
                              int base) {
    const std::string_view field = text.substr(skip, digits);
    unsigned code = 0;
    const auto [end, error] = std::from_chars(field.begin(), field.end(), code, base);
    if (error != std::errc{}) {
        return std::nullopt;
    }
    text = {end, text.end()};
    return static_cast<char>(code);
}

// `text` follows a backslash.
char take_escape(std::string_view& text) {
    const std::size_t named = std::string_view("abefnrtv\\").find(text[0]);
    if (named != std::string_view::npos) {
        text.remove_prefix(1);
        return "\a\b\x1b\f\n\r\t\v\\"[named];
    }
    const auto code =
        text[0] == 'x' ? take_code(text, 1, 2, 16) : take_code(text, 0, text[0] == '0' ? 4 : 3, 8);
    return code.value_or('\\');
}

std::string unescape(std::string_view text) {
    std::string plain;
    while (!text.empty() && !text.starts_with("\\c")) {
        const char byte = text[0];
        text.remove_prefix(1);
        plain += byte == '\\' && !text.empty() ? take_escape(text) : byte;
    }
    return plain;
}

} // namespace

void commands::cat(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    for (const std::string& path : call.operands_or("-")) {
        call.check(print_file(call, path), path);
    }
}

void commands::echo(Invocation& call) {
    const Words& words = call.operands();
    bool newline = true;
    bool escapes = false;
    std::size_t first = 0;
    for (; first < words.size(); ++first) {
        const std::string& word = words[first];
        if (word.size() < 2 || word[0] != '-' ||
            word.find_first_not_of("neE", 1) != std::string::npos) {
            break;
        }
        for (const char letter : word) {
            newline = newline && letter != 'n';
            escapes = letter == 'e' || (escapes && letter != 'E');
        }
    }
    std::string text;
    for (std::size_t index = first; index < words.size(); ++index) {
        text.append(index == first ? "" : " ").append(words[index]);
    }
    text += newline ? "\n" : "";
    call.print(escapes ? unescape(text) : text);
}

void commands::sha256sum(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    for (const std::string& path : call.operands_or("-")) {
        const auto digest = digest_of(path);
        if (call.check(digest, path)) {
            call.print(*digest + "  " + path + "\n");
        }
    }
}

} // namespace shell
