#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/text.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

constexpr std::string_view count_options = "lwmc"; // in the order of Counts

struct Counts {
    std::uint64_t lines = 0;
    std::uint64_t words = 0;
    std::uint64_t characters = 0;
    std::uint64_t bytes = 0;
};

bool parts_words(char32_t code) {
    return code == ' ' || (code >= '\t' && code <= '\r') || code == 0xa0 || code == 0x1680 ||
           (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x205f ||
           code == 0x2060 || code == 0x3000;
}

// What can't be printed neither starts a word nor ends one. A stray byte is no character.
class TextCounter {
public:
    void add(std::string_view bytes, Counts& counts) {
        for (const char byte : bytes) {
            if (!utf8::is_continuation(byte)) {
                unfinished_.clear();
            }
            if (static_cast<unsigned char>(byte) < 0x80) {
                add_character(static_cast<char32_t>(byte), counts);
            } else if (unfinished_ += byte;
                       unfinished_.size() == utf8::length_from(unfinished_[0])) {
                std::string_view text = unfinished_;
                if (const auto code = fs::take_utf8(text)) {
                    add_character(*code, counts);
                }
                unfinished_.clear();
            }
        }
    }

private:
    void add_character(char32_t code, Counts& counts) {
        ++counts.characters;
        if (parts_words(code)) {
            is_in_word_ = false;
        } else if (code > ' ' && (code < 0x7f || code > 0x9f)) {
            counts.words += std::exchange(is_in_word_, true) ? 0 : 1;
        }
    }

    std::string unfinished_;
    bool is_in_word_ = false;
};

OrErrno<void> count(Invocation& call, int input, std::string_view wanted, Counts& counts) {
    if (const auto status = wanted == "c" ? status_of(input) : std::unexpected(0);
        status && S_ISREG(status->st_mode)) {
        const off_t start = lseek(input, 0, SEEK_CUR);
        counts.bytes = std::max<off_t>(0, lseek(input, 0, SEEK_END) - start);
        return {};
    }
    TextCounter text;
    return for_each_piece(call, input, [&](std::string_view bytes) {
        counts.bytes += bytes.size();
        counts.lines += std::ranges::count(bytes, '\n');
        if (wanted.contains('w') || wanted.contains('m')) {
            text.add(bytes, counts);
        }
        return true;
    });
}

// As wide as the largest count can get, as far as that is known before reading.
std::size_t column_width(const Words& paths) {
    constexpr std::size_t width_for_streams = 7;
    std::size_t least = 1;
    std::uint64_t bytes = 0;
    for (const std::string& path : paths) {
        const auto status = path == "-" ? status_of(STDIN_FILENO) : status_of(path);
        if (status && S_ISREG(status->st_mode)) {
            bytes += status->st_size;
        } else if (status) {
            least = width_for_streams;
        }
    }
    return std::max(least, std::to_string(bytes).size());
}

} // namespace

void commands::wc(Invocation& call) {
    if (!call.parse_options("l=lines w=words m=chars c=bytes")) {
        return;
    }
    std::string wanted(count_options);
    std::erase_if(wanted, [&](char option) { return !call.has(option); });
    wanted = wanted.empty() ? "lwc" : wanted;
    const Words paths = call.operands_or("-");
    const std::size_t width = wanted.size() == 1 && paths.size() == 1 ? 1 : column_width(paths);
    const auto print = [&](const Counts& counts, const std::string& name) {
        const std::array numbers{counts.lines, counts.words, counts.characters, counts.bytes};
        std::string line;
        for (const char option : wanted) {
            line += " " + pad_left(std::to_string(numbers[count_options.find(option)]), width);
        }
        call.print(line.substr(1) + (call.operands().empty() ? "" : " " + name) + "\n");
    };
    Counts total;
    for (const std::string& path : paths) {
        const auto file = open_input(path);
        if (!call.check(file, path)) {
            continue;
        }
        Counts counts;
        const auto counted = count(call, file->number(), wanted, counts);
        if (!call.check(counted, path) && counted.error() == EINTR) {
            return;
        }
        print(counts, path);
        total = {total.lines + counts.lines, total.words + counts.words,
                 total.characters + counts.characters, total.bytes + counts.bytes};
    }
    if (paths.size() > 1) {
        print(total, "total");
    }
}

} // namespace shell
