#include "servers/exfat/layout/names.h"

#include <numeric>

namespace exfat {
namespace {

constexpr char16_t same_run = 0xffff;

// The recommended table is older than fs::fold_case. It has no capitals in these ranges.
constexpr auto later_letters = std::to_array<std::pair<char16_t, char16_t>>({
    {0x023f, 0x0240}, {0x0250, 0x0252}, {0x025c, 0x025c}, {0x0261, 0x0261}, {0x0265, 0x0266},
    {0x026a, 0x026a}, {0x026c, 0x026c}, {0x0271, 0x0271}, {0x0282, 0x0282}, {0x0287, 0x0287},
    {0x029d, 0x0377}, {0x03d7, 0x03d7}, {0x03f3, 0x03f3}, {0x0515, 0x052f}, {0x10d0, 0x1d79},
    {0x1d8e, 0x1d8e}, {0x1efb, 0x1eff}, {0x2c5f, 0x2c5f}, {0x2c65, 0x2c66}, {0x2c73, 0x2c73},
    {0x2cec, 0x2cf3}, {0x2d27, 0xabbf},
});

// And these pairs are its own, beside the Greek letters with an iota below.
constexpr auto own_pairs = std::to_array<std::pair<char16_t, char16_t>>({
    {0x023a, 0x2c65},
    {0x023e, 0x2c66},
    {0x03c2, 0x03a3},
    {0x1fb3, 0x1fbc},
    {0x1fcc, 0x1fc3},
    {0x1ffc, 0x1ff3},
});

std::string escaped(std::u16string_view units) {
    const bool has_text = units.find_first_not_of(u". ") != std::u16string_view::npos;
    std::string text;
    for (const char16_t unit : units) {
        const bool is_half = (unit & 0xf800) == 0xd800;
        if (has_text && !is_half && unit >= ' ' && unit != '/') {
            fs::append_utf8(text, unit);
            continue;
        }
        text += '%';
        for (int shift = is_half ? 12 : 4; shift >= 0; shift -= 4) {
            text += "0123456789ABCDEF"[unit >> shift & 15];
        }
    }
    return text.empty() ? "%00" : text;
}

} // namespace

UpCase::UpCase(std::u16string_view stored) {
    for (std::size_t at = 0, unit = 0; at < stored.size() && unit < characters; ++at) {
        if (stored[at] == same_run && at + 1 < stored.size()) {
            unit += stored[++at];
        } else {
            (*differences_)[unit] = stored[at] ^ unit;
            ++unit;
        }
    }
}

std::u16string UpCase::recommended() {
    std::u16string capitals(characters, 0);
    std::iota(capitals.begin(), capitals.end(), 0);
    for (std::size_t range = 0, unit = 0; unit < characters; ++unit) {
        if (range < later_letters.size() && unit == later_letters[range].first) {
            unit = later_letters[range++].second;
        } else {
            const bool has_iota = unit >= 0x1f80 && unit < 0x1fb0;
            capitals[unit] = static_cast<char16_t>(has_iota ? unit | 8 : fs::fold_case(unit));
        }
    }
    for (const auto& [unit, capital] : own_pairs) {
        capitals[unit] = capital;
    }
    // It compresses only its four longest runs.
    constexpr std::size_t long_run = 0x300;
    std::u16string stored;
    for (std::size_t unit = 0; unit < characters;) {
        std::size_t count = 0;
        while (unit + count < characters && capitals[unit + count] == unit + count) {
            ++count;
        }
        count = std::max<std::size_t>(count, 1);
        stored += count < long_run ? capitals.substr(unit, count)
                                   : std::u16string{same_run, static_cast<char16_t>(count)};
        unit += count;
    }
    return stored;
}

// No table may differ about ASCII, so none is believed that does, or that turns a letter into a
// slash.
std::string UpCase::spell(std::string_view name) const {
    name = trim_name(name);
    if (fs::is_ascii(name)) {
        return fs::fold_case(name);
    }
    std::string text;
    while (!name.empty()) {
        const char lead = name.front();
        const std::optional<char32_t> character = fs::take_utf8(name);
        if (!character) {
            text += lead;
        } else if (*character < 0x80 || *character >= characters) {
            fs::append_utf8(text, fs::fold_case(*character));
        } else {
            const char16_t capital = capital_of(*character);
            const bool is_letter = capital >= 0x80 || (capital >= 'A' && capital <= 'Z');
            fs::append_utf8(text, is_letter ? capital : *character);
        }
    }
    return text;
}

std::uint16_t UpCase::stored_hash(std::u16string_view units) const {
    std::uint16_t hash = 0;
    for (const char16_t unit : units) {
        const char16_t capital = capital_of(unit);
        hash = add_up(hash, bytes_of(capital));
    }
    return hash;
}

std::string shown_text(std::u16string_view units) {
    units = units.substr(0, std::min(units.find(u'\0'), max_name_units));
    std::array<char16_t, max_name_units + 1> ended; // NOLINT(*-member-init): only what is copied
    std::array<char, 3 * max_name_units> text;      // NOLINT(*-member-init)
    ended[units.copy(ended.data(), units.size())] = 0;
    const std::string_view plain = from_utf16(ended.data(), text.data());
    return plain.empty() ? escaped(units) : std::string(plain);
}

} // namespace exfat
