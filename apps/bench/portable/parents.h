#pragma once

#include <string.h>
#include <sys/stat.h>

// Makes the folders on the way to `path`. If one is refused, so is what the caller makes there.
static inline void make_parents(char* path) {
    for (char* slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}
