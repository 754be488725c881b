// The "C" locale's characters are ASCII, as glibc's are. newlib takes any other byte for Latin-1,
// which silently garbles UTF-8. site_scons/newlib.py puts these functions in place of its own.
#include <cerrno>
#include <cwchar>

#include "libl4/libc/formats/formats.h"

namespace {

int refuse() {
    errno = EILSEQ;
    return -1;
}

} // namespace

extern "C" {

int __ascii_wctomb(_reent* /*library*/, char* byte, wchar_t wide, mbstate_t* /*state*/) {
    if (byte == nullptr) {
        return 0;
    }
    if (!libc::is_ascii(wide)) {
        return refuse();
    }
    *byte = static_cast<char>(wide);
    return 1;
}

int __ascii_mbtowc(_reent* /*library*/, wchar_t* wide, const char* bytes, size_t size,
                   mbstate_t* /*state*/) {
    if (bytes == nullptr || size == 0) {
        return bytes == nullptr ? 0 : -2;
    }
    if (!libc::is_ascii(*bytes)) {
        return refuse();
    }
    if (wide != nullptr) {
        *wide = static_cast<unsigned char>(*bytes);
    }
    return *bytes != 0 ? 1 : 0;
}

// MB_CUR_MAX, for fgetwc and fputwc alone: where that is 1, they don't ask the locale.
int __no_shortcut() {
    return 0;
}
}
