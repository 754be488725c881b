// grep's patterns, on the C library's regex. That knows neither UTF-8 nor GNU's additions, so it is
// given a translation: every pattern becomes an extended one, and every character one byte.
//
// ASCII stands for itself. Each other character that the patterns name gets a byte of its own, and
// the rest share one for each kind: capitals, small letters, other letters, and what is no letter.
#pragma once

#include <regex.h>

#include <array>
#include <cstdint>
#include <expected>
#include <list>
#include <string>
#include <string_view>
#include <vector>

namespace shell {

class Matcher {
public:
    enum class Syntax : std::uint8_t { basic, extended, fixed };
    enum class Extent : std::uint8_t { any, word, line };
    struct Rules {
        Syntax syntax;
        Extent extent;
        bool ignores_case;
    };

    explicit Matcher(Rules rules);
    Matcher(const Matcher&) = delete;
    Matcher& operator=(const Matcher&) = delete;
    ~Matcher();

    // Once. The error is for the user.
    [[nodiscard]] std::expected<void, std::string>
    compile(const std::vector<std::string>& patterns);

    // The errors are errno's.
    [[nodiscard]] std::expected<bool, int> matches(std::string_view line);
    // The parts of `line` that match and are not empty, from the left.
    [[nodiscard]] std::expected<std::vector<std::string_view>, int> parts_of(std::string_view line);

private:
    class Translation;

    [[nodiscard]] char byte_for(char32_t code) const;
    std::string_view narrow(std::string_view line);
    std::expected<bool, int> search(std::string_view text, std::size_t from, std::size_t groups,
                                    bool is_first);
    std::expected<void, std::string> add_expression(const std::string& text);

    Rules rules_;
    std::u32string alphabet_; // what the bytes from 0x80 on stand for
    std::size_t marks_ = 0;   // at each edge of a word
    // Whole words take two: for one at the line's start, and for one behind another character.
    std::list<regex_t> compiled_;
    std::array<regmatch_t, 3> found_{};
    std::string narrowed_;
};

} // namespace shell
