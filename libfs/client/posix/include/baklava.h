// What a C program can ask of Baklava beyond POSIX. A failure gives -1 and sets errno.
#pragma once

#include <sys/cdefs.h>

__BEGIN_DECLS

// Picks how later reads and writes move their bytes: "string", "registers", "fpage", "window",
// "mapped" or "auto". A program starts in the mode that BAKLAVA_TRANSFER names, else in "auto".
int baklava_set_transfer(const char* mode);
const char* baklava_transfer(void);

// As sync(), but it reports a failure.
int baklava_sync(void);

__END_DECLS
