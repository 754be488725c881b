#pragma once

#include <sys/cdefs.h>

#define FIONREAD 0x541b
#define FIONBIO 0x5421
#define FIONCLEX 0x5450
#define FIOCLEX 0x5451

// Gives ENOTTY, since the console's size is unknown. Programs then assume one.
#define TIOCGWINSZ 0x5413

struct winsize {
    unsigned short ws_row;
    unsigned short ws_col;
    unsigned short ws_xpixel;
    unsigned short ws_ypixel;
};

__BEGIN_DECLS
int ioctl(int descriptor, unsigned long request, ...);
__END_DECLS
