#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "libl4/libc/formats/formats.h"

namespace libc {
namespace {

bool is_space(int code) {
    return code == ' ' || (code >= '\t' && code <= '\r');
}

unsigned value_of(int digit) {
    const int lower = lower_case(digit);
    if (lower >= 'a' && lower <= 'f') {
        return lower - 'a' + 10;
    }
    return digit >= '0' && digit <= '9' ? digit - '0' : UINT_MAX;
}

// Text of any length, from malloc.
template <typename Char>
class Collected {
public:
    Collected() = default;
    Collected(const Collected&) = delete;
    Collected& operator=(const Collected&) = delete;
    ~Collected() { std::free(text_); }

    void add(int code) {
        if (size_ == room_) {
            room_ = std::max<std::size_t>(2 * room_, 32);
            void* larger = std::realloc(text_, room_ * sizeof(Char));
            short_of_memory_ |= larger == nullptr;
            text_ = larger != nullptr ? static_cast<Char*>(larger) : text_;
        }
        if (!short_of_memory_) {
            text_[size_++] = static_cast<Char>(code);
        }
    }

    // Null if memory ran out.
    [[nodiscard]] Char* text() const { return short_of_memory_ ? nullptr : text_; }
    Char* release() { return std::exchange(text_, nullptr); }

private:
    Char* text_ = nullptr;
    std::size_t size_ = 0;
    std::size_t room_ = 0;
    bool short_of_memory_ = false;
};

template <typename Char>
class Scanner {
public:
    Scanner(const Input<Char>& input, const Char* format, va_list targets)
        : input_(input), format_(format) {
        va_copy(first_, targets);
        va_copy(next_, targets);
    }
    Scanner(const Scanner&) = delete;
    Scanner& operator=(const Scanner&) = delete;
    ~Scanner() {
        va_end(first_);
        va_end(next_);
    }

    int run() {
        while (*format_ != 0 && follow_directive()) {
        }
        if (ahead_ != nothing && ahead_ != end_of_input) {
            input_.put_back(input_.source, ahead_);
        }
        return starved_ && assigned_ == 0 ? -1 : assigned_;
    }

private:
    static constexpr int nothing = -2;
    static constexpr std::int64_t unlimited = INT64_MAX;

    // The next character, unless the field's width is used up.
    int peek() {
        if (room_ == 0) {
            return end_of_input;
        }
        if (ahead_ == nothing) {
            ahead_ = input_.get(input_.source);
        }
        return ahead_;
    }

    int take() {
        --room_;
        ++consumed_;
        return std::exchange(ahead_, nothing);
    }

    bool take_if(int lower) { return lower_case(peek()) == lower && take() != end_of_input; }

    bool take_word(std::string_view word) {
        return std::ranges::all_of(word, [&](char letter) { return take_if(letter); });
    }

    void skip_space() {
        while (is_space(peek())) {
            take();
        }
    }

    bool has_input() {
        starved_ = peek() == end_of_input;
        return !starved_;
    }

    static bool fail(int error) {
        errno = error;
        return false;
    }

    bool follow_directive() {
        const int code = code_of(*format_++);
        room_ = unlimited;
        if (is_space(code)) {
            skip_space();
            return true;
        }
        return code == '%' ? convert() : match(code);
    }

    bool match(int code) { return has_input() && peek() == code && take() == code; }

    void* take_target(int position) {
        if (position == 0) {
            return va_arg(next_, void*);
        }
        va_list targets;
        va_copy(targets, first_);
        void* target = nullptr;
        for (; position > 0; --position) {
            target = va_arg(targets, void*);
        }
        va_end(targets);
        return target;
    }

