#pragma once

#ifndef FD_SETSIZE
#define FD_SETSIZE 1024 // OPEN_MAX
#endif

#include_next <sys/select.h>
