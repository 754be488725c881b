// What a C program can ask of Baklava beyond POSIX. A failure gives -1 and sets errno.
#pragma once

#include <stdint.h>
#include <sys/cdefs.h>
#include <sys/types.h>

__BEGIN_DECLS

// Picks how later reads and writes move their bytes: "string", "registers", "fpage", "window",
// "mapped", "ring" or "auto". A program starts in the mode that BAKLAVA_TRANSFER names, else in
// "auto".
int baklava_set_transfer(const char* mode);
const char* baklava_transfer(void);

// As sync(), but it reports a failure.
int baklava_sync(void);

// Asynchronous reads and writes, many to a crossing: docs/extending/ring.md.
struct baklava_ring;

struct baklava_completion {
    uint64_t tag;
    ssize_t result; // what pread or pwrite would give, but an error is -errno
};

#define BAKLAVA_RING_DEPTH 64
#define BAKLAVA_READ_INTO 1
#define BAKLAVA_WRITE_FROM 2

struct baklava_ring* baklava_ring_open(void);

// Finishes the outstanding requests first.
void baklava_ring_close(struct baklava_ring* ring);

// Lets servers reach these whole pages directly until the ring is closed, which saves a copy.
int baklava_ring_register(struct baklava_ring* ring, void* pages, size_t size, int use);

// Queue a request. The bytes must stay until its completion has been collected. EAGAIN if
// BAKLAVA_RING_DEPTH are outstanding.
int baklava_ring_read(struct baklava_ring* ring, int descriptor, void* buffer, size_t size,
                      off_t offset, uint64_t tag);
int baklava_ring_write(struct baklava_ring* ring, int descriptor, const void* data, size_t size,
                       off_t offset, uint64_t tag);

// Starts what is queued, and doesn't wait for its end.
void baklava_ring_submit(struct baklava_ring* ring);

// Both start what is queued, store up to `limit` completions, and give their number. poll takes
// those that are ready; wait stops short only when no request is outstanding.
int baklava_ring_poll(struct baklava_ring* ring, struct baklava_completion* completions, int limit);
int baklava_ring_wait(struct baklava_ring* ring, struct baklava_completion* completions, int limit);

__END_DECLS
