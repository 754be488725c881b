#include "servers/console/display.h"

#include <l4/ports.h>
#include <task/hardware.h>

#include <array>
#include <bit>
#include <charconv>
#include <utility>

namespace console {
namespace {

constexpr pc::Cell unknown{.code = 0};

template <typename T>
bool take_number(std::string_view& text, T& value) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end == text.end()) {
        return false;
    }
    text = {end + 1, text.end()};
    return true;
}

void place_text_cursor(unsigned position) {
    const auto set = [](std::uint8_t index, std::uint8_t value) {
        constexpr std::uint16_t crt_controller = 0x3D4;
        l4::write_port(crt_controller, index);
        l4::write_port(crt_controller + 1, value);
    };
    set(0x0A, 13); // visible, from this line of the cell
    set(0x0B, 14); // to this one
    set(0x0E, position >> 8);
    set(0x0F, position);
}

} // namespace

std::optional<Display> Display::open(std::string_view description, std::string_view font) {
    l4::Word address = 0;
    std::array<std::uint32_t, sizeof(pc::ScreenFormat) / sizeof(std::uint32_t)> fields{};
    bool complete = take_number(description, address);
    for (std::uint32_t& field : fields) {
        complete = complete && take_number(description, field);
    }
    if (!complete) {
        return std::nullopt;
    }
    const auto format = std::bit_cast<pc::ScreenFormat>(fields);
    const auto memory = task::hardware::map(address, format.size());
    if (!memory) {
        return std::nullopt;
    }
    // The root task serves no page fault while it waits for its last message to be shown.
    for (std::size_t at = 0; at < font.size(); at += l4::page_size) {
        static_cast<void>(*static_cast<const volatile char*>(&font[at]));
    }
    const pc::Screen screen{format, memory->data(), {font.data(), font.size()}};
    if (screen.columns() < 2 || screen.rows() == 0) {
        return std::nullopt;
    }
    return Display{screen};
}

Display::Display(const pc::Screen& screen)
    : screen_(screen), terminal_(screen.columns(), screen.rows()),
      shown_(std::size_t{screen.columns()} * screen.rows(), unknown) {
    write("");
}

void Display::write(std::string_view bytes) {
    terminal_.write(bytes);
    const unsigned columns = screen_.columns();
    const unsigned cursor = terminal_.cursor_row() * columns + terminal_.cursor_column();
    for (unsigned row = 0, at = 0; at < shown_.size(); ++row) {
        for (unsigned column = 0; column < columns; ++column, ++at) {
            pc::Cell cell = terminal_.at(column, row);
            cell.cursor = at == cursor;
            if (std::exchange(shown_[at], cell) != cell) {
                screen_.draw(column, row, cell);
            }
        }
    }
    if (screen_.is_text()) {
        place_text_cursor(cursor);
    }
}

} // namespace console
