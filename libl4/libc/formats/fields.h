// Printed text: counted, padded and buffered.
#pragma once

#include <cerrno>
#include <string_view>

#include "libl4/libc/formats/conversions.h"

namespace libc {

template <typename Char>
class Fields {
public:
    explicit Fields(const Output<Char>& output) : output_(output) {}

    [[nodiscard]] std::int64_t count() const { return count_; }
    [[nodiscard]] bool failed() const { return failed_; }

    void fail(int error) {
        flush();
        errno = failed_ ? errno : error;
        failed_ = true;
    }

    // What printf returns.
    int finish() {
        if (count_ > INT_MAX) {
            fail(EOVERFLOW);
        }
        flush();
        return failed_ ? -1 : static_cast<int>(count_);
    }

    void put(int code) {
        if (held_ == output_.buffer.size()) {
            flush();
        }
        output_.buffer[held_++] = static_cast<Char>(code);
        ++count_;
    }

    void put_all(const Char* text, std::size_t size) {
        count_ += static_cast<std::int64_t>(size);
        for (;; flush()) {
            const std::size_t part = std::min(size, output_.buffer.size() - held_);
            std::memcpy(output_.buffer.data() + held_, text, part * sizeof(Char));
            held_ += part;
            text += part;
            size -= part;
            if (size == 0) {
                return;
            }
        }
    }

    void put(std::string_view text) {
        for (const char character : text) {
            put(character);
        }
    }

    void repeat(char character, std::int64_t times) {
        for (; times > 0; --times) {
            put(character);
        }
    }

    // `body` puts `size` characters. Padding with zeros goes between it and the sign and prefix.
    void field(const Conversion& conversion, char sign, std::string_view prefix, std::int64_t size,
               auto body) {
        size += std::ssize(prefix) + (sign != 0 ? 1 : 0);
        const std::int64_t padding = std::max<std::int64_t>(conversion.width - size, 0);
        if (count_ + size + padding > INT_MAX) {
            fail(EOVERFLOW);
            return;
        }
        repeat(' ', conversion.left || conversion.zeros ? 0 : padding);
        repeat(sign, sign != 0 ? 1 : 0);
        put(prefix);
        repeat('0', conversion.zeros && !conversion.left ? padding : 0);
        body();
        repeat(' ', conversion.left ? padding : 0);
    }

private:
    void flush() {
        failed_ = failed_ || !output_.write(output_.target, output_.buffer.first(held_));
        held_ = 0;
    }

    const Output<Char>& output_;
    std::size_t held_ = 0;
    std::int64_t count_ = 0;
    bool failed_ = false;
};

// A number's digits, at least `fewest` of them.
class Digits {
public:
    Digits(std::uint64_t number, unsigned base, bool capitals, std::size_t fewest) {
        const char* alphabet = capitals ? "0123456789ABCDEF" : "0123456789abcdef";
        for (; number != 0 || size_ < fewest; number /= base) {
            text_[text_.size() - ++size_] = alphabet[number % base];
        }
    }

    [[nodiscard]] std::string_view text() const { return {text_.end() - size_, size_}; }

private:
    std::array<char, 64> text_;
    std::size_t size_ = 0;
};

} // namespace libc
