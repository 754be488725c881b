// As with <wchar.h>, only ASCII converts.
#pragma once

#include <sys/cdefs.h>
#include <wchar.h>

#ifndef __cplusplus
typedef __CHAR16_TYPE__ char16_t;
typedef __CHAR32_TYPE__ char32_t;
#if __STDC_VERSION__ > 201710L
typedef unsigned char char8_t;
#endif
#endif

__BEGIN_DECLS
#if defined __cpp_char8_t || __STDC_VERSION__ > 201710L
size_t mbrtoc8(char8_t* unit, const char* bytes, size_t size, mbstate_t* state);
size_t c8rtomb(char* bytes, char8_t unit, mbstate_t* state);
#endif
size_t mbrtoc16(char16_t* unit, const char* bytes, size_t size, mbstate_t* state);
size_t c16rtomb(char* bytes, char16_t unit, mbstate_t* state);
size_t mbrtoc32(char32_t* unit, const char* bytes, size_t size, mbstate_t* state);
size_t c32rtomb(char* bytes, char32_t unit, mbstate_t* state);
__END_DECLS
