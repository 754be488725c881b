#include <cerrno>
#include <cstring>
#include <string_view>

#include "libl4/libc/formats/conversions.h"
#include "libl4/libc/formats/fields.h"
#include "libl4/libc/formats/floating.h"

namespace libc {
namespace {

template <typename Char>
class Printer {
public:
    Printer(const Output<Char>& output, const Char* format, va_list values)
        : fields_(output), arguments_(format, values), format_(format) {}

    int run() {
        for (int counted = 0; *format_ != 0 && !fields_.failed();) {
            const Char* start = format_++;
            if (*start != '%') {
                put_literal(start);
            } else if (*format_ == 's') { // the commonest conversion needs no parsing
                ++format_;
                put_characters<char>({.letter = 's'}, argument(++counted).low);
            } else {
                convert(take_conversion(format_, counted), start);
            }
        }
        return fields_.finish();
    }

private:
    void put_literal(const Char* start) {
        const Char* end = format_;
        while (*end != 0 && *end != '%') {
            ++end;
        }
        format_ = end;
        fields_.put_all(start, end - start);
    }

    Value argument(int number, Passed passed = Passed::word) {
        const std::optional<Value> value = number == 0 ? Value{} : arguments_.get(number, passed);
        if (!value) {
            fields_.fail(EINVAL);
        }
        return value.value_or(Value{});
    }

    void convert(Conversion conversion, const Char* start) {
        if (conversion.width_argument != 0) {
            const std::int64_t width = static_cast<int>(argument(conversion.width_argument).low);
            conversion.left |= width < 0;
            conversion.width = std::max(width, -width);
        }
        if (conversion.precision_argument != 0) {
            conversion.precision = static_cast<int>(argument(conversion.precision_argument).low);
        }
        const Value value = argument(conversion.argument, conversion.passed());
        const int letter = conversion.letter;
        if (conversion.overflows || fields_.failed()) {
            fields_.fail(EOVERFLOW);
        } else if (letter == 0 || letter == 'w' || (letter == 'm' && conversion.alternative)) {
            fields_.fail(EINVAL); // The last two mean something to glibc.
        } else if (converts_floating(letter)) {
            FloatingField(fields_, conversion, value).print();
        } else if (letter == 'p' && value.low == 0) {
            put_text(conversion, "(nil)", 5);
        } else if (base_of(letter) != 0) {
            put_integer(conversion, value.low);
        } else if (letter == 'n') {
            const std::int64_t count = fields_.count();
            std::memcpy(std::bit_cast<void*>(value.low), &count, integer_size(conversion.length));
        } else if (letter == 'm') {
            put_string(conversion, std::strerror(error_));
        } else if (letter == 's' || letter == 'c') {
            if (conversion.length >= Length::wide) {
                put_characters<wchar_t>(conversion, value.low);
            } else {
                put_characters<char>(conversion, value.low);
            }
        } else if (letter == '%') {
            fields_.put('%');
        } else {
            std::for_each(start, format_, [&](Char character) { fields_.put(character); });
        }
    }

    void put_integer(Conversion conversion, std::uint64_t number) {
        const int letter = conversion.letter;
        const unsigned base = base_of(letter);
        const std::size_t unused = letter == 'p' ? 0 : 64 - (8 * integer_size(conversion.length));
        const bool is_signed = letter == 'd' || letter == 'i';
        const bool negative = is_signed && static_cast<std::int64_t>(number << unused) < 0;
        number = (negative ? -number : number) << unused >> unused;
        const char positive = is_signed || letter == 'p' ? conversion.positive_sign : 0;

        const Digits digits(number, base, letter == 'X', 0);
        const std::int64_t size = std::ssize(digits.text());
        const std::int64_t fewest = conversion.precision < 0 ? 1 : conversion.precision;
        const std::int64_t zeros =
            std::max<std::int64_t>(fewest - size, base == 8 && conversion.alternative ? 1 : 0);
        const std::array prefix{'0', static_cast<char>(letter == 'p' ? 'x' : letter)};
        const bool prefixed =
            letter == 'p' || (conversion.alternative && number != 0 && (base == 2 || base == 16));
        conversion.zeros &= conversion.precision < 0;
        fields_.field(conversion, negative ? '-' : positive, {prefix.data(), prefixed ? 2U : 0U},
                      zeros + size, [&] {
                          fields_.repeat('0', zeros);
                          fields_.put(digits.text());
                      });
    }

    template <typename From>
    void put_characters(const Conversion& conversion, std::uint64_t word) {
        if (conversion.letter == 'c') {
            const auto character = static_cast<From>(word);
            put_text(conversion, &character, 1);
        } else if (word != 0) {
            put_string(conversion, std::bit_cast<const From*>(word));
        } else {
            put_text(conversion, "(null)",
                     conversion.precision < 0 || conversion.precision >= 6 ? 6 : 0);
        }
    }

    // With a precision, the text need not end.
    template <typename From>
    void put_string(const Conversion& conversion, const From* text) {
        using Traits = std::char_traits<From>;
        if (conversion.precision < 0) {
            put_text(conversion, text, Traits::length(text));
        } else {
            const From* end = Traits::find(text, conversion.precision, From{});
            put_text(conversion, text, end != nullptr ? end - text : conversion.precision);
        }
    }

    template <typename From>
    void put_text(Conversion conversion, const From* text, std::int64_t size) {
        const auto passes = [](From character) { return is_ascii(code_of(character)); };
        if (!std::is_same_v<From, Char> && !std::all_of(text, text + size, passes)) {
            fields_.fail(EILSEQ);
            return;
        }
        conversion.zeros = false;
        fields_.field(conversion, 0, "", size, [&] {
            if constexpr (std::is_same_v<From, Char>) {
                fields_.put_all(text, size);
            } else {
                std::for_each(text, text + size, [&](From character) { fields_.put(character); });
            }
        });
    }

    int error_ = errno; // For %m, before any output changes it.
    Fields<Char> fields_;
    Arguments<Char> arguments_;
    const Char* format_;
};

} // namespace

template <typename Char>
int print(const Output<Char>& output, const Char* format, va_list values) {
    return Printer(output, format, values).run();
}

template int print(const Output<char>&, const char*, va_list);
template int print(const Output<wchar_t>&, const wchar_t*, va_list);

} // namespace libc
