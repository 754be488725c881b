// printf, scanf and their wide kin. Built for Linux and for the guest, it must print the same.
#define _GNU_SOURCE
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-truncation"

static void report(int line, int count) {
    printf(" <- line %d gave %d%s\n", line, count, count < 0 && errno == EILSEQ ? ", EILSEQ" : "");
    errno = 0;
}
#define SHOW(call) report(__LINE__, (int)(call))

static void numbered(void) {
    SHOW(printf("%2$s %1$d", 7, "x"));
    SHOW(printf("%3$*1$.*2$f|%4$Lg|%3$a|%5$c%5$c", 9, 2, 3.14159, 2.5L, 'z'));
    char text[32];
    wchar_t wide[32];
    SHOW(snprintf(text, sizeof text, "%2$s %1$zu", SIZE_MAX, "max"));
    SHOW(swprintf(wide, 32, L"%3$s %2$ls %1$.1f", 0.25, L"wide", "narrow"));
    SHOW(printf("%s|%ls", text, wide));
    int first = 0;
    double second = 0;
    SHOW(sscanf("1.5 7", "%2$lf %1$d", &first, &second));
    SHOW(printf("%d %g", first, second));
    SHOW(swscanf(L"0x1.8p1 9", L"%2$la %1$d", &first, &second));
    SHOW(printf("%d %g", first, second));
}

static void wide_text(void) {
    char text[16] = "";
    wchar_t wide[16] = L"";
    SHOW(printf("%ls|%8.3ls|%lc|%S", L"whole", L"shortened", L'c', L"old"));
    SHOW(snprintf(text, sizeof text, "%ls", L"caf\xe9"));
    SHOW(swprintf(wide, 16, L"%s", "caf\xc3\xa9") < 0);
    SHOW(wctomb(text, 0xe9) + mbtowc(wide, "\xe9", 1) + (int)mbrtowc(wide, "\xe9", 1, NULL));
    SHOW(mbstowcs(wide, "plain", 16) + wcstombs(text, wide, sizeof text) + mblen("a", 1));
    SHOW(wcstombs(text, L"caf\xe9", sizeof text));
    SHOW(mbstowcs(wide, "caf\xc3\xa9", 16));
    SHOW(swprintf(wide, 4, L"%d", 12345));
    SHOW(swprintf(wide, 16, L"%lc", 0x20ac) + wide[0]);
    SHOW(sscanf("one two", "%ls %s", wide, text));
    SHOW(printf("%ls %s", wide, text));
}

static void numbers(void) {
    SHOW(printf("%zu %td %jd %hhd %#b %p", SIZE_MAX, (ptrdiff_t)-1, INTMAX_MIN, 200, 5, NULL));
    SHOW(printf("%a %a %La %.0a", 0.1, DBL_TRUE_MIN, 0.1L, 1.5));
    SHOW(printf("%f %.70f %.30Le %F %g", 1e300, 0.1, LDBL_MAX, -INFINITY, NAN));
    const char* numerals[] = {"0.1",
                              "-0x1.fffffffffffffp1023",
                              "1e-320",
                              "1e999",
                              "-nan",
                              "0x.8p-148",
                              "3.1415926535897932384626433",
                              "1e-4940",
                              "0x1p-16400",
                              "9007199254740993.0000000001"};
    for (size_t index = 0; index < sizeof numerals / sizeof *numerals; ++index) {
        float single = 0;
        double twice = 0;
        long double longest = 0;
        sscanf(numerals[index], "%f", &single);
        sscanf(numerals[index], "%lf", &twice);
        sscanf(numerals[index], "%Lf", &longest);
        SHOW(printf("%a %a %La", single, twice, longest));
    }
}

static void strings(void) {
    errno = ENOENT;
    SHOW(printf("%m|%.7m|%d", 1));
    char* text = NULL;
    SHOW(asprintf(&text, "%s", ""));
    SHOW(strlen(text));
    free(text);
    SHOW(asprintf(&text, "%0300d|%s", 1, "end"));
    SHOW(printf("%s", text));
    free(text);
    SHOW(sscanf("key=value", "%m[a-z]=", &text));
    SHOW(printf("%s", text));
    free(text);
    SHOW(snprintf(NULL, 0, "%100d", 1));
    SHOW(fflush(stdout) + dprintf(1, "%2$s%1$s", "tor", "descrip"));
}

static void streams(void) {
    int number = 0;
    wchar_t word[8] = L"";
    FILE* file = fopen("wide", "w");
    SHOW(fwprintf(file, L"%2$ls %1$d;", 42, L"word"));
    SHOW(fprintf(file, "narrow"));
    fclose(file);
    file = fopen("wide", "r");
    SHOW(fwscanf(file, L"%7ls%d", word, &number));
    SHOW(printf("%ls %d %lc", word, number, fgetwc(file)));
    SHOW(fwscanf(file, L"%d", &number));
    fclose(file);
    file = fopen("wide", "a+");
    fputs("\xc3\xa9", file);
    fseek(file, 0, SEEK_SET);
    SHOW(fscanf(file, "%*s%x", &number));
    SHOW(printf("%d %c", number, fgetc(file)));
    fclose(file);
    file = fopen("wide", "r");
    fseek(file, -2, SEEK_END);
    SHOW(fgetwc(file));
    fclose(file);
}

int main(void) {
    numbered();
    wide_text();
    numbers();
    strings();
    streams();
}
