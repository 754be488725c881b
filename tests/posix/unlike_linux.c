// Where the guest's answers are its own: one user, fixed limits, and no /tmp.
#include <dirent.h>
#include <pwd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "show.h"

static void show_entropy(const char* source, ssize_t count, const unsigned long* word) {
    if (count < 0) {
        show(source, count);
    } else {
        printf("%s: %016lx\n", source, *word);
    }
}

static int count_names(void) {
    struct dirent** names = NULL;
    return scandir("/", &names, NULL, NULL);
}

int main(void) {
    struct utsname system;
    uname(&system);
    printf("%s on %s, as %s in %s\n", system.sysname, system.machine, getlogin(),
           getpwuid(geteuid())->pw_dir);
    SHOW(setuid(0));
    SHOW(setuid(1000));
    SHOW(execlp("ls", "ls", NULL));
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    SHOW(setrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur /= 2;
    SHOW(setrlimit(RLIMIT_NOFILE, &limit));

    const int before = count_names();
    FILE* file = tmpfile();
    int number = 0;
    fprintf(file, "%9000d", 42);
    fseek(file, 0, SEEK_SET);
    fscanf(file, "%d", &number);
    printf("tmpfile holds %d, and adds %d names\n", number, count_names() - before);

    unsigned long word = 0;
    show_entropy("getrandom", getrandom(&word, sizeof word, 0), &word);
    show_entropy("getentropy", getentropy(&word, sizeof word), &word);
    show_entropy("urandom", read(open("/dev/urandom", O_RDONLY), &word, sizeof word), &word);
    show_entropy("random", read(open("/dev/random", O_RDONLY), &word, sizeof word), &word);
    fflush(stdout);
    arc4random_buf(&word, sizeof word);
    show_entropy("arc4random", 0, &word);
}
