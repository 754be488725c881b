//     queues DISK CASE...
//
// Reads and writes a bare disk of 64 MiB at random. A CASE is `read` or `write`, then the bytes of
// a request, the depth and the number of requests, as in `read,4096,32,2048`. At depth 1 a request
// is a pread or a pwrite. The output is the line `ticks_per_ms N`, then each CASE with its ticks.
//
// Each block of the disk starts and ends with its own number, and so does each that is written. A
// write also leaves a mark, which is read back.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apps/bench/portable/clock.h"
#include "apps/bench/portable/failure.h"
#include "apps/bench/portable/random.h"
#include "apps/bench/queues/batch.h"

enum { disk_bytes = 64 << 20, buffer_bytes = 1 << 20, warm_up_batches = 4 };

typedef struct {
    uint64_t number;
    uint64_t mark;
    uint64_t unused[509];
    uint64_t number_again;
} Block;

typedef struct {
    bool writes;
    size_t bytes;
    size_t depth;
    size_t requests;
} Case;

const char program_name[] = "queues";
const char* current_case = "usage";

static int disk;
static Block* buffer;

static bool move(bool writes, const Case* wanted, const off_t* offsets) {
    if (wanted->depth > 1) {
        return run_batch(writes, offsets, wanted->depth, wanted->bytes);
    }
    return (writes ? pwrite(disk, buffer, wanted->bytes, *offsets)
                   : pread(disk, buffer, wanted->bytes, *offsets)) == (ssize_t)wanted->bytes;
}

static uint64_t number_of(const Case* wanted, const off_t* offsets, size_t block) {
    const size_t place = block * sizeof(Block);
    return (offsets[place / wanted->bytes] + place % wanted->bytes) / sizeof(Block);
}

// With a mark of 0, the blocks get numbers that none has on the disk.
static void stamp(const Case* wanted, const off_t* offsets, uint64_t mark) {
    for (size_t block = 0; block < wanted->depth * wanted->bytes / sizeof(Block); ++block) {
        buffer[block].number = mark != 0 ? number_of(wanted, offsets, block) : UINT64_MAX;
        buffer[block].number_again = buffer[block].number;
        buffer[block].mark = mark;
    }
}

static Ticks time_batch(const Case* wanted) {
    static uint64_t mark;
    off_t offsets[max_depth] = {0};
    for (size_t index = 0; index < wanted->depth; ++index) {
        offsets[index] = (off_t)(random_below(disk_bytes / wanted->bytes) * wanted->bytes);
    }
    stamp(wanted, offsets, wanted->writes ? ++mark : 0);
    const Ticks start = start_timing();
    const bool whole = move(wanted->writes, wanted, offsets);
    const Ticks duration = ticks_since(start);
    require_success(whole, "a request failed");
    if (wanted->writes) {
        stamp(wanted, offsets, 0);
        require_success(move(false, wanted, offsets), "can't read back");
    }
    for (size_t block = 0; block < wanted->depth * wanted->bytes / sizeof(Block); ++block) {
        const Block* found = &buffer[block];
        require(found->number == number_of(wanted, offsets, block) &&
                    found->number_again == found->number &&
                    (!wanted->writes || found->mark == mark),
                "a read gave wrong bytes");
    }
    return duration;
}

static Case parse(const char* word) {
    Case wanted = {.writes = strncmp(word, "write,", strlen("write,")) == 0};
    require(sscanf(word, wanted.writes ? "write,%lu,%lu,%lu" : "read,%lu,%lu,%lu", &wanted.bytes,
                   &wanted.depth, &wanted.requests) == 3 &&
                wanted.depth - 1 < max_depth && wanted.bytes - 1 < buffer_bytes / wanted.depth &&
                wanted.bytes % sizeof(Block) == 0 && wanted.requests % wanted.depth == 0,
            "a case is read|write,BYTES,DEPTH,REQUESTS: whole batches of up to 32 requests and "
            "1 MiB, in blocks of 4 KiB");
    return wanted;
}

int main(int count, char** arguments) {
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    require(count > 2, "queues DISK CASE...");
    buffer = aligned_alloc(sizeof(Block), buffer_bytes);
    require(buffer != NULL, "out of memory");
    disk = open_disk(arguments[1], memset(buffer, 0, buffer_bytes), buffer_bytes);
    printf("ticks_per_ms %lu\n", ticks_per_millisecond());
    for (int index = 2; index < count; ++index) {
        const Case wanted = parse(current_case = arguments[index]);
        seed_random(1);
        for (int batch = 0; batch < warm_up_batches; ++batch) {
            time_batch(&wanted);
        }
        MARK(mark_discard);
        Ticks total = 0;
        for (size_t done = 0; done < wanted.requests; done += wanted.depth) {
            total += time_batch(&wanted);
        }
        MARK(mark_result);
        printf("%s %lu\n", current_case, total);
    }
}
