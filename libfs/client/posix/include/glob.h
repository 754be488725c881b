#pragma once

#include <stddef.h>
#include <sys/cdefs.h>

#define GLOB_ERR 0x001
#define GLOB_MARK 0x002
#define GLOB_NOSORT 0x004
#define GLOB_DOOFFS 0x008
#define GLOB_NOCHECK 0x010
#define GLOB_APPEND 0x020
#define GLOB_NOESCAPE 0x040
#define GLOB_PERIOD 0x080
#define GLOB_BRACE 0x100
#define GLOB_TILDE 0x200

#define GLOB_NOSPACE 1
#define GLOB_ABORTED 2
#define GLOB_NOMATCH 3

typedef struct {
    size_t gl_pathc;
    char** gl_pathv;
    size_t gl_offs;
} glob_t;

__BEGIN_DECLS
int glob(const char* pattern, int flags, int (*on_error)(const char*, int), glob_t* result);
void globfree(glob_t* result);
__END_DECLS
