// The calls that aren't about one file. Linux must print the same.
#define _GNU_SOURCE
#include <complex.h>
#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <endian.h>
#include <err.h>
#include <fenv.h>
#include <fnmatch.h>
#include <ftw.h>
#include <getopt.h>
#include <glob.h>
#include <grp.h>
#include <langinfo.h>
#include <libgen.h>
#include <locale.h>
#include <math.h>
#include <pwd.h>
#include <regex.h>
#include <search.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>

#include "show.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static unsigned next(unsigned limit) {
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1;
    return (state >> 33) % limit;
}

static void compose(char* text, const char* const* parts, unsigned count) {
    *text = '\0';
    for (unsigned left = next(6); left > 0; --left) {
        text = stpcpy(text, parts[next(count)]);
    }
}

static void patterns(void) {
    const char* const elements[] = {
        "*",    "*",   "?",      "a",           "B",   ".",    "/",       "\\*",          "[a-c]",
        "[!a]", "[]]", "[\\]1]", "[[:digit:]]", "[.]", "[a-]", "[[=a=]]", "[^[:alpha:]/]"};
    const char* const letters[] = {"a", "a", "b", "B", ".", "/", "*", "1", "]", "-"};
    for (int round = 0; round < 20000; ++round) {
        char pattern[80];
        char name[8];
        compose(pattern, elements, COUNT(elements));
        compose(name, letters, COUNT(letters));
        const int flags = (next(2) ? FNM_PATHNAME : 0) | (next(2) ? FNM_PERIOD : 0) |
                          (next(5) ? 0 : FNM_NOESCAPE);
        if (fnmatch(pattern, name, flags) == 0 && *name != '\0') {
            printf("%s matches %s, %d %d\n", pattern, name, !!(flags & FNM_PATHNAME),
                   !!(flags & FNM_PERIOD));
        }
    }
    SHOW(fnmatch("[a", "[a", 0));
    SHOW(fnmatch("a\\", "a\\", 0));
    SHOW(fnmatch("[A-C]X", "bx", FNM_CASEFOLD));
    SHOW(fnmatch("a*", "ab/c", FNM_PATHNAME | FNM_LEADING_DIR));
    SHOW(fnmatch("*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 0));

    regex_t expression;
    regmatch_t found[3];
    SHOW(regcomp(&expression, "([[:alpha:]é]+)-([0-9]{2,3})$", REG_EXTENDED | REG_ICASE));
    SHOW(regexec(&expression, "12 Café-345", 3, found, 0));
    printf("%d %d %d\n", (int)found[0].rm_so, (int)found[1].rm_eo, (int)found[2].rm_eo);
    SHOW(regexec(&expression, "a-1", 0, NULL, 0) == REG_NOMATCH);
    regfree(&expression);
    SHOW(regcomp(&expression, "café", 0));
    SHOW(regexec(&expression, "é, the café", 0, NULL, 0));
    regfree(&expression);
    SHOW(regcomp(&expression, "a[", 0) != 0);
}

static void expressions(void) {
    const char* const elements[] = {"a",  "b",      "ab",     ".",     "a*",   "b+",  "c?",
                                    "é",  "[^a]",   "(a|bc)", "(ab)*", "a|b",  "abc", "[b-c]{2}",
                                    ".*", "(a|ab)", "\\.",    "bab",   "(b*)c"};
    const char* const letters[] = {"a", "b", "ab", "c", "bc", "A", ".", "é", "\n", "bab"};
    for (int round = 0; round < 1500; ++round) {
        char pattern[64] = "^";
        compose(pattern + (next(6) == 0), elements, COUNT(elements));
        strcat(pattern, next(6) == 0 ? "$" : "c?");
        regex_t expression;
        const int flags = (next(4) ? 0 : REG_ICASE) | (next(2) ? 0 : REG_NEWLINE);
        printf("%s %d:", pattern, regcomp(&expression, pattern, REG_EXTENDED | flags));
        for (int left = 8; left > 0; --left) {
            char text[16];
            compose(text, letters, COUNT(letters));
            regmatch_t found = {-1, -1};
            regexec(&expression, text, 1, &found, 0);
            printf(" %d-%d", (int)found.rm_so, (int)found.rm_eo);
        }
        puts("");
        regfree(&expression);
    }
}

static void gnu_expressions(void) {
    const char* const patterns[] = {
        "\\w\\w", "d\\W",  "\\W\\W\\W", "\\s\\S", "\\<w",  "o\\>",  "o\\+",           "x\\?w",
        "o{,2}d", "[\\w]", "[]\\s]",    "\\\\w",  "\\{,x", "[^]w]", "[[:digit:]\\w]", "[[.].]\\w]"};
    for (unsigned index = 0; index < 2 * COUNT(patterns); ++index) {
        regex_t expression;
        regmatch_t found = {-1, -1};
        if (regcomp(&expression, patterns[index / 2], REG_NEWLINE | index % 2 * REG_EXTENDED) ==
            0) {
            regexec(&expression, "a ow wood\n[é] to+ \\w s", 1, &found, 0);
            regfree(&expression);
        }
        printf("%s: %d-%d\n", patterns[index / 2], (int)found.rm_so, (int)found.rm_eo);
    }
    // These may be refused, but never be taken for something else.
    const char* const hard[] = {"x\\|b", "\\ba", "a\\B", "\\`a", "b\\'", "(a)\\1"};
    for (unsigned index = 0; index < COUNT(hard); ++index) {
        regex_t expression;
        SHOW(regcomp(&expression, hard[index], hard[index][0] == '(' ? REG_EXTENDED : 0) != 0 ||
             regexec(&expression, "aab", 0, NULL, 0) == 0);
    }
}

static void update_streams(void) {
    char line[16] = "";
    put("update", "one\ntwo\nthree\n");
    FILE* file = fopen("update", "a+");
    SHOW(fgets(line, sizeof line, file) != NULL);
    fputs(line, file);
    SHOW(ftell(file));
    SHOW(fclose(file));
    file = fopen("update", "a");
    SHOW(ftell(file));
    SHOW(fclose(file));
    file = fopen("update", "r+");
    SHOW(fgets(line, sizeof line, file) != NULL);
    fputs("TWO", file);
    SHOW(getc(file));
    putc('T', file);
    SHOW(getc(file));
    fprintf(file, "%d", 33);
    SHOW(ftell(file));
    SHOW(fclose(file));
    dump("update");
}

static void show_glob(const char* pattern, int flags) {
    glob_t found = {.gl_offs = 2};
    const int status = glob(pattern, flags, NULL, &found);
    printf("%s: %s", pattern, status == GLOB_NOMATCH ? "none" : status == 0 ? "" : "error");
    for (size_t index = 0; status == 0 && index < found.gl_pathc; ++index) {
        printf(" %s", found.gl_pathv[found.gl_offs + index]);
    }
    puts("");
    globfree(&found);
}

static char visits[32][64];
static size_t visit_count;

static int visit(const char* path, const struct stat* status, int kind, struct FTW* place) {
    struct stat here;
    const int is_here = lstat(path + place->base, &here) == 0 && here.st_ino == status->st_ino;
    snprintf(visits[visit_count++], sizeof *visits, "%s %d %d %d %d", path, kind, place->base,
             place->level, is_here);
    return 0;
}

static void show_walk(const char* path, int flags) {
    visit_count = 0;
    SHOW(nftw(path, visit, 4, flags));
    printf("last is the top: %d\n", visit_count > 0 && !strchr(visits[visit_count - 1], '/'));
    qsort(visits, visit_count, sizeof *visits, (int (*)(const void*, const void*))strcmp);
    for (size_t index = 0; index < visit_count; ++index) {
        puts(visits[index]);
    }
}

static int stop(const char* path, const struct stat* status, int kind) {
    return (void)path, (void)status, kind == FTW_F ? 7 : 0;
}

static void trees(void) {
    SHOW(mkdir("t", 0777) | mkdir("t/d", 0777) | mkdir("t/e", 0777));
    const char* const files[] = {"t/a1", "t/b", "t/.hidden", "t/d/a2", "t/d/*"};
    for (size_t index = 0; index < COUNT(files); ++index) {
        put(files[index], "");
    }
    SHOW(symlink("nowhere", "t/dangling") | symlink("..", "t/e/up"));
    const char* const wanted[] = {"t/*",     "t/.*",    "*/*/", "t/*/a[[:digit:]]",
                                  "t/d/\\*", "t/b/*",   "no/*", "t/dangling",
                                  "",        "t/e/up/?"};
    for (size_t index = 0; index < COUNT(wanted); ++index) {
        show_glob(wanted[index], 0);
    }
    show_glob("t/?", GLOB_MARK | GLOB_DOOFFS);
    show_glob("t/z*", GLOB_NOCHECK);
    show_glob("t/{b,{d/,}a?}", GLOB_BRACE);
    show_walk("t", 0);
    show_walk("t/", FTW_PHYS | FTW_DEPTH);
    show_walk("t", FTW_PHYS | FTW_CHDIR);
    show_walk("no", 0);
    SHOW(ftw("t", stop, 1));

    const char* const paths[] = {"", "/", "a", "a/", "/a", "a//b//", "/a/b", "///"};
    for (size_t index = 0; index < COUNT(paths); ++index) {
        printf("%s %s\n", dirname(strdupa(paths[index])), basename(strdupa(paths[index])));
    }
}

static void files(void) {
    char folder[] = "tempXXXXXX";
    char name[] = "fileXXXXXX";
    SHOW(rmdir(mkdtemp(folder)));
    const int descriptor = mkstemp(name);
    char text[8] = "";
    SHOW(pwritev(descriptor, (struct iovec[]){{"ab", 2}, {"cde", 3}}, 2, 1));
    SHOW(preadv(descriptor, (struct iovec[]){{text, 1}, {text + 1, 6}}, 2, 2));
    int unread = 0;
    SHOW(ioctl(descriptor, FIONREAD, &unread));
    SHOW(dprintf(descriptor, "%s %d", text, unread));
    SHOW(tcgetattr(descriptor, &(struct termios){0}));
    SHOW(ioctl(descriptor, TIOCGWINSZ, &(struct winsize){0}));
    SHOW(posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL));
    SHOW(lseek64(descriptor, 0, SEEK_CUR));
    SHOW(rename(name, "file"));
    dump("file");
    SHOW(pathconf(".", _PC_NAME_MAX) >= 255);
    SHOW(pathconf("no", _PC_NAME_MAX));

    char* grown = NULL;
    size_t size = 0;
    FILE* stream = open_memstream(&grown, &size);
    fprintf(stream, "%300s\nend", "x");
    fclose(stream);
    stream = fmemopen(grown, size, "r");
    char* line = NULL;
    SHOW(getline(&line, &size, stream));
    SHOW(getline(&line, &size, stream));
    SHOW(asprintf(&line, "%s!", line));
}

static void options(void) {
    char* const choices[] = {"one",    "two",      "-",    "--",     "-v",      "-vo",
                             "-ox",    "-p",       "-vp3", "-z",     "--lev=3", "--level",
                             "--flag", "--flag=1", "--no", "--name", "-flag"};
    const char* const rules[] = {"vo:p::", "+vo:p::", "-vo:p::", ":vo:p::"};
    int flag = 0;
    const struct option names[] = {
        {"level", 2, NULL, 'l'}, {"flag", 0, &flag, 7}, {"name", 1, NULL, 'n'}, {0}};
    SHOW(optind);
    for (int round = 0; round < 300; ++round) {
        char* words[8] = {"p"};
        const int count = 1 + next(7);
        for (int index = 1; index < count; ++index) {
            words[index] = choices[next(COUNT(choices))];
        }
        const char* rule = rules[next(COUNT(rules))];
        __auto_type parse = next(4) ? getopt_long : getopt_long_only;
        optind = flag = 0;
        for (int letter = 0; (letter = parse(count, words, rule, names, NULL)) != -1;) {
            printf("%d %s %d, ", letter, optarg ? optarg : "", optind);
        }
        for (int index = 1; index < count; ++index) {
            printf(" %s", words[index]);
        }
        printf(" %d %d\n", optind, flag);
    }
}

static void clear_errors(void) {
    errno = 0;
    feclearexcept(FE_ALL_EXCEPT);
}

static int is_reported(int error, int exception) {
    return math_errhandling & MATH_ERRNO ? errno == error : fetestexcept(exception) != 0;
}

static void times_and_numbers(void) {
    for (int round = 0; round < 200; ++round) {
        struct tm time = {.tm_sec = next(200),
                          .tm_hour = next(60) - 30,
                          .tm_mday = next(99) - 30,
                          .tm_mon = next(60) - 30,
                          .tm_year = next(900) - 400};
        const long seconds = timegm(&time);
        printf("%ld %s", seconds, asctime(&time)); // NOLINT(bugprone-unsafe-functions)
    }
    struct tm time = {0};
    char text[64];
    puts(strptime("29 Feb 2024 13:05:09 rest", "%d %b %Y %T", &time));
    SHOW(timegm(&time));
    SHOW(strptime("2001-09-09 01:46 PM", "%F %I:%M %p", &time) != NULL);
    SHOW(mktime(&time));
    SHOW(strftime(text, sizeof text, "%c|%F %j %U %V|%x %p", &time));
    printf("%s %s\n", text, nl_langinfo(DAY_2));

    volatile long double values[] = {-2.5L, 0.5L, 1e-4940L, 12345678901234567.75L};
    for (size_t index = 0; index < COUNT(values); ++index) {
        const long double value = values[index];
        int exponent = 0;
        const long double fraction = frexpl(value, &exponent);
        printf("%Lg %Lg %Lg %Lg %La %La %d %.17Lg\n", floorl(value), ceill(value), roundl(value),
               truncl(value), fmodl(value, 0.7L), ldexpl(fraction, 9), exponent,
               logl(fabsl(value)) + log2l(fabsl(value)) + log10l(fabsl(value)));
    }
    for (int round = 0; round < 200; ++round) {
        const double left = 1 + ldexp(next(99), -26 - (int)next(3));
        const double right = ldexp(next(99), -26 - (int)next(3)) - 1;
        const double addend = ldexp((int)next(3) - 1, next(2) ? 0 : -(int)next(300));
        printf("%a %a\n", fma(left, right, addend), fmaf(left * 4097, right * 4097, addend));
    }
    volatile double half = 0.5;
    SHOW((clear_errors(), values[0] = log(-half), is_reported(EDOM, FE_INVALID)));
    SHOW((clear_errors(), values[0] = exp(half * 9999), is_reported(ERANGE, FE_OVERFLOW)));
    SHOW((clear_errors(), values[0] = pow(half - 0.5, -3), is_reported(ERANGE, FE_DIVBYZERO)));
    SHOW(fesetround(FE_UPWARD));
    SHOW(lrint(half));
    SHOW(fesetenv(FE_DFL_ENV));
    SHOW(lrint(half));
    printf("%.9f %x\n", cabs(cexp(half + I)), be32toh(1));
}

static void show_zone(const struct tm* time) {
    char text[64];
    strftime(text, sizeof text, "%F %T %z %Z %s", time);
    puts(text);
}

static void zones(void) {
    const char* const rules[] = {"CET-1CEST,M3.5.0,M10.5.0/3", "NST3:30", "NZST-12", "UTC0"};
    const time_t moments[] = {1704067199, 1704067200, 1720000000};
    for (size_t rule = 0; rule < COUNT(rules); ++rule) {
        setenv("TZ", rules[rule], 1);
        tzset();
        for (size_t index = 0; index < COUNT(moments); ++index) {
            show_zone(localtime(&moments[index]));
            struct tm time = *gmtime(&moments[index]);
            show_zone(&time);
            SHOW(mktime(&time));
            show_zone(&time);
            SHOW(timegm(&time));
            show_zone(&time);
        }
    }
    const struct tm earlier = *localtime(moments);
    setenv("TZ", "WET0", 1);
    tzset();
    show_zone(&earlier);
}

static void surroundings(void) {
    SHOW(putenv((char[]){"A=1"}) == 0 && getenv("A") != NULL);
    SHOW(putenv("A"));
    SHOW(getenv("A") == NULL);
    printf("%d %d %d %d\n", ENOSYS, ENOTEMPTY, ENOTSUP, EILSEQ);
    printf("%s %s\n", getpwuid(0)->pw_name, getgrgid(0)->gr_name);
    SHOW(getpwnam("root")->pw_uid + getgrnam("root")->gr_gid);
    SHOW(getpwnam("no one") == NULL && getgrgid(1234567) == NULL);
    SHOW(sysconf(_SC_PAGESIZE) + getpagesize());
    SHOW(sysconf(-1));
    SHOW(dlopen("absent.so", RTLD_NOW) == NULL && dlerror() != NULL && dlerror() == NULL);
    SHOW(getentropy((char[257]){0}, 257));

    SHOW(newlocale(LC_ALL_MASK, "xx_YY", NULL) == NULL ? -1 : 0);
    SHOW(toupper_l('a', newlocale(LC_ALL_MASK, "POSIX", NULL)));
    SHOW(fcntl(fileno(fopen("file", "re")), F_GETFD));
    volatile size_t huge = (size_t)1 << 63;
    void* volatile block = NULL;
    SHOW((block = calloc(huge + 1, 2)) == NULL ? -1 : 0);

    SHOW(hcreate(8));
    hsearch((ENTRY){"key", "value"}, ENTER);
    puts(hsearch((ENTRY){"key", NULL}, FIND)->data);
    void* tree = NULL;
    tsearch("leaf", &tree, (int (*)(const void*, const void*))strcmp);
    puts(*(char**)tfind("leaf", &tree, (int (*)(const void*, const void*))strcmp));
}

int main(void) {
    patterns();
    expressions();
    gnu_expressions();
    trees();
    files();
    update_streams();
    options();
    times_and_numbers();
    zones();
    surroundings();
    errno = ENOENT;
    warn("at %d", 1);
    errx(0, "done");
}
