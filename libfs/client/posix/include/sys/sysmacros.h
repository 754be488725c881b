#pragma once

#include <sys/types.h>

#define major(device) ((unsigned)((dev_t)(device) >> 32))
#define minor(device) ((unsigned)(device))
#define makedev(high, low) ((dev_t)(high) << 32 | (unsigned)(low))
