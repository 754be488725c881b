// Only ASCII converts, so a character is one unit in every encoding.
#include <cuchar>

namespace {

template <typename Unit>
size_t decode(Unit* unit, const char* bytes, size_t size, mbstate_t* state) {
    wchar_t wide = 0;
    const size_t used = mbrtowc(&wide, bytes, size, state);
    if (used <= 1 && unit != nullptr && bytes != nullptr) {
        *unit = static_cast<Unit>(wide);
    }
    return used;
}

} // namespace

extern "C" {

size_t mbrtoc8(char8_t* unit, const char* bytes, size_t size, mbstate_t* state) {
    return decode(unit, bytes, size, state);
}

size_t c8rtomb(char* bytes, char8_t unit, mbstate_t* state) {
    return wcrtomb(bytes, static_cast<wchar_t>(unit), state);
}

size_t mbrtoc16(char16_t* unit, const char* bytes, size_t size, mbstate_t* state) {
    return decode(unit, bytes, size, state);
}

size_t c16rtomb(char* bytes, char16_t unit, mbstate_t* state) {
    return wcrtomb(bytes, static_cast<wchar_t>(unit), state);
}

size_t mbrtoc32(char32_t* unit, const char* bytes, size_t size, mbstate_t* state) {
    return decode(unit, bytes, size, state);
}

size_t c32rtomb(char* bytes, char32_t unit, mbstate_t* state) {
    return wcrtomb(bytes, static_cast<wchar_t>(unit), state);
}
}
