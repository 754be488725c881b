// The functions in which all of newlib's printf and scanf families end. Those for a string get a
// FILE that only describes it: `_p` is the place, and `_w` or `_r` the bytes that are left.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "libl4/libc/formats/formats.h"

namespace libc {
namespace {

// For asprintf, whose memory is from malloc (__SMBF), and asnprintf, which starts in the caller's.
bool grow(FILE& string, std::size_t more) {
    const std::size_t used = string._p - string._bf._base;
    const std::size_t size = std::min<std::size_t>((2 * used) + more + 1, INT_MAX);
    auto* larger = static_cast<unsigned char*>(size > used + more ? std::malloc(size) : nullptr);
    if (larger == nullptr) {
        errno = ENOMEM;
        return false;
    }
    std::copy_n(string._bf._base, used, larger);
    if ((string._flags & __SMBF) != 0) {
        std::free(string._bf._base);
    }
    string._flags |= __SMBF;
    string._bf = {larger, static_cast<int>(size)};
    string._p = larger + used;
    string._w = static_cast<int>(size - used);
    return true;
}

template <typename Char>
bool write_string(void* target, std::span<const Char> text) {
    FILE& string = *static_cast<FILE*>(target);
    const bool full = text.size_bytes() >= static_cast<std::size_t>(string._w);
    if (full && (string._flags & (__SMBF | __SOPT)) != 0 && !grow(string, text.size_bytes())) {
        return false;
    }
    const std::size_t size = std::min<std::size_t>(text.size_bytes(), string._w);
    string._p = std::copy_n(reinterpret_cast<const unsigned char*>(text.data()), size, string._p);
    string._w -= static_cast<int>(size);
    return true;
}

bool write_stream(void* stream, std::span<const char> text) {
    return std::fwrite(text.data(), 1, text.size(), static_cast<FILE*>(stream)) == text.size();
}

bool write_stream(void* stream, std::span<const wchar_t> text) {
    return std::ranges::all_of(text, [&](wchar_t character) {
        return std::fputwc(character, static_cast<FILE*>(stream)) != WEOF;
    });
}

// A stream is narrow or wide from its first use.
template <typename Char>
bool orient(FILE* stream) {
    const int wanted = sizeof(Char) == 1 ? -1 : 1;
    return std::fwide(stream, wanted) * wanted > 0;
}

template <typename Char>
int print_string(FILE* string, const Char* format, va_list values) {
    std::array<Char, 256> buffer;
    const int count = print<Char>({buffer, string, write_string<Char>}, format, values);
    if (count < 0 && (string->_flags & __SMBF) != 0) {
        std::free(string->_bf._base);
    }
    return count;
}

template <typename Char>
int print_stream(FILE* stream, const Char* format, va_list values) {
    std::array<Char, BUFSIZ / sizeof(Char)> buffer; // So a line to stderr is one write.
    _flockfile(stream);
    const int count =
        orient<Char>(stream) ? print<Char>({buffer, stream, write_stream}, format, values) : -1;
    _funlockfile(stream);
    return count;
}

template <auto floating, typename Char>
int scan_string(FILE* string, const Char* format, va_list targets) {
    const auto* next = reinterpret_cast<const Char*>(string->_p);
    const auto get = [](void* source) {
        const Char*& place = *static_cast<const Char**>(source);
        return *place != 0 ? code_of(*place++) : end_of_input;
    };
    return scan<Char>({static_cast<void*>(&next), get, [](void*, int) {}, floating}, format,
                      targets);
}

template <auto floating, typename Char>
int scan_stream(FILE* stream, const Char* format, va_list targets) {
    static_assert(EOF == end_of_input && static_cast<int>(WEOF) == end_of_input);
    const auto get = [](void* source) {
        auto* file = static_cast<FILE*>(source);
        return sizeof(Char) == 1 ? std::fgetc(file) : static_cast<int>(std::fgetwc(file));
    };
    const auto put_back = [](void* source, int code) {
        auto* file = static_cast<FILE*>(source);
        sizeof(Char) == 1 ? void(std::ungetc(code, file)) : void(std::ungetwc(code, file));
    };
    _flockfile(stream);
    const int count =
        orient<Char>(stream) ? scan<Char>({stream, get, put_back, floating}, format, targets) : EOF;
    _funlockfile(stream);
    return count;
}

} // namespace
} // namespace libc

// newlib has each function twice: the one with an `i` may leave out floating point.
#define PLAIN(name, Char, function)                                                                \
    extern "C" int name(FILE* file, const Char* format, va_list arguments) {                       \
        return libc::function(file, format, arguments);                                            \
    }
#define REENTRANT(name, Char, function)                                                            \
    extern "C" int name(_reent*, FILE* file, const Char* format, va_list arguments) {              \
        return libc::function(file, format, arguments);                                            \
    }
#define FAMILY(i, w, Char, floating)                                                               \
    PLAIN(vf##i##w##printf, Char, print_stream)                                                    \
    REENTRANT(_vf##i##w##printf_r, Char, print_stream)                                             \
    REENTRANT(_svf##i##w##printf_r, Char, print_string)                                            \
    PLAIN(vf##i##w##scanf, Char, scan_stream<floating>)                                            \
    REENTRANT(_vf##i##w##scanf_r, Char, scan_stream<floating>)                                     \
    REENTRANT(__svf##i##w##scanf_r, Char, scan_stream<floating>)                                   \
    REENTRANT(__ssvf##i##w##scanf_r, Char, scan_string<floating>)

FAMILY(, , char, libc::store_floating)
FAMILY(i, , char, nullptr)
FAMILY(, w, wchar_t, libc::store_floating)
