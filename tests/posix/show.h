// For programs that print the outcome of every call.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHOW(call) show(#call, (long)(call))

static inline long show(const char* call, long result) {
    if (result == -1) {
        printf("%s: %s\n", call, strerror(errno));
    } else {
        printf("%s = %ld\n", call, result);
    }
    return result;
}

static inline void put(const char* path, const char* text) {
    FILE* file = fopen(path, "w");
    if (file == NULL || fputs(text, file) < 0 || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

static inline void dump(const char* path) {
    FILE* file = fopen(path, "rb");
    printf("%s holds ", path);
    for (int byte = 0; (byte = getc(file)) != EOF;) {
        printf(byte < ' ' ? "\\%o" : "%c", byte);
    }
    puts(ferror(file) ? " and an error" : "");
    fclose(file);
}

static inline int try_open(const char* path, int flags) {
    const int descriptor = open(path, flags, 0666);
    return descriptor < 0 ? -1 : close(descriptor);
}
