#include <algorithm>
#include <deque>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/commands/text/matcher.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"
#include "libfs/common/utf8.h"

namespace shell {
namespace {

// With more, the shell itself could run out of memory.
constexpr std::size_t longest_line = std::size_t{4} << 20;

bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        if (!fs::take_utf8(text)) {
            return false;
        }
    }
    return true;
}

// What all files of one command share.
struct Search {
    Invocation& call;
    Matcher& matcher;
    std::int64_t most = INT64_MAX;
    std::int64_t before = 0;
    std::int64_t after = 0;
    bool has_printed = false;
    bool has_selected = false;

    [[nodiscard]] bool prints_lines() const { return call.last_of("qclL") == 0; }
    [[nodiscard]] bool is_answered() const { return has_selected && call.has('q'); }
};

class FileSearch {
public:
    FileSearch(Search& search, const std::string& name, bool shows_name)
        : search_(search), call_(search.call), name_(name), shows_name_(shows_name) {}

    OrErrno<void> run(int input) {
        OrErrno<void> result;
        TRY(for_each_piece(
            call_, input,
            [&](std::string_view bytes) {
                result = take_piece(bytes);
                return result && !is_done();
            },
            2 * small_piece));
        TRY(result);
        if (!unfinished_.empty() && !is_done()) {
            TRY(take_line(unfinished_));
        }
        const char listing = call_.last_of("lL");
        if (withheld_) {
            call_.flush();
            complain("grep: " + name_ + ": binary file matches\n");
        } else if (listing != 0 && !call_.has('q')) {
            call_.print((selected_ > 0) == (listing == 'l') ? name_ + "\n" : "");
        } else if (call_.has('c') && !call_.has('q')) {
            call_.print((shows_name_ ? name_ + ":" : "") + std::to_string(selected_) + "\n");
        }
        return {};
    }

private:
    [[nodiscard]] bool is_done() const {
        const bool knows_enough = selected_ > 0 && (wants_only_one_ || (is_binary_ && withheld_));
        return knows_enough || (selected_ >= search_.most && owed_ == 0);
    }

    OrErrno<void> take_piece(std::string_view bytes) {
        is_binary_ = is_binary_ || (!call_.has('a') && bytes.contains('\0'));
        while (!bytes.empty() && !is_done()) {
            // A NUL ends a line too, so that a file of zeros is not one long line.
            const std::size_t end =
                is_binary_ ? bytes.find_first_of({"\n\0", 2}) : bytes.find('\n');
            const std::string_view part = bytes.substr(0, end);
            if (unfinished_.size() + part.size() > longest_line) {
                return std::unexpected(ENOMEM);
            }
            if (end == std::string_view::npos) {
                unfinished_ += part;
                break;
            }
            if (interruption::is_due()) {
                return std::unexpected(EINTR);
            }
            TRY(take_line(unfinished_.empty() ? part : std::string_view(unfinished_ += part)));
            unfinished_.clear();
            bytes.remove_prefix(end + 1);
        }
        return {};
    }

    OrErrno<void> take_line(std::string_view line) {
        ++number_;
        const bool is_selected =
            selected_ < search_.most && TRY(search_.matcher.matches(line)) != inverts_;
        selected_ += is_selected ? 1 : 0;
        search_.has_selected |= is_selected;
        if (!prints_lines_) {
            return {};
        }
        if (is_selected) {
            for (; !earlier_.empty(); earlier_.pop_front()) {
                TRY(print_line(earlier_.front(), number_ - std::ssize(earlier_), '-'));
            }
            earlier_bytes_ = 0;
            owed_ = search_.after;
            return print_line(line, number_, ':');
        }
        if (owed_ > 0) {
            --owed_;
            return print_line(line, number_, '-');
        }
        return search_.before > 0 ? remember(line) : OrErrno<void>();
    }

    OrErrno<void> remember(std::string_view line) {
        earlier_bytes_ += sizeof(std::string) + earlier_.emplace_back(line).size();
        if (std::ssize(earlier_) > search_.before) {
            earlier_bytes_ -= sizeof(std::string) + earlier_.front().size();
            earlier_.pop_front();
        }
        return earlier_bytes_ > longest_line ? std::unexpected(ENOMEM) : OrErrno<void>();
    }

    OrErrno<void> print_line(std::string_view line, std::int64_t number, char mark) {
        if (is_binary_) {
            withheld_ |= mark == ':';
            return {};
        }
        const bool leaves_gap = last_printed_ == 0 || number != last_printed_ + 1;
        if (std::exchange(search_.has_printed, true) && leaves_gap && call_.last_of("ABC") != 0) {
            call_.print("--\n");
        }
        last_printed_ = number;
        const std::string start = (shows_name_ ? name_ + mark : "") +
                                  (call_.has('n') ? std::to_string(number) + mark : "");
        std::vector<std::string_view> parts{line};
        if (call_.has('o')) {
            parts = TRY(search_.matcher.parts_of((mark == ':') != inverts_ ? line : ""));
        }
        for (const std::string_view part : parts) {
            if (!call_.has('a') && !is_utf8(part)) {
                withheld_ = true;
                continue;
            }
            for (const std::string_view text : {std::string_view(start), part, {"\n"}}) {
                call_.print(text);
            }
        }
        return {};
    }

