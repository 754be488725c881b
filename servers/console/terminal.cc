#include "servers/console/terminal.h"

#include <algorithm>

#include "libfs/common/terminal_text.h"

namespace console {

Terminal::Terminal(unsigned columns, unsigned rows)
    : columns_(columns), rows_(rows), cells_(std::size_t{columns} * rows) {}

void Terminal::write(std::string_view bytes) {
    for (const char byte : bytes) {
        if (!unfinished_character_.empty() && !utf8::is_continuation(byte)) {
            unfinished_character_.clear();
            print(utf8::invalid);
        }
        if (static_cast<unsigned char>(byte) < ' ' || byte == '\x7f') {
            control(byte);
        } else if (state_ == State::text) {
            decode(byte);
        } else {
            continue_sequence(byte);
        }
    }
}

void Terminal::decode(char byte) {
    unfinished_character_ += byte;
    if (unfinished_character_.size() == utf8::length_from(unfinished_character_[0])) {
        print(utf8::decode(unfinished_character_).code);
        unfinished_character_.clear();
    }
}

void Terminal::control(char byte) {
    constexpr unsigned tab_width = 8;
    state_ = byte == '\x1b' ? State::escape : State::text;
    if (byte == '\n') {
        new_line();
    } else if (byte == '\r') {
        column_ = 0;
    } else if (byte == '\b') {
        move_to(int(cursor_column()) - 1, int(row_));
    } else if (byte == '\t') {
        move_to(int(column_ + tab_width - column_ % tab_width), int(row_));
    }
}

void Terminal::continue_sequence(char byte) {
    constexpr int largest_parameter = 9999;
    if (state_ == State::escape) {
        state_ = byte == '[' ? State::sequence : State::text;
        parameters_ = {};
        parameter_ = 0;
    } else if (byte >= '0' && byte <= '9' && parameter_ < parameters_.size()) {
        int& value = parameters_[parameter_];
        value = std::min(value * 10 + (byte - '0'), largest_parameter);
    } else if (byte == ';') {
        ++parameter_;
    } else if (byte >= '@') {
        state_ = State::text;
        run_sequence(byte);
    }
}

void Terminal::run_sequence(char command) {
    const int count = std::max(parameters_[0], 1);
    const auto column = int(cursor_column());
    const auto row = int(row_);
    switch (command) {
    case 'A':
        return move_to(column, row - count);
    case 'B':
        return move_to(column, row + count);
    case 'C':
        return move_to(column + count, row);
    case 'D':
        return move_to(column - count, row);
    case 'H':
        return move_to(parameters_[1] - 1, parameters_[0] - 1);
    case 'J':
        return erase(0, rows_ - 1);
    case 'K':
        return erase(row_, row_);
    default:
        return;
    }
}

void Terminal::erase(unsigned first_row, unsigned last_row) {
    const bool ahead = parameters_[0] != 1;
    const bool behind = parameters_[0] != 0;
    const unsigned cursor = row_ * columns_ + column_;
    for (unsigned at = first_row * columns_; at < (last_row + 1) * columns_; ++at) {
        if ((ahead && at >= cursor) || (behind && at <= cursor)) {
            cells_[index(at % columns_, at / columns_)] = {};
        }
    }
}

void Terminal::print(char32_t code) {
    const std::size_t width = utf8::width(code);
    if (column_ + width > columns_) {
        new_line();
    }
    for (std::size_t half = 0; half < width; ++half) {
        cells_[index(column_++, row_)] = {.code = code, .right_half = half == 1};
    }
}

void Terminal::new_line() {
    column_ = 0;
    if (row_ + 1 < rows_) {
        ++row_;
        return;
    }
    top_ = (top_ + 1) % rows_;
    std::fill_n(&cells_[index(0, row_)], columns_, pc::Cell{});
}

void Terminal::move_to(int column, int row) {
    column_ = std::clamp(column, 0, int(columns_) - 1);
    row_ = std::clamp(row, 0, int(rows_) - 1);
}

} // namespace console
