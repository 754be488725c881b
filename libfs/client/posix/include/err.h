#pragma once

#include <stdarg.h>
#include <sys/cdefs.h>

__BEGIN_DECLS
void warn(const char* format, ...) __printflike(1, 2);
void warnx(const char* format, ...) __printflike(1, 2);
void vwarn(const char* format, va_list values) __printflike(1, 0);
void vwarnx(const char* format, va_list values) __printflike(1, 0);

void err(int status, const char* format, ...) __dead2 __printflike(2, 3);
void errx(int status, const char* format, ...) __dead2 __printflike(2, 3);
void verr(int status, const char* format, va_list values) __dead2 __printflike(2, 0);
void verrx(int status, const char* format, va_list values) __dead2 __printflike(2, 0);
__END_DECLS
