// Weak, since many programs have a function of their own by one of these names.
#include <err.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void complain(const char* format, va_list values, const char* reason) {
    const int before = errno;
    std::fprintf(stderr, "%s: ", getprogname());
    if (format != nullptr) {
        std::vfprintf(stderr, format, values);
    }
    const bool has_both = format != nullptr && reason != nullptr;
    std::fprintf(stderr, "%s%s\n", has_both ? ": " : "", reason != nullptr ? reason : "");
    errno = before;
}

} // namespace

extern "C" {

[[gnu::weak]] void vwarn(const char* format, va_list values) {
    complain(format, values, std::strerror(errno));
}

[[gnu::weak]] void vwarnx(const char* format, va_list values) {
    complain(format, values, nullptr);
}

[[gnu::weak]] void verr(int status, const char* format, va_list values) {
    complain(format, values, std::strerror(errno));
    std::exit(status);
}

[[gnu::weak]] void verrx(int status, const char* format, va_list values) {
    complain(format, values, nullptr);
    std::exit(status);
}

[[gnu::weak]] void warn(const char* format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values, std::strerror(errno));
    va_end(values);
}

[[gnu::weak]] void warnx(const char* format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values, nullptr);
    va_end(values);
}

[[gnu::weak]] void err(int status, const char* format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values, std::strerror(errno));
    va_end(values);
    std::exit(status);
}

[[gnu::weak]] void errx(int status, const char* format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values, nullptr);
    va_end(values);
    std::exit(status);
}
}