    bool convert() {
        const int position = take_position(format_);
        bool assigns = true;
        for (; *format_ == '*' || *format_ == '\'' || *format_ == 'I'; ++format_) {
            assigns &= *format_ != '*';
        }
        const int width = take_number(format_);
        allocates_ = *format_ == 'm';
        format_ += allocates_ ? 1 : 0;
        length_ = take_length(format_);
        int letter = code_of(*format_);
        if (letter == 0 || position > most_numbered) {
            return fail(EINVAL);
        }
        ++format_;
        if (letter == 'C' || letter == 'S') {
            letter = lower_case(letter);
            length_ = Length::wide;
        }
        if (letter != 'c' && letter != '[' && letter != 'n') {
            skip_space();
        }
        if (letter == '%') {
            return match('%');
        }
        target_ = assigns ? take_target(position) : nullptr;
        if (letter == 'n') {
            return store(consumed_, integer_size(length_));
        }
        const std::int64_t usual = letter == 'c' ? 1 : unlimited;
        room_ = width > 0 ? width : usual;
        const bool converted = has_input() && scan_field(letter);
        assigned_ += converted && assigns ? 1 : 0;
        return converted;
    }

    bool scan_field(int letter) {
        if (base_of(letter) != 0) {
            return scan_integer(letter);
        }
        if (converts_floating(letter) && input_.floating != nullptr) {
            return scan_floating();
        }
        if (letter != 'c' && letter != 's' && letter != '[') {
            return fail(EINVAL);
        }
        return length_ >= Length::wide ? scan_text<wchar_t>(letter) : scan_text<char>(letter);
    }

    bool store(auto value, std::size_t size) {
        if (target_ != nullptr) {
            std::memcpy(target_, &value, size);
        }
        return true;
    }

    // As strtol or strtoul, cut to the target's size.
    bool scan_integer(int letter) {
        if (letter == 'p' && peek() == '(') {
            return take_word("(nil)") && store(0L, sizeof(void*));
        }
        const bool negative = !take_if('+') && take_if('-');
        unsigned base = base_of(letter);
        bool any = take_if('0');
        if (any && (base == 16 || letter == 'i') && take_if('x')) {
            base = 16;
        } else if (any && base == 2) {
            take_if('b');
        } else if (any && letter == 'i') {
            base = 8;
        }
        std::uint64_t number = 0;
        bool overflows = false;
        for (; value_of(peek()) < base; any = true) {
            overflows |= __builtin_mul_overflow(number, base, &number);
            overflows |= __builtin_add_overflow(number, value_of(take()), &number);
        }
        const std::uint64_t most_signed = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
        const std::uint64_t most = letter == 'd' || letter == 'i' ? most_signed : UINT64_MAX;
        if (overflows || number > most) {
            errno = ERANGE;
            number = most;
        } else if (negative) {
            number = -number;
        }
        return any && store(number, letter == 'p' ? sizeof(void*) : integer_size(length_));
    }

    bool scan_floating() {
        Collected<char> numeral;
        if (!collect_numeral(numeral)) {
            return false;
        }
        numeral.add(0);
        const char* text = numeral.text();
        if (text == nullptr) {
            return fail(ENOMEM);
        }
        if (target_ != nullptr) {
            input_.floating(text, length_, target_);
        }
        return true;
    }

    // What may follow "nan": letters, digits and _ in parentheses.
    bool skip_payload() {
        if (!take_if('(')) {
            return true;
        }
        while (value_of(peek()) < 10 || (lower_case(peek()) >= 'a' && lower_case(peek()) <= 'z') ||
               peek() == '_') {
            take();
        }
        return take_if(')');
    }

