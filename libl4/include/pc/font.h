// A bitmap font in GRUB's PFF2 format, read in place.
//
// The file is a run of sections: a name of four letters, a length, the contents. CHIX is an index
// sorted by code point, and leads to each glyph's box and rows of bits. Numbers are big-endian.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pc {

/// A character's cell on a framebuffer. A wide character takes two.
inline constexpr unsigned cell_width = 8;
inline constexpr unsigned cell_height = 16;

struct Glyph {
    std::uint16_t rows[cell_height] = {}; // the leftmost pixel is the highest bit
    bool wide = false;
    bool found = false;
};

class Font {
public:
    constexpr Font() = default;

    /// A damaged file gives a font that lacks glyphs.
    Font(const void* file, std::size_t size)
        : file_(static_cast<const std::uint8_t*>(file)), size_(size) {
        constexpr std::uint32_t ascent_section = 0x41534345; // ASCE
        constexpr std::uint32_t index_section = 0x43484958;  // CHIX
        for (std::size_t at = 0; size - at >= 8 && number(at + 4, 4) <= size - at - 8;
             at += 8 + number(at + 4, 4)) {
            if (number(at, 4) == ascent_section) {
                ascent_ = int(number(at + 8, 2));
            } else if (number(at, 4) == index_section) {
                index_ = at + 8;
                count_ = number(at + 4, 4) / entry_size;
            }
        }
    }

    [[nodiscard]] Glyph glyph(char32_t code) const {
        for (std::size_t low = 0, high = count_; low < high;) {
            const std::size_t middle = (low + high) / 2;
            const std::size_t entry = index_ + middle * entry_size;
            if (number(entry, 4) == code) {
                return glyph_at(number(entry + 5, 4));
            }
            if (number(entry, 4) < code) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return {};
    }

private:
    static constexpr std::size_t entry_size = 9;

    /// Zeros follow the end of the file.
    [[nodiscard]] std::uint32_t number(std::size_t at, unsigned bytes) const {
        std::uint32_t value = 0;
        for (; bytes > 0; --bytes, ++at) {
            value = value << 8 | (at < size_ ? file_[at] : 0);
        }
        return value;
    }

    [[nodiscard]] Glyph glyph_at(std::size_t at) const {
        const auto field = [&](unsigned index) { return short(number(at + 2 * index, 2)); };
        const int width = field(0);
        const int height = field(1);
        const int left = field(2);
        const int top = ascent_ - field(3) - height;
        Glyph glyph{.wide = field(4) > int(cell_width), .found = true};
        for (int y = 0; y < int(cell_height); ++y) {
            for (int x = 0; x < 2 * int(cell_width); ++x) {
                if (y >= top && y < top + height && x >= left && x < left + width) {
                    const auto bit = unsigned((y - top) * width + x - left);
                    glyph.rows[y] |= (number(at + 10 + bit / 8, 1) >> (7 - bit % 8) & 1)
                                     << (15 - x);
                }
            }
        }
        return glyph;
    }

    const std::uint8_t* file_ = nullptr;
    std::size_t size_ = 0;
    std::size_t index_ = 0;
    std::size_t count_ = 0;
    int ascent_ = 0;
};

} // namespace pc
