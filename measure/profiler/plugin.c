// A QEMU plugin that records what each block of guest code costs, between the marks of
// apps/bench/portable/marks.h. The guest has one processor, so one thread runs all of this.
//
// Its argument is `output=FILE`. For each result it writes a line for each block that ran,
//
//     block ADDRESS CODE INSTRUCTIONS KERNEL-ENTRIES SWITCHES NANOSECONDS
//
// and then `result STARTS TRANSLATING-NANOSECONDS`. All tasks have their code at the same
// addresses, so CODE gives the aligned 64 bytes around the block's start, by which its program can
// be found.
//
// With no argument it records nothing, and slows nothing down. It only writes `start` and `stop` to
// QEMU's log, where they show what other events belong to. Each is followed by the nanoseconds of
// processor time that QEMU has had.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "apps/bench/portable/marks.h"
#include "measure/profiler/qemu.h"

enum { code_bytes = 64, page_bytes = 4096 };

// Nothing that QEMU does for one block takes this long. The host ran something else.
enum { longest_nanoseconds = 400000 };

typedef struct {
    uint64_t runs;
    uint64_t kernel_entries;
    uint64_t switches;
    uint64_t nanoseconds;
} Cost;

typedef struct Block {
    Cost cost;
    bool in_kernel;
    bool switches_space;
    struct Block* next_that_ran;
    uint64_t address;
    uint64_t instructions;
    unsigned char code[code_bytes];
} Block;

static FILE* output;
static bool recording;
static uint64_t starts;
static Block* that_ran;
static Block translator; // stands for QEMU's own first reading of code
static Block outside;    // stands for what ran before a start
static Block* running = &outside;
static Block* caller = &outside; // the last block of a task
static bool was_in_kernel;
static uint64_t since;

static uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static uint64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static void executing([[maybe_unused]] unsigned processor, void* data) {
    if (!recording) {
        return;
    }
    const uint64_t time = now();
    running->cost.nanoseconds += time - since < longest_nanoseconds ? time - since : 0;
    since = time;
    Block* block = running = data;
    if (block->cost.runs++ == 0) {
        block->next_that_ran = that_ran;
        that_ran = block;
    }
    caller->cost.kernel_entries += block->in_kernel && !was_in_kernel;
    caller->cost.switches += block->switches_space;
    was_in_kernel = block->in_kernel;
    if (!block->in_kernel) {
        caller = block;
    }
}

static void discard(void) {
    for (; that_ran; that_ran = that_ran->next_that_ran) {
        that_ran->cost = (Cost){0};
    }
    translator.cost = (Cost){0};
    starts = 0;
}

// What `executing` itself adds to each run of a block: the least of several tries.
static double overhead(void) {
    enum { tries = 20, runs = 1000 };
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < tries; ++attempt) {
        static Block idle = {.cost.runs = 1};
        running = caller = &idle;
        recording = true;
        const uint64_t start = now();
        for (int run = 0; run < runs; ++run) {
            executing(0, &idle);
        }
        recording = false;
        least = since - start < least ? since - start : least;
    }
    return (double)least / runs;
}

static void write_result(void) {
    const double each = overhead();
    for (const Block* block = that_ran; block; block = block->next_that_ran) {
        fprintf(output, "block %lx ", block->address);
        for (int index = 0; index < code_bytes; ++index) {
            fprintf(output, "%02x", block->code[index]);
        }
        const Cost* cost = &block->cost;
        fprintf(output, " %lu %lu %lu %.0f\n", cost->runs * block->instructions,
                cost->kernel_entries, cost->switches,
                (double)cost->nanoseconds - (double)cost->runs * each);
    }
    fprintf(output, "result %lu %lu\n", starts, translator.cost.nanoseconds);
    fflush(output); // QEMU is killed at the end.
    discard();
}

static void marked([[maybe_unused]] unsigned processor, void* data) {
    const uintptr_t mark = (uintptr_t)data;
    if (!output) {
        if (mark == mark_start || mark == mark_stop) {
            char line[64];
            snprintf(line, sizeof line, "%s %lu\n", mark == mark_start ? "start" : "stop",
                     read_clock(CLOCK_PROCESS_CPUTIME_ID));
            qemu_plugin_outs(line);
        }
        return;
    }
    recording = mark == mark_start;
    if (recording) {
        ++starts;
        running = caller = &outside;
        was_in_kernel = false;
    } else if (mark == mark_discard) {
        discard();
    } else if (mark == mark_result) {
        write_result();
    }
}

static void examine(QemuInstruction* instruction, Block* block) {
    const unsigned char* code = qemu_plugin_insn_haddr(instruction);
    const size_t size = qemu_plugin_insn_size(instruction);
    if (!code || qemu_plugin_insn_vaddr(instruction) % page_bytes + size > page_bytes) {
        return;
    }
    if (size == 3 || (size == 4 && code[0] == 0x41)) { // mov REGISTER, %cr3
        const unsigned char* last = code + size - 3;
        block->switches_space |= memcmp(last, "\x0F\x22", 2) == 0 && (last[2] & 0xF8) == 0xD8;
    } else if (size == 7 && memcmp(code, "\x0F\x1F\x80", 3) == 0) { // nopl NUMBER(%rax)
        uint32_t mark = 0;
        memcpy(&mark, code + 3, sizeof mark);
        if (mark >= mark_start && mark <= mark_result) {
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, marked, qemu_reads_no_registers,
                                                   (void*)(uintptr_t)mark);
        }
    }
}

static void translated([[maybe_unused]] uint64_t plugin, QemuBlock* translation) {
    if (!output) {
        for (size_t index = 0; index < qemu_plugin_tb_n_insns(translation); ++index) {
            examine(qemu_plugin_tb_get_insn(translation, index), &outside);
        }
        return;
    }
    Block* block = calloc(1, sizeof *block);
    if (!block) {
        abort();
    }
    const QemuInstruction* first = qemu_plugin_tb_get_insn(translation, 0);
    block->address = qemu_plugin_insn_vaddr(first);
    block->in_kernel = block->address >> 63;
    block->instructions = qemu_plugin_tb_n_insns(translation);
    const unsigned char* code = qemu_plugin_insn_haddr(first);
    if (code) {
        memcpy(block->code, code - block->address % code_bytes, code_bytes);
    }
    for (size_t index = 0; index < block->instructions; ++index) {
        examine(qemu_plugin_tb_get_insn(translation, index), block);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(translation, executing, qemu_reads_no_registers, block);
    running = &translator;
}

int qemu_plugin_version;

[[gnu::constructor]] static void choose_version(void) {
    qemu_plugin_version = qemu_plugin_read_register ? 2 : 1;
}

int qemu_plugin_install(uint64_t plugin, [[maybe_unused]] const void* information, int count,
                        char** arguments) {
    const char key[] = "output=";
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    if (count == 0) {
        return 0;
    }
    if (count != 1 || strncmp(arguments[0], key, strlen(key)) != 0) {
        fprintf(stderr, "the profiler takes %sFILE\n", key);
        return -1;
    }
    output = fopen(arguments[0] + strlen(key), "we");
    if (!output) {
        perror(arguments[0]);
        return -1;
    }
    return 0;
}
