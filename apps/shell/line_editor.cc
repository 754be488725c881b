#include "apps/shell/line_editor.h"

#include <algorithm>

#include "apps/shell/text.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

constexpr std::size_t max_history = 500;
constexpr char escape_key = '\x1b';
constexpr char delete_key = '\x7f';

constexpr char ctrl(char letter) {
    return static_cast<char>(letter & 0x1f);
}

// `sequence` is what followed ESC.
bool is_complete(std::string_view sequence) {
    if (sequence[0] != '[' && sequence[0] != 'O') {
        return true;
    }
    return sequence.size() > 1 && sequence.back() >= '@';
}

struct PartialWord {
    std::string text;
    char open_quote = 0;
    bool is_command = true;
};

PartialWord last_word(std::string_view line) {
    PartialWord word;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char byte = line[at];
        if (byte == '\\' && word.open_quote == 0 && at + 1 < line.size()) {
            word.text += line[++at];
        } else if (byte == word.open_quote) {
            word.open_quote = 0;
        } else if (word.open_quote != 0 || !std::string_view("'\" <>;&|").contains(byte)) {
            word.text += byte;
        } else if (byte == '\'' || byte == '"') {
            word.open_quote = byte;
        } else if (std::string_view(";&|").contains(byte)) {
            word = {};
        } else {
            word = {"", 0, word.is_command && word.text.empty() && byte == ' '};
        }
    }
    return word;
}

// Spells `text` so that the parser reads it back, inside `open_quote` if there is one.
std::string spell(std::string_view text, char open_quote) {
    std::string spelled;
    for (const char byte : text) {
        if (open_quote == 0 && std::string_view(" '\"\\;&|<>()`*?[#").contains(byte)) {
            spelled += {'\\', byte};
        } else if (byte == open_quote || byte == '\\') {
            spelled += {open_quote, '\\', byte, open_quote};
        } else {
            spelled += byte;
        }
    }
    return spelled;
}

std::string_view common_prefix(const std::vector<std::string>& words) {
    const std::string& first = words.front();
    std::size_t length = first.size();
    for (const std::string& word : words) {
        while (word.compare(0, length, first, 0, length) != 0 ||
               (length > 0 && utf8::is_continuation(first[length]))) {
            --length;
        }
    }
    return std::string_view(first).substr(0, length);
}

} // namespace

void LineEditor::start(std::string prompt) {
    prompt_ = std::move(prompt);
    line_.clear();
    cursor_ = 0;
    first_shown_ = 0;
    recalled_ = history_.size();
    output_ += prompt_;
}

LineEditor::Event LineEditor::feed(char byte) {
    if (std::exchange(after_return_, byte == '\r') && byte == '\n') {
        return Event::none;
    }
    if (is_control(byte)) {
        pending_.assign(byte == escape_key ? 1 : 0, escape_key);
        return control(byte);
    }
    if (pending_.starts_with(escape_key)) {
        pending_ += byte;
        if (is_complete(std::string_view(pending_).substr(1))) {
            escape(std::exchange(pending_, {}).substr(1));
        }
        return Event::none;
    }
    if (!utf8::is_continuation(byte)) {
        pending_.clear();
    }
    pending_ += byte;
    if (pending_.size() == utf8::length_from(pending_[0])) {
        const std::string character = std::exchange(pending_, {});
        if (utf8::decode(character).code != utf8::invalid) {
            insert(character);
        }
    }
    return Event::none;
}

LineEditor::Event LineEditor::control(char key) {
    switch (key) {
    case '\r':
    case '\n':
        return finish(Event::line);
    case ctrl('C'):
        return finish(Event::cancelled);
    case ctrl('D'):
        if (line_.empty()) {
            return finish(Event::end_of_input);
        }
        erase(cursor_, after(cursor_));
        break;
    case ctrl('H'):
    case delete_key:
        erase(before(cursor_), cursor_);
        break;
    case ctrl('K'):
        erase(cursor_, line_.size());
        break;
    case ctrl('U'):
        erase(0, cursor_);
        break;
    case ctrl('W'):
        erase(word_before(), cursor_);
        break;
    case ctrl('A'):
        cursor_ = 0;
        break;
    case ctrl('E'):
        cursor_ = line_.size();
        break;
    case ctrl('B'):
        cursor_ = before(cursor_);
        break;
    case ctrl('F'):
        cursor_ = after(cursor_);
        break;
    case ctrl('P'):
        recall(recalled_ - 1);
        break;
    case ctrl('N'):
        recall(recalled_ + 1);
        break;
    case ctrl('L'):
        output_ += "\x1b[H\x1b[2J";
        break;
    case '\t':
        complete();
        break;
    default:
        return Event::none;
    }
    redraw();
    return Event::none;
}

