// A grid of characters on VGA text memory or on a linear framebuffer. It needs no C library, so
// the loader, the kernel, the root task and the console all draw with it. It never reads video
// memory, which is slow.
#pragma once

#include <pc/boot_record.h>
#include <pc/font.h>

namespace pc {

struct Cell {
    char32_t code = ' ';
    bool right_half = false; // of a wide character
    bool cursor = false;

    bool operator==(const Cell&) const = default;
};

class Screen {
public:
    constexpr Screen() = default;
    Screen(const ScreenFormat& format, void* memory, Font font)
        : format_(format), memory_(static_cast<std::uint8_t*>(memory)), font_(font) {
        // On a dense screen each pixel of the font becomes a square of several.
        while (format.width >= (scale_ + 1) * 120 * cell_width &&
               format.height >= (scale_ + 1) * 30 * cell_height) {
            ++scale_;
        }
        for (const auto [position, bits] : format.colours) {
            if (bits > 0 && position + bits <= 32) {
                const auto brightest = std::uint32_t((l4::Word{1} << bits) - 1);
                ink_ |= (brightest - brightest / 4) << position;
            }
        }
    }

    [[nodiscard]] bool is_text() const { return format_.is_text != 0; }
    [[nodiscard]] unsigned columns() const {
        return is_text() ? format_.width : format_.width / (cell_width * scale_);
    }
    [[nodiscard]] unsigned rows() const {
        return is_text() ? format_.height : format_.height / (cell_height * scale_);
    }

    /// In text mode the cursor is the adapter's, and isn't drawn here.
    void draw(unsigned column, unsigned row, Cell cell) const {
        if (is_text()) {
            constexpr std::uint32_t grey_on_black = 0x0700;
            store(memory_ + std::size_t{row} * format_.pitch + std::size_t{column} * 2,
                  grey_on_black | (cell.right_half ? ' ' : in_code_page_437(cell.code)));
            return;
        }
        Glyph glyph = cell.code == ' ' ? Glyph{.found = true} : font_.glyph(cell.code);
        glyph = glyph.found ? glyph : font_.glyph(U'\uFFFD');
        for (unsigned y = 0; y < cell_height * scale_; ++y) {
            const unsigned bits = glyph.rows[y / scale_] >> (cell.right_half ? 0 : cell_width);
            std::uint8_t* pixel =
                memory_ + (std::size_t{row} * cell_height * scale_ + y) * format_.pitch +
                std::size_t{column} * cell_width * scale_ * format_.bytes_per_pixel;
            for (unsigned mask = 1U << (cell_width - 1); mask != 0; mask >>= 1) {
                for (unsigned i = 0; i < scale_; ++i, pixel += format_.bytes_per_pixel) {
                    store(pixel, ((bits & mask) != 0) != cell.cursor ? ink_ : 0);
                }
            }
        }
    }

private:
    static std::uint8_t in_code_page_437(char32_t code) {
        static constexpr char16_t upper_half[] = u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
                                                 u"áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
                                                 u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
                                                 u"αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00A0";
        constexpr std::uint8_t square = 0xFE;
        if (code < 0x80) {
            return code;
        }
        for (unsigned i = 0; i < 0x80; ++i) {
            if (upper_half[i] == code) {
                return 0x80 + i;
            }
        }
        return square;
    }

    void store(std::uint8_t* pixel, std::uint32_t value) const {
        if (format_.bytes_per_pixel == 4) {
            *reinterpret_cast<volatile std::uint32_t*>(pixel) = value;
            return;
        }
        for (unsigned i = 0; i < format_.bytes_per_pixel; ++i, value >>= 8) {
            static_cast<volatile std::uint8_t*>(pixel)[i] = value;
        }
    }

    ScreenFormat format_{};
    std::uint8_t* memory_ = nullptr;
    Font font_;
    unsigned scale_ = 1;
    std::uint32_t ink_ = 0;
};

/// ASCII from the top of the screen down, over whatever is there: for when there is no console.
class LastWords {
public:
    constexpr LastWords() = default;
    explicit LastWords(const Screen& screen) : screen_(screen) {}

    void put(char character) {
        if (screen_.rows() == 0 || screen_.columns() == 0) {
            return;
        }
        for (unsigned column = 0; column_ == 0 && column < screen_.columns(); ++column) {
            screen_.draw(column, row_, {});
        }
        if (character != '\n') {
            const bool printable = character >= ' ' && character <= '~';
            screen_.draw(column_++, row_, {printable ? char32_t(character) : U'?'});
        }
        if (character == '\n' || column_ == screen_.columns()) {
            column_ = 0;
            row_ = (row_ + 1) % screen_.rows();
        }
    }

private:
    Screen screen_;
    unsigned column_ = 0;
    unsigned row_ = 0;
};

} // namespace pc
