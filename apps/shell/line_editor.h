// Edits one line on a VT100-style terminal. It does no I/O: bytes go in through feed(), and what
// the terminal must show comes out of take_output(). A line wider than the screen scrolls sideways.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shell {

class LineEditor {
public:
    enum class Event : std::uint8_t { none, line, cancelled, end_of_input };

    // Gives the whole words that `prefix` could become. A directory's ends in a slash.
    using Completer = std::vector<std::string> (*)(const std::string& prefix, bool is_command);

    explicit LineEditor(Completer completer, std::size_t columns = 80)
        : completer_(completer), columns_(columns) {}

    void start(std::string prompt);
    Event feed(char byte);

    [[nodiscard]] const std::string& line() const { return line_; }
    std::string take_output() { return std::exchange(output_, {}); }

private:
    Event control(char key);
    void escape(std::string_view sequence);
    Event finish(Event event);
    void insert(std::string_view text);
    void erase(std::size_t from, std::size_t to);
    void recall(std::size_t index);
    void complete();
    void redraw();

    [[nodiscard]] std::size_t before(std::size_t at) const;
    [[nodiscard]] std::size_t after(std::size_t at) const;
    [[nodiscard]] std::size_t word_before() const;
    [[nodiscard]] std::size_t word_after() const;
    [[nodiscard]] bool fits(std::size_t from, std::size_t to) const;

    Completer completer_;
    std::size_t columns_;
    std::string prompt_;
    std::string line_;
    std::size_t cursor_ = 0;
    std::size_t first_shown_ = 0;
    std::string pending_; // an escape sequence or a character that has arrived in part
    bool after_return_ = false;
    std::vector<std::string> history_;
    std::size_t recalled_ = 0;
    std::string draft_; // the new line, while an old one is shown
    std::string output_;
};

} // namespace shell
