#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr std::int64_t widest_line = 1 << 16;

bool is_printable(char byte) {
    return byte >= ' ' && byte < '\x7f';
}

struct Format {
    char kind; // one of "cdoux"
    std::size_t size;
    bool shows_text;

    [[nodiscard]] std::size_t width() const {
        constexpr std::array<std::array<std::size_t, 4>, 5> widths{
            {{3}, {4, 6, 11, 20}, {3, 6, 11, 22}, {3, 5, 10, 20}, {2, 4, 8, 16}}};
        return widths[std::string_view("cdoux").find(kind)][std::countr_zero(size)];
    }

    // `bytes` may be too few at the end of the input.
    [[nodiscard]] std::string field(std::string_view bytes) const {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes.data(), bytes.size());
        if (kind == 'c' && is_printable(bytes[0])) {
            return {bytes[0]};
        }
        if (kind == 'c' && (value == 0 || (value >= '\a' && value <= '\r'))) {
            return {'\\', "0......abtnvfr"[value]};
        }
        const std::size_t unused = 64 - 8 * size;
        if (kind == 'd') {
            return std::to_string(static_cast<std::int64_t>(value << unused) >> unused);
        }
        return kind == 'u' ? std::to_string(value)
                           : pad_left(in_base(value, kind == 'x' ? 16 : 8), width(), '0');
    }
};

// Such as "x1z" or "d4c".
bool add_formats(std::string_view text, std::vector<Format>& formats) {
    while (!text.empty()) {
        Format format{text[0], text[0] == 'c' ? 1U : 4U, false};
        text.remove_prefix(1);
        if (format.kind != 'c' && text.find_first_of("1248CSIL") == 0) {
            format.size = std::size_t{1} << std::string_view("1248CSIL").find(text[0]) % 4;
            text.remove_prefix(1);
        }
        format.shows_text = text.starts_with('z');
        text.remove_prefix(format.shows_text ? 1 : 0);
        if (!std::string_view("cdoux").contains(format.kind)) {
            return false;
        }
        formats.push_back(format);
    }
    return true;
}

// Also in hexadecimal and octal, and in blocks of 512.
std::optional<std::int64_t> parse_bytes(std::string_view text) {
    const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    text.remove_prefix(is_hexadecimal ? 2 : 0);
    std::uint64_t number = 0;
    const int base = is_hexadecimal ? 16 : (text.starts_with('0') ? 8 : 10);
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
    const std::string_view unit(end, text.end());
    if (error != std::errc{} || unit.find_first_of("0123456789") != unit.npos ||
        (unit == "b" && __builtin_mul_overflow(number, 512, &number))) {
        return std::nullopt;
    }
    return parse_size(std::to_string(number).append(unit == "b" ? "" : unit));
}

class Dump {
public:
    explicit Dump(Invocation& call) : call_(call) {}

    bool parse() {
        call_.for_each_option([&](char option, const std::string& value) {
            if (const std::size_t at = std::string_view("bcdosx").find(option); at != value.npos) {
                add_formats(std::array{"o1", "c", "u2", "o2", "d2", "x2"}[at], formats_);
            } else if (option == 't' && !add_formats(value, formats_)) {
                call_.fail("invalid type string " + cited(value));
            } else if (option == 'A' && value.find_first_of("doxn") != 0) {
                call_.fail("invalid output address radix " + quoted(value) +
                           "; it must be one character from [doxn]");
            } else if (std::string_view("jNw").contains(option)) {
                const auto bytes = parse_bytes(value);
                (option == 'j' ? to_skip_ : option == 'N' ? left_ : line_size_) = bytes.value_or(0);
                if (!bytes) {
                    call_.fail("invalid " + std::string{'-', option} + " argument " +
                               quoted(value));
                }
            }
        });
        add_formats(formats_.empty() ? "o2" : "", formats_);
        for (const Format& format : formats_) {
            if (line_size_ == 0 || line_size_ > widest_line || line_size_ % format.size != 0) {
                return !call_.has_failed() &&
                       call_.fail("invalid width " + std::to_string(line_size_));
            }
            text_width_ = std::max(text_width_, (format.width() + 1) * (line_size_ / format.size));
        }
        radix_ = call_.value('A').value_or("o")[0];
        offset_ = to_skip_;
        return !call_.has_failed();
    }

