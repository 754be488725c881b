#pragma once

#include_next <sys/syslimits.h>

#undef PATH_MAX
#define PATH_MAX 4096

// In bytes: a name of 255 characters takes up to 1020 in UTF-8.
#undef NAME_MAX
#define NAME_MAX 1023

#undef OPEN_MAX
#define OPEN_MAX 1024
