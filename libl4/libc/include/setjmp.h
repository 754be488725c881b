#pragma once

#include <signal.h>

#include_next <setjmp.h>

typedef struct __sigjmp_buf {
    jmp_buf __registers;
    int __has_mask;
    sigset_t __mask;
} sigjmp_buf[1];

__BEGIN_DECLS
struct __sigjmp_buf* __save_signal_mask(sigjmp_buf, int);
void siglongjmp(sigjmp_buf, int) __dead2;
__END_DECLS

#define sigsetjmp(place, saves_mask) setjmp(__save_signal_mask((place), (saves_mask))->__registers)

// setjmp doesn't save the mask either.
#define _setjmp setjmp
#define _longjmp longjmp
