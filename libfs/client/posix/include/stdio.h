#pragma once

#include_next <stdio.h>

#if __POSIX_VISIBLE >= 200809
__BEGIN_DECLS
ssize_t getdelim(char** line, size_t* capacity, int delimiter, FILE* stream);
ssize_t getline(char** line, size_t* capacity, FILE* stream);
__END_DECLS
#endif
