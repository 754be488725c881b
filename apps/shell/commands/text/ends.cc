// head and tail. Each cuts its input in two, counting from one end, and prints one of the parts.
#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

// With more, the shell itself could run out of memory.
constexpr std::size_t most_held = std::size_t{8} << 20;

struct Cut {
    bool prints_start;
    bool counts_from_end;
    bool counts_lines;
    std::int64_t count;

    // Both count `left` down. This gives how much of the start of `bytes` that takes.
    std::size_t pass_forwards(std::string_view bytes, std::int64_t& left) const {
        if (!counts_lines) {
            const std::int64_t size = std::min(left, std::ssize(bytes));
            left -= size;
            return static_cast<std::size_t>(size);
        }
        std::size_t end = 0;
        for (; left > 0; --left, ++end) {
            if (end = bytes.find('\n', end); end == std::string_view::npos) {
                return bytes.size();
            }
        }
        return end;
    }

    // This gives how much of their start it leaves.
    std::size_t pass_backwards(std::string_view bytes, std::int64_t& left, bool is_last) const {
        if (!counts_lines || left == 0) {
            return bytes.size() - pass_forwards(bytes, left);
        }
        bytes.remove_suffix(is_last && bytes.ends_with('\n') ? 1 : 0);
        for (std::size_t end = bytes.rfind('\n'); end != bytes.npos; end = bytes.rfind('\n')) {
            if (--left == 0) {
                return end + 1;
            }
            bytes = bytes.substr(0, end);
        }
        return 0;
    }
};

OrErrno<void> cut_from_start(Invocation& call, int input, const Cut& cut) {
    std::int64_t left = cut.count;
    if (cut.prints_start && left == 0) {
        return {};
    }
    const auto take = [&](std::string_view bytes) {
        const std::size_t at = cut.pass_forwards(bytes, left);
        call.print(cut.prints_start ? bytes.substr(0, at) : bytes.substr(at));
        if (cut.prints_start && left == 0) { // the rest is for the next reader, if it can seek
            lseek(input, static_cast<off_t>(at) - std::ssize(bytes), SEEK_CUR);
            return false;
        }
        return true;
    };
    return for_each_piece(call, input, take, small_piece);
}

// Holds little more than the end, and looks for that only each time that it has doubled.
OrErrno<void> cut_stream_from_end(Invocation& call, int input, const Cut& cut) {
    std::string held;
    std::size_t next_look = 0;
    const auto let_go = [&] {
        std::int64_t left = cut.count;
        const std::size_t at = cut.pass_backwards(held, left, true);
        call.print(std::string_view(held).substr(0, cut.prints_start ? at : 0));
        held.erase(0, at);
        next_look = std::min(2 * held.size(), most_held + small_piece);
    };
    bool fits = true;
    const auto take = [&](std::string_view bytes) {
        if (held += bytes; held.size() >= next_look) {
            let_go();
            fits = held.size() <= most_held;
        }
        return fits;
    };
    TRY(for_each_piece(call, input, take, small_piece));
    if (!fits) {
        return std::unexpected(ENOMEM);
    }
    let_go();
    call.print(std::string_view(held).substr(0, cut.prints_start ? 0 : held.size()));
    return {};
}

// Where the cut is in a file's bytes from `start` to `end`.
OrErrno<off_t> find_cut(int input, const Cut& cut, off_t start, off_t end) {
    if (!cut.counts_lines) {
        return end - std::min<off_t>(cut.count, end - start);
    }
    off_t at = end;
    for (std::int64_t left = cut.count; left > 0 && at > start;) {
        const off_t size = std::min<off_t>(at - start, small_piece);
        TRY(checked(lseek(input, at - size, SEEK_SET)));
        const std::string_view bytes = TRY(read_some(input, copy_buffer().first(size)));
        at += static_cast<off_t>(cut.pass_backwards(bytes, left, at == end)) - size;
    }
    return at;
}

OrErrno<void> print_part(Invocation& call, int input, const Cut& cut) {
    const FileStatus status = TRY(status_of(input));
    if (!S_ISREG(status.st_mode)) {
        return cut.counts_from_end ? cut_stream_from_end(call, input, cut)
                                   : cut_from_start(call, input, cut);
    }
    if (!cut.counts_from_end && (cut.counts_lines || cut.prints_start)) {
        return cut_from_start(call, input, cut);
    }
    const off_t start = lseek(input, 0, SEEK_CUR);
    const off_t end = std::max(start, status.st_size);
    const off_t at = cut.counts_from_end ? TRY(find_cut(input, cut, start, end))
                                         : start + std::min<off_t>(cut.count, end - start);
    TRY(checked(lseek(input, cut.prints_start ? start : at, SEEK_SET)));
    return cut_from_start(call, input,
                          {true, false, false, cut.prints_start ? at - start : end - at});
}

std::optional<Cut> parse_cut(Invocation& call, bool is_head) {
    // "-5" is "-n 5", but only as the first word.
    const Words& words = call.operands();
    const auto short_form =
        !words.empty() && words[0].starts_with('-') && parse_size(words[0].substr(1))
            ? call.take_option_among("0123456789")
            : std::nullopt;
    if (!call.parse_options("n:=lines c:=bytes q=quiet v=verbose")) {
        return std::nullopt;
    }
    const char unit = call.last_of("nc");
    const std::string text = unit != 0 ? *call.value(unit) : short_form.value_or("-10").substr(1);
    const bool has_sign = text.starts_with('-') || text.starts_with('+');
    const auto count = parse_size(std::string_view(text).substr(has_sign ? 1 : 0));
    if (!count) {
        call.fail((unit == 'c' ? "invalid number of bytes: " : "invalid number of lines: ") +
                  cited(text));
        return std::nullopt;
    }
    const bool starts_at_count = !is_head && text.starts_with('+');
    return Cut{.prints_start = is_head,
               .counts_from_end = is_head ? text.starts_with('-') : !starts_at_count,
               .counts_lines = unit != 'c',
               .count = starts_at_count ? std::max<std::int64_t>(*count - 1, 0) : *count};
}

void print_parts(Invocation& call, bool is_head) {
    const auto cut = parse_cut(call, is_head);
    if (!cut) {
        return;
    }
    const char choice = call.last_of("qv");
    const bool has_headings = choice != 0 ? choice == 'v' : call.operands().size() > 1;
    const char* gap = "";
    for (const std::string& path : call.operands_or("-")) {
        const std::string name = path == "-" ? "standard input" : path;
        const auto file = open_input(path);
        if (!file) {
            call.fail("cannot open " + quoted(name) + " for reading", file.error());
            continue;
        }
        if (has_headings) {
            call.print(std::exchange(gap, "\n") + ("==> " + name) + " <==\n");
        }
        call.check(print_part(call, file->number(), *cut), "error reading", name);
    }
}

} // namespace

void commands::head(Invocation& call) {
    print_parts(call, true);
}

void commands::tail(Invocation& call) {
    print_parts(call, false);
}

} // namespace shell
