#pragma once

#include_next <fcntl.h>

#define O_DSYNC O_SYNC
