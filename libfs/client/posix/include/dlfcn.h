// Every call fails, since programs are static.
#pragma once

#include <sys/cdefs.h>

#define RTLD_LOCAL 0
#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_GLOBAL 0x100

#define RTLD_DEFAULT ((void*)0)

__BEGIN_DECLS
void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
char* dlerror(void);
__END_DECLS