void LineEditor::escape(std::string_view sequence) {
    const std::string_view key = sequence.substr(1);
    if (sequence == "b" || key == "1;5D") {
        cursor_ = word_before();
    } else if (sequence == "f" || key == "1;5C") {
        cursor_ = word_after();
    } else if (key == "A") {
        recall(recalled_ - 1);
    } else if (key == "B") {
        recall(recalled_ + 1);
    } else if (key == "C") {
        cursor_ = after(cursor_);
    } else if (key == "D") {
        cursor_ = before(cursor_);
    } else if (key == "H" || key == "1~" || key == "7~") {
        cursor_ = 0;
    } else if (key == "F" || key == "4~" || key == "8~") {
        cursor_ = line_.size();
    } else if (key == "3~") {
        erase(cursor_, after(cursor_));
    }
    redraw();
}

LineEditor::Event LineEditor::finish(Event event) {
    if (!fits(0, line_.size()) || cursor_ != line_.size()) {
        output_ += "\r\x1b[K" + prompt_ + line_;
    }
    output_ += event == Event::cancelled ? "^C\r\n" : "\r\n";
    if (event == Event::line && !line_.empty() && (history_.empty() || history_.back() != line_)) {
        if (history_.size() == max_history) {
            history_.erase(history_.begin());
        }
        history_.push_back(line_);
    }
    return event;
}

void LineEditor::insert(std::string_view text) {
    line_.insert(cursor_, text);
    cursor_ += text.size();
    if (cursor_ == line_.size() && fits(first_shown_, cursor_)) {
        output_ += text;
    } else {
        redraw();
    }
}

void LineEditor::erase(std::size_t from, std::size_t to) {
    line_.erase(from, to - from);
    cursor_ = from;
}

// A step before the oldest line wraps to a huge index, and is ignored like one past the newest.
void LineEditor::recall(std::size_t index) {
    if (index > history_.size()) {
        return;
    }
    if (recalled_ == history_.size()) {
        draft_ = line_;
    }
    recalled_ = index;
    line_ = index == history_.size() ? draft_ : history_[index];
    cursor_ = line_.size();
    first_shown_ = 0;
}

void LineEditor::complete() {
    const PartialWord word = last_word(std::string_view(line_).substr(0, cursor_));
    const std::vector<std::string> choices = completer_(word.text, word.is_command);
    if (choices.empty()) {
        return;
    }
    std::string rest = spell(common_prefix(choices).substr(word.text.size()), word.open_quote);
    if (choices.size() == 1 && !choices[0].ends_with('/')) {
        rest.append(word.open_quote == 0 ? 0 : 1, word.open_quote).append(" ");
    }
    if (!rest.empty()) {
        insert(rest);
        return;
    }
    output_ += "\r\n";
    for (const std::string& choice : choices) {
        output_.append(choice, word.text.rfind('/') + 1).append("  ");
    }
    output_ += "\r\n";
}

void LineEditor::redraw() {
    // Scrolling by half a screen spares a slow serial line a redraw at every key.
    if (fits(0, line_.size())) {
        first_shown_ = 0;
    } else if (cursor_ <= first_shown_ || !fits(first_shown_, cursor_)) {
        first_shown_ = cursor_;
        for (std::size_t step = 0; step < columns_ / 2 && fits(before(first_shown_), cursor_);
             ++step) {
            first_shown_ = before(first_shown_);
        }
    }
    std::size_t end = cursor_;
    while (end < line_.size() && fits(first_shown_, after(end))) {
        end = after(end);
    }
    output_ += "\r" + prompt_ + line_.substr(first_shown_, end - first_shown_) + "\x1b[K";
    output_.append(utf8::width(std::string_view(line_).substr(cursor_, end - cursor_)), '\b');
}

// A combining mark moves with the character that it follows.
std::size_t LineEditor::before(std::size_t at) const {
    while (at > 0) {
        --at;
        if (!utf8::is_continuation(line_[at]) &&
            utf8::width(utf8::decode(std::string_view(line_).substr(at)).code) > 0) {
            break;
        }
    }
    return at;
}

std::size_t LineEditor::after(std::size_t at) const {
    for (const std::size_t start = at; at < line_.size();) {
        const utf8::Character character = utf8::decode(std::string_view(line_).substr(at));
        if (at != start && utf8::width(character.code) > 0) {
            break;
        }
        at += character.length;
    }
    return at;
}

std::size_t LineEditor::word_before() const {
    const std::string_view head = std::string_view(line_).substr(0, cursor_);
    const std::size_t last = head.find_last_not_of(' ');
    return last == std::string_view::npos ? 0 : head.rfind(' ', last) + 1;
}

std::size_t LineEditor::word_after() const {
    return std::min(line_.find(' ', line_.find_first_not_of(' ', cursor_)), line_.size());
}

bool LineEditor::fits(std::size_t from, std::size_t to) const {
    return utf8::width(prompt_) + utf8::width(std::string_view(line_).substr(from, to - from)) <
           columns_;
}

} // namespace shell
