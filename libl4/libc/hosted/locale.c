// The "C" locale as libstdc++.a expects it of glibc. It is the only one, so the functions that take
// a locale ignore it. host/baklava/kit/libstdcxx.py explains the prefix.
#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

// Each table is indexed by a char of either sign, or EOF.
enum { below_zero = 128, table_size = below_zero + 256 };

struct Locale {
    void* categories[13];
    const unsigned short* classes;
    const int* lower;
    const int* upper;
};

static unsigned short classes_of(int byte) {
    const int tests[] = {isblank(byte),       iscntrl(byte), ispunct(byte), isalnum(byte),
                         [8] = isupper(byte), islower(byte), isalpha(byte), isdigit(byte),
                         isxdigit(byte),      isspace(byte), isprint(byte), isgraph(byte)};
    unsigned short bits = 0;
    for (unsigned bit = 0; bit < 16; ++bit) {
        bits |= (tests[bit] != 0) << bit;
    }
    return bits;
}

// libstdc++ first calls this under a lock of its own.
struct Locale* glibc___newlocale(int mask, const char* name, struct Locale* base) {
    static unsigned short classes[table_size];
    static int lower[table_size];
    static int upper[table_size];
    static struct Locale only;
    (void)mask, (void)base;
    if (only.classes == NULL) {
        for (int index = 0; index < table_size; ++index) {
            const unsigned char byte = index - below_zero;
            classes[index] = classes_of(byte);
            lower[index] = tolower(byte);
            upper[index] = toupper(byte);
        }
        only =
            (struct Locale){{NULL}, classes + below_zero, lower + below_zero, upper + below_zero};
    }
    return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0 ? &only : NULL;
}

// A caller may pass more arguments than a function takes.
// clang-format off
struct Locale* glibc___duplocale(struct Locale* locale) { return locale; }
struct Locale* glibc___uselocale(struct Locale* locale) { return locale; }
void glibc___freelocale(void) {}
char* glibc_setlocale(int all, const char* name) { return (void)all, setlocale(LC_ALL, name); }
size_t glibc___ctype_get_mb_cur_max(void) { return 1; }
const char* glibc_nl_langinfo(void) { return "."; } // It asks only for the decimal point.
const char* glibc_gettext(const char* text) { return text; }
const char* glibc_dgettext(const char* domain, const char* text) { return (void)domain, text; }
void glibc_bindtextdomain(void) {}
void glibc_bind_textdomain_codeset(void) {}

double glibc___strtod_l(const char* text, char** end) { return strtod(text, end); }
float glibc___strtof_l(const char* text, char** end) { return strtof(text, end); }
long double glibc_strtold_l(const char* text, char** end) { return strtold(text, end); }
int glibc___strcoll_l(const char* one, const char* other) { return strcmp(one, other); }
int glibc___wcscoll_l(const wchar_t* one, const wchar_t* other) { return wcscmp(one, other); }
size_t glibc___strxfrm_l(char* out, const char* text, size_t size) { return strxfrm(out, text, size); }
size_t glibc___wcsxfrm_l(wchar_t* out, const wchar_t* text, size_t size) { return wcsxfrm(out, text, size); }
unsigned long glibc___wctype_l(const char* name) { return wctype(name); }
int glibc___iswctype_l(wint_t wide, unsigned long kind) { return wide < 0x80 && iswctype(wide, (wctype_t)kind); }
wint_t glibc___towlower_l(wint_t wide) { return wide < 0x80 ? towlower(wide) : wide; }
wint_t glibc___towupper_l(wint_t wide) { return wide < 0x80 ? towupper(wide) : wide; }
// clang-format on

size_t glibc___strftime_l(char* out, size_t size, const char* format, const struct tm* time) {
    return strftime(out, size, format, time);
}

size_t glibc___wcsftime_l(wchar_t* out, size_t size, const wchar_t* format, const struct tm* time) {
    return wcsftime(out, size, format, time);
}

// For a catalogue of messages, and otherwise only for locales that can't be made.
const char* glibc___nl_langinfo_l(void) {
    return "ANSI_X3.4-1968";
}

void glibc_iconv_open(void) {
    abort();
}
void glibc_iconv(void) __attribute__((alias("glibc_iconv_open")));
void glibc_iconv_close(void) __attribute__((alias("glibc_iconv_open")));
