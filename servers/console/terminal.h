// What a stream of UTF-8 and VT100 sequences leaves on a grid of characters. Plain C++.
//
// It acts on return, line feed (which also returns), backspace, tab, and on the sequences that move
// the cursor (A, B, C, D, H) and erase (J, K). Other sequences and combining marks are left out.
#pragma once

#include <pc/screen.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace console {

class Terminal {
public:
    // At least two columns and one row.
    Terminal(unsigned columns, unsigned rows);

    // Characters and sequences may be split between calls.
    void write(std::string_view bytes);

    [[nodiscard]] pc::Cell at(unsigned column, unsigned row) const {
        return cells_[index(column, row)];
    }
    [[nodiscard]] unsigned cursor_column() const { return std::min(column_, columns_ - 1); }
    [[nodiscard]] unsigned cursor_row() const { return row_; }

private:
    enum class State : std::uint8_t { text, escape, sequence };

    void decode(char byte);
    void control(char byte);
    void continue_sequence(char byte);
    void run_sequence(char command);
    void print(char32_t code);
    void new_line();
    void move_to(int column, int row);
    void erase(unsigned first_row, unsigned last_row);

    [[nodiscard]] std::size_t index(unsigned column, unsigned row) const {
        return std::size_t{(top_ + row) % rows_} * columns_ + column;
    }

    unsigned columns_;
    unsigned rows_;
    std::vector<pc::Cell> cells_; // a ring of rows, so that scrolling moves nothing
    unsigned top_ = 0;
    unsigned column_ = 0; // equals columns_ when a line is full and has not wrapped yet
    unsigned row_ = 0;

    State state_ = State::text;
    std::string unfinished_character_;
    std::array<int, 2> parameters_{};
    std::size_t parameter_ = 0;
};

} // namespace console