    Search& search_;
    Invocation& call_;
    const std::string& name_;
    bool shows_name_;
    bool inverts_ = call_.has('v');
    bool prints_lines_ = search_.prints_lines();
    bool wants_only_one_ = call_.last_of("qlL") != 0;
    bool is_binary_ = false;
    bool withheld_ = false; // a line that matched, since it is no text
    std::string unfinished_;
    std::deque<std::string> earlier_; // the lines that -B may yet want
    std::size_t earlier_bytes_ = 0;
    std::int64_t owed_ = 0; // lines, to -A
    std::int64_t number_ = 0;
    std::int64_t last_printed_ = 0;
    std::int64_t selected_ = 0;
};

void report(Search& search, const std::string& name, int error) {
    if (search.call.has('s') && error != EINTR) {
        search.call.set_status(2);
    } else {
        search.call.fail(name, error);
    }
}

// `name` is how the entry is shown. It is empty for the working directory, if no path was given.
void search_in(Search& search, const Entry& entry, const std::string& name, bool is_directory) {
    Invocation& call = search.call;
    if (search.is_answered() || call.output_failed()) {
        return;
    }
    if (is_directory && call.has('r')) {
        auto directory = Directory::read(entry, entry.is_operand());
        if (!directory || directory->late_error != 0) {
            report(search, entry.path(), directory ? directory->late_error : directory.error());
        }
        for (std::size_t index = 0; directory && index < directory->names.size(); ++index) {
            if (const Name& each = directory->names[index];
                each.is_directory() || S_ISREG(each.type)) {
                search_in(search, {*directory, each},
                          name.empty() ? each.text : join(name, each.text), each.is_directory());
            }
        }
        return;
    }
    const auto file = entry.is_operand() ? open_input(entry.path()) : entry.open(O_RDONLY);
    const char naming = call.last_of("Hh");
    const bool shows_name =
        naming != 0 ? naming == 'H' : call.operands().size() > 1 || !entry.is_operand();
    if (!file) {
        report(search, name, file.error());
    } else if (search.prints_lines() && is_output(file->number())) {
        call.fail(name + ": input file is also the output");
    } else if (const auto searched = FileSearch(search, name, shows_name).run(file->number());
               !searched) {
        report(search, name, searched.error());
    }
}

void add_lines(std::string_view text, Words& lines) {
    for (std::size_t start = 0; start <= text.size(); start += lines.back().size() + 1) {
        lines.emplace_back(text.substr(start, text.find('\n', start) - start));
    }
}

OrErrno<void> add_lines_of(Invocation& call, const std::string& path, Words& lines) {
    const Descriptor file = TRY(open_input(path));
    std::string text;
    TRY(for_each_piece(call, file.number(), [&](std::string_view bytes) {
        return (text += bytes).size() <= longest_line / 4;
    }));
    if (text.size() > longest_line / 4) {
        return std::unexpected(EFBIG);
    }
    if (!text.empty()) {
        add_lines(std::string_view(text).substr(0, text.size() - (text.ends_with('\n') ? 1 : 0)),
                  lines);
    }
    return {};
}

Words take_patterns(Invocation& call) {
    Words patterns;
    call.for_each_option([&](char option, const std::string& value) {
        if (option == 'e') {
            add_lines(value, patterns);
        } else if (option == 'f') {
            call.check(add_lines_of(call, value, patterns), value);
        }
    });
    if (call.last_of("ef") == 0 && call.operands().empty()) {
        call.misuse("missing pattern");
    } else if (call.last_of("ef") == 0) {
        add_lines(call.take_first_operand(), patterns);
    }
    return patterns;
}

std::int64_t count_of(Invocation& call, char option, std::int64_t otherwise) {
    const auto text = call.value(option);
    const auto count = text ? parse_size(*text) : otherwise;
    if (!count) {
        call.fail(option == 'm' ? "invalid max count"
                                : *text + ": invalid context length argument");
    }
    return count.value_or(0);
}

Matcher::Rules rules_of(const Invocation& call) {
    using enum Matcher::Syntax;
    using enum Matcher::Extent;
    const char syntax = call.last_of("EFG");
    return {.syntax = syntax == 'E' ? extended : (syntax == 'F' ? fixed : basic),
            .extent = call.has('x') ? line : (call.has('w') ? word : any),
            .ignores_case = call.has('i')};
}

} // namespace

void commands::grep(Invocation& call) {
    if (!call.parse_options(
            "E=extended-regexp F=fixed-strings G=basic-regexp e:=regexp f:=file i=ignore-case "
            "v=invert-match w=word-regexp x=line-regexp c=count l=files-with-matches "
            "L=files-without-match n=line-number o=only-matching q=quiet s=no-messages "
            "H=with-filename h=no-filename a=text r=recursive m:=max-count A:=after-context "
            "B:=before-context C:=context")) {
        return;
    }
    Matcher matcher(rules_of(call));
    const std::int64_t context = count_of(call, 'C', 0);
    Search search{call, matcher, count_of(call, 'm', INT64_MAX), count_of(call, 'B', context),
                  count_of(call, 'A', context)};
    if (const auto compiled = matcher.compile(take_patterns(call)); !compiled) {
        call.fail(compiled.error());
    }
    if (call.has_failed()) {
        return;
    }
    if (call.operands().empty() && call.has('r')) {
        search_in(search, Entry("."), "", true);
    } else {
        for (const std::string& path : call.operands_or("-")) {
            const bool is_tree = call.has('r') && path != "-" && status_of(path + "/");
            search_in(search, Entry(path), path == "-" ? "(standard input)" : path, is_tree);
        }
    }
    if (search.is_answered() || !call.has_failed()) {
        call.set_status(search.has_selected ? 0 : 1);
    }
}

} // namespace shell