    OrErrno<void> add(int input) {
        if (const FileStatus status = TRY(status_of(input)); S_ISREG(status.st_mode)) {
            const off_t ahead = std::max<off_t>(0, status.st_size - lseek(input, 0, SEEK_CUR));
            TRY(checked(lseek(input, std::min<off_t>(to_skip_, ahead), SEEK_CUR)));
            to_skip_ -= std::min<off_t>(to_skip_, ahead);
        }
        const auto take = [&](std::string_view bytes) {
            const std::int64_t skipped = std::min(to_skip_, std::ssize(bytes));
            to_skip_ -= skipped;
            bytes = bytes.substr(skipped, left_);
            left_ -= std::ssize(bytes);
            for (const char byte : bytes) {
                if (line_ += byte; std::ssize(line_) == line_size_) {
                    print_line();
                }
            }
            return left_ > 0 || to_skip_ > 0;
        };
        return left_ > 0 || to_skip_ > 0 ? for_each_piece(call_, input, take, small_piece)
                                         : OrErrno<void>();
    }

    void finish() {
        if (to_skip_ > 0) {
            call_.fail("cannot skip past end of combined input");
            return;
        }
        if (!line_.empty()) {
            print_line();
        }
        call_.print(radix_ == 'n' ? "" : address() + "\n");
    }

private:
    [[nodiscard]] std::string address() const {
        const int base = radix_ == 'x' ? 16 : (radix_ == 'd' ? 10 : 8);
        return radix_ == 'n' ? "" : pad_left(in_base(offset_, base), base == 16 ? 6 : 7, '0');
    }

    // The fields of all formats line up, so the narrower ones share out the room that they spare.
    [[nodiscard]] std::string fields(const Format& format) const {
        const std::size_t count = line_size_ / format.size;
        const std::size_t spare = text_width_ - format.width() * count;
        std::string text;
        std::size_t left = count;
        for (std::size_t at = 0; at < line_.size(); at += format.size, --left) {
            text += pad_left(format.field(std::string_view(line_).substr(at, format.size)),
                             format.width() + spare * left / count - spare * (left - 1) / count);
        }
        if (format.shows_text) {
            std::string shown = line_;
            std::ranges::replace_if(shown, std::not_fn(is_printable), '.');
            text = pad_right(text, text_width_) + "  >" + shown + "<";
        }
        return text;
    }

    void print_line() {
        const bool repeats = line_ == previous_ && !call_.has('v');
        if (repeats && !is_repeating_) {
            call_.print("*\n");
        }
        is_repeating_ = repeats;
        if (!repeats) {
            std::string start = address();
            for (const Format& format : formats_) {
                call_.print(start + fields(format) + "\n");
                std::ranges::fill(start, ' ');
            }
        }
        offset_ += std::ssize(line_);
        std::swap(previous_, line_);
        line_.clear();
    }

    Invocation& call_;
    std::vector<Format> formats_;
    char radix_ = 'o';
    std::int64_t line_size_ = 16;
    std::size_t text_width_ = 0;
    std::int64_t to_skip_ = 0;
    std::int64_t left_ = INT64_MAX;
    std::int64_t offset_ = 0;
    std::string line_;
    std::string previous_;
    bool is_repeating_ = false;
};

} // namespace

void commands::od(Invocation& call) {
    Dump dump(call);
    if (!call.parse_options("b c d o s x v=output-duplicates A:=address-radix t:=format "
                            "j:=skip-bytes N:=read-bytes w:=width") ||
        !dump.parse()) {
        return;
    }
    bool has_input = false;
    for (const std::string& path : call.operands_or("-")) {
        const auto file = open_input(path);
        if (call.check(file, path)) {
            has_input = true;
            call.check(dump.add(file->number()), path);
        }
    }
    if (has_input) {
        dump.finish();
    }
}

} // namespace shell
