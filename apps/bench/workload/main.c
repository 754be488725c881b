//     workload CASE...
//
// Measures file operations in "/", which must hold nothing of value. A CASE is one word: an
// operation, then any of the keys of `Case`, as in `read,bytes=4096,samples=51,size=1048576`.
//
// The output is the line `ticks_per_ms N`, then each CASE with its Figure. Loops that take long
// add lines that start with `...`.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apps/bench/turns.h"
#include "apps/bench/workload/workload.h"

static const struct {
    const char* name;
    Figure (*measure)(const Case*);
} operations[] = {
    {"read", measure_read},
    {"write", measure_write},
    {"cold_read", measure_cold_read},
    {"cold_write", measure_cold_write},
    {"fstat", measure_fstat},
    {"stat", measure_stat},
    {"open_close", measure_open_close},
    {"open_read_close", measure_open_read_close},
    {"readdir", measure_readdir},
    {"create", measure_create},
    {"unlink", measure_unlink},
    {"long_names", measure_long_names},
    {"random_open", measure_random_open},
    {"random_stat", measure_random_stat},
    {"stat_in_turn", measure_stat_in_turn},
    {"postmark", measure_postmark},
    {"scatter", measure_scatter},
    {"find_scattered", measure_find_scattered},
    {"fork", measure_fork},
    {"snapshot", measure_snapshot},
    {"diff", measure_diff},
    {"read_inherited", measure_read_inherited},
    {"read_rewritten", measure_read_rewritten},
    {"read_patched", measure_read_patched},
    {"reread_patched", measure_reread_patched},
};

const char program_name[] = "workload";
const char* current_case = "usage";

static size_t* value_of(Case* wanted, const char* key) {
    const char* const keys[] = {"bytes",       "samples", "files",   "size", "fragments",
                                "directories", "blind",   "changes", "forks"};
    size_t* const values[] = {&wanted->bytes, &wanted->samples,   &wanted->files,
                              &wanted->size,  &wanted->fragments, &wanted->directories,
                              &wanted->blind, &wanted->changes,   &wanted->forks};
    for (size_t index = 0; index < sizeof keys / sizeof *keys; ++index) {
        if (strcmp(key, keys[index]) == 0) {
            return values[index];
        }
    }
    fail("the keys are bytes, samples, files, size, fragments, directories, blind, changes and "
         "forks");
}

static Figure measure(char* word) {
    const char* name = strtok(word, ",");
    Case wanted = {.samples = 1, .fragments = 1, .directories = 1};
    for (const char* key = NULL; (key = strtok(NULL, "="));) {
        const char* digits = strtok(NULL, ",");
        require(digits && strspn(digits, "0123456789") == strlen(digits) && strlen(digits) <= 9,
                "a key needs a number of up to nine digits");
        *value_of(&wanted, key) = strtoul(digits, NULL, 10);
    }
    require(wanted.samples != 0 && wanted.fragments != 0, "samples and fragments start at 1");
    for (size_t index = 0; name && index < sizeof operations / sizeof *operations; ++index) {
        if (strcmp(name, operations[index].name) == 0) {
            seed_random(1);
            return operations[index].measure(&wanted);
        }
    }
    fail("no such operation");
}

int main(int count, char** arguments) {
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    require(count > 1, "workload OPERATION[,KEY=NUMBER]...");
    const bool for_table = wait_for_turn();
    const Ticks rate = ticks_per_millisecond();
    if (!for_table) {
        printf("ticks_per_ms %lu\n", rate);
    }
    for (int index = 1; index < count; ++index) {
        current_case = arguments[index];
        errno = 0;
        char* word = strdup(current_case);
        require(word != NULL, "out of memory");
        const Figure result = measure(word);
        if (for_table) {
            hand_in(result.ticks);
        } else {
            printf("%s ", current_case);
            print_figure(result);
        }
        free(word);
    }
}
