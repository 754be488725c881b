#pragma once

#include_next <stdio.h>

#if __POSIX_VISIBLE >= 200809
__BEGIN_DECLS
ssize_t getdelim(char** line, size_t* capacity, int delimiter, FILE* stream);
ssize_t getline(char** line, size_t* capacity, FILE* stream);
__END_DECLS
#endif

#if __GNU_VISIBLE
#define RENAME_NOREPLACE 1
#define RENAME_EXCHANGE 2

__BEGIN_DECLS
int renameat2(int at, const char* path, int new_at, const char* new_path, unsigned flags);
__END_DECLS
#endif
