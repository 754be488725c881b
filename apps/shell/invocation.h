#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/shell/files.h"

namespace shell {

using Words = std::vector<std::string>;

// One run of a built-in command: its arguments, its buffered output and its exit status.
class Invocation {
public:
    explicit Invocation(const Words& words, int failure_status = 1)
        : name_(words.front()), operands_(words.begin() + 1, words.end()),
          failure_status_(failure_status) {}

    // Takes the options out of the operands, wherever they stand. `known` lists them, each a
    // letter, then ':' if it takes a value, then perhaps its long name: "p=parents s:=size".
    [[nodiscard]] bool parse_options(std::string_view known);

    // The same, for a command that takes exactly `count` operands.
    [[nodiscard]] bool expect_operands(std::size_t count, std::string_view known = "");

    // Before either: takes out the first word that is a dash and then starts with one of `letters`.
    [[nodiscard]] std::optional<std::string> take_option_among(std::string_view letters);

    // Of options that undo each other, the one that came last; or else 0.
    [[nodiscard]] char last_of(std::string_view letters) const {
        const std::size_t at = given_.find_last_of(letters);
        return at == std::string::npos ? '\0' : given_[at];
    }

    [[nodiscard]] bool has(char option) const { return given_.contains(option); }
    [[nodiscard]] std::optional<std::string> value(char option) const {
        return has(option) ? std::optional(values_[given_.rfind(option)]) : std::nullopt;
    }
    // Calls `take(letter, value)` for each option, in order.
    template <typename Take>
    void for_each_option(Take take) const {
        for (std::size_t index = 0; index < given_.size(); ++index) {
            take(given_[index], values_[index]);
        }
    }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const Words& operands() const { return operands_; }
    [[nodiscard]] std::string take_first_operand() {
        std::string first = std::move(operands_.front());
        operands_.erase(operands_.begin());
        return first;
    }
    [[nodiscard]] Words operands_or(const char* fallback) const {
        return operands_.empty() ? Words{fallback} : operands_;
    }

    void print(std::string_view text);
    void flush();
    [[nodiscard]] bool output_failed() const { return write_error_ != 0; }

    // Each prints "NAME: message" on stderr and fails the command. They return false, to be
    // passed on. An interruption goes without saying, and so does a pipe without readers.
    bool fail(const std::string& message);
    bool fail(const std::string& message, int error);
    bool misuse(const std::string& message);

    // Reports a failed result as "NAME: action 'path': cause".
    template <typename T>
    bool check(const OrErrno<T>& result, const char* action, const std::string& path) {
        return result.has_value() || fail_on(action, path, result.error());
    }

    // Reports a failed result as "NAME: path: cause".
    template <typename T>
    bool check(const OrErrno<T>& result, const std::string& path) {
        return result.has_value() || fail_on(nullptr, path, result.error());
    }

    void set_status(int status) { status_ = status; }
    [[nodiscard]] bool has_failed() const { return status_ != 0; }

    // Flushes, reports output that was lost, and gives the exit status.
    [[nodiscard]] int finish();

private:
    bool fail_on(const char* action, const std::string& path, int error);
    bool parse_letters(std::string_view known, const Words& words, std::size_t& index);
    bool parse_long(std::string_view known, const Words& words, std::size_t& index);
    void send(std::string_view bytes);

    std::string name_;
    Words operands_;
    int failure_status_;
    std::string given_; // the options' letters, in order
    Words values_;      // one for each of those
    std::string buffered_;
    int write_error_ = 0;
    int status_ = 0;
};

// Writes to stderr, which leaves nowhere to report a failure.
void complain(std::string_view text);

} // namespace shell