    bool collect_numeral(Collected<char>& numeral) {
        const auto keep = [&](std::string_view word) {
            std::ranges::for_each(word, [&](char letter) { numeral.add(letter); });
            return true;
        };
        const auto keep_if = [&](char lower) { return take_if(lower) && keep({&lower, 1}); };
        const auto keep_sign = [&] { return take_if('+') || keep_if('-'); };
        const auto keep_digits = [&](unsigned base) {
            bool any = false;
            for (; value_of(peek()) < base; any = true) {
                numeral.add(take());
            }
            return any;
        };
        keep_sign();
        if (take_if('n')) {
            return take_word("an") && skip_payload() && keep("nan");
        }
        if (take_if('i')) {
            return take_word("nf") && (!take_if('i') || take_word("nity")) && keep("inf");
        }
        const bool zero = keep_if('0');
        const unsigned base = zero && keep_if('x') ? 16 : 10;
        bool any = keep_digits(base) || (zero && base == 10);
        any = (keep_if('.') && keep_digits(base)) || any;
        if (any && keep_if(base == 16 ? 'p' : 'e')) {
            keep_sign();
            keep_digits(10);
        }
        return any;
    }

    // What stands between [ and ]. Empty if the format ends first.
    std::span<const Char> take_set() {
        const Char* start = format_;
        const Char* end = start + (*start == '^' ? 1 : 0);
        for (end += *end == ']' ? 1 : 0; *end != ']'; ++end) {
            if (*end == 0) {
                return {};
            }
        }
        format_ = end + 1;
        return {start, end};
    }

    static bool is_in(std::span<const Char> set, int code) {
        const bool inverted = set.front() == '^';
        set = set.subspan(inverted ? 1 : 0);
        for (std::size_t index = 0; index < set.size(); ++index) {
            const bool is_range = set[index] == '-' && index > 0 && index + 1 < set.size() &&
                                  code_of(set[index - 1]) <= code_of(set[index + 1]);
            const std::size_t reach = is_range ? 1 : 0;
            if (code >= code_of(set[index - reach]) && code <= code_of(set[index + reach])) {
                return !inverted;
            }
        }
        return inverted;
    }

    template <typename To>
    bool scan_text(int letter) {
        const auto set = letter == '[' ? take_set() : std::span<const Char>{};
        if (letter == '[' && set.empty()) {
            return fail(EINVAL);
        }
        const auto belongs = [&](int code) {
            return letter == '[' ? is_in(set, code) : letter == 'c' || !is_space(code);
        };
        Collected<To> collected;
        auto* next = static_cast<To*>(target_);
        const auto add = [&](int code) {
            if (next != nullptr && allocates_) {
                collected.add(code);
            } else if (next != nullptr) {
                *next++ = static_cast<To>(code);
            }
        };
        bool any = false;
        for (; peek() != end_of_input && belongs(peek()); any = true) {
            if (!std::is_same_v<To, Char> && next != nullptr && !is_ascii(peek())) {
                return fail(EILSEQ);
            }
            add(take());
        }
        if (any && letter != 'c') {
            add(0);
        }
        if (any && next != nullptr && allocates_) {
            return collected.text() != nullptr ? store(collected.release(), sizeof(To*))
                                               : fail(ENOMEM);
        }
        return any;
    }

    const Input<Char>& input_;
    const Char* format_;
    va_list first_;
    va_list next_;
    int ahead_ = nothing;
    std::int64_t consumed_ = 0;
    int assigned_ = 0;
    bool starved_ = false; // The input ended where a directive needed some.

    // Of the conversion in progress.
    std::int64_t room_ = unlimited;
    Length length_ = Length::plain;
    bool allocates_ = false;
    void* target_ = nullptr; // Null after a *.
};

} // namespace

void store_floating(const char* numeral, Length length, void* target) {
    if (length == Length::longest) {
        *static_cast<long double*>(target) = std::strtold(numeral, nullptr);
    } else if (length == Length::wide) {
        *static_cast<double*>(target) = std::strtod(numeral, nullptr);
    } else {
        *static_cast<float*>(target) = std::strtof(numeral, nullptr);
    }
}

template <typename Char>
int scan(const Input<Char>& input, const Char* format, va_list targets) {
    return Scanner(input, format, targets).run();
}

template int scan(const Input<char>&, const char*, va_list);
template int scan(const Input<wchar_t>&, const wchar_t*, va_list);

} // namespace libc
