// The console's settings can be read, and not changed.
#pragma once

#include <sys/cdefs.h>

// c_iflag
#define IGNBRK 0x001
#define BRKINT 0x002
#define IGNPAR 0x004
#define PARMRK 0x008
#define INPCK 0x010
#define ISTRIP 0x020
#define INLCR 0x040
#define IGNCR 0x080
#define ICRNL 0x100
#define IXON 0x200
#define IXANY 0x400
#define IXOFF 0x800
#define IUTF8 0x1000

// c_oflag
#define OPOST 0x001
#define ONLCR 0x002
#define OCRNL 0x004
#define ONOCR 0x008
#define ONLRET 0x010

// c_cflag
#define CSTOPB 0x001
#define CREAD 0x002
#define PARENB 0x004
#define PARODD 0x008
#define HUPCL 0x010
#define CLOCAL 0x020
#define CS7 0x200
#define CS8 0x300
#define CSIZE 0x300

// c_lflag
#define ISIG 0x001
#define ICANON 0x002
#define ECHO 0x004
#define ECHOE 0x008
#define ECHOK 0x010
#define ECHONL 0x020
#define NOFLSH 0x040
#define TOSTOP 0x080
#define IEXTEN 0x100

// c_cc
#define VINTR 0
#define VQUIT 1
#define VERASE 2
#define VKILL 3
#define VEOF 4
#define VTIME 5
#define VMIN 6
#define VSTART 7
#define VSTOP 8
#define VSUSP 9
#define VEOL 10
#define NCCS 16

#define TCSANOW 0
#define TCSADRAIN 1
#define TCSAFLUSH 2

#define B0 0
#define B9600 9600
#define B38400 38400
#define B115200 115200

typedef unsigned char cc_t;
typedef unsigned speed_t;
typedef unsigned tcflag_t;

struct termios {
    tcflag_t c_iflag;
    tcflag_t c_oflag;
    tcflag_t c_cflag;
    tcflag_t c_lflag;
    cc_t c_cc[NCCS];
    speed_t c_ispeed;
    speed_t c_ospeed;
};

__BEGIN_DECLS
int tcgetattr(int descriptor, struct termios* result);
int tcsetattr(int descriptor, int when, const struct termios* wanted);
speed_t cfgetispeed(const struct termios* terminal);
speed_t cfgetospeed(const struct termios* terminal);
__END_DECLS
