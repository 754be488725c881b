// Instructions that do nothing, by which a benchmark steers measure/profiler/plugin.c.
#pragma once

enum {
    mark_start = 0x4B524D00,
    mark_stop,
    mark_discard, // what was recorded since the last result was a warm-up
    mark_result,  // what was recorded since then is one case's profile
};

// Aligned, so that its seven bytes lie in one page.
#define MARK(mark) __asm__ volatile(".p2align 3; nopl %c0(%%rax)" : : "i"(mark) : "memory")
