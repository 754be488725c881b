// Linux at its best: O_DIRECT, a registered file and buffer, and one system call for a batch.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "apps/bench/portable/failure.h"
#include "apps/bench/queues/batch.h"

static int ring;
static unsigned char* memory;
static struct io_uring_sqe* requests;
static const struct io_uring_cqe* completions;
static atomic_uint* request_tail;
static atomic_uint* completion_head;
static unsigned ended; // requests, ever

static char* map(size_t size, off_t part) {
    char* bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, ring, part);
    require_success(bytes != MAP_FAILED, "can't map the ring");
    return bytes;
}

int open_disk(const char* path, unsigned char* buffer, size_t size) {
    const int disk = open(path, O_RDWR | O_DIRECT | O_NOATIME);
    struct io_uring_params shape = {.cq_entries = max_depth,
                                    .flags = IORING_SETUP_CQSIZE | IORING_SETUP_SINGLE_ISSUER |
                                             IORING_SETUP_DEFER_TASKRUN};
    ring = (int)syscall(SYS_io_uring_setup, max_depth, &shape);
    memory = buffer;
    const struct iovec all = {memory, size};
    require_success(disk >= 0 && ring >= 0 &&
                        syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &disk, 1) ==
                            0 &&
                        syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &all, 1) == 0,
                    "can't open the disk with io_uring");
    char* both = map(shape.sq_off.array + max_depth * sizeof(unsigned), IORING_OFF_SQ_RING);
    requests = (struct io_uring_sqe*)map(max_depth * sizeof *requests, IORING_OFF_SQES);
    completions = (struct io_uring_cqe*)(both + shape.cq_off.cqes);
    request_tail = (atomic_uint*)(both + shape.sq_off.tail);
    completion_head = (atomic_uint*)(both + shape.cq_off.head);
    for (unsigned index = 0; index < max_depth; ++index) {
        ((unsigned*)(both + shape.sq_off.array))[index] = index;
    }
    return disk;
}

bool run_batch(bool writes, const off_t* offsets, size_t count, size_t bytes) {
    for (size_t index = 0; index < count; ++index) {
        struct io_uring_sqe* request = &requests[(ended + index) % max_depth];
        request->opcode = writes ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED;
        request->flags = IOSQE_FIXED_FILE;
        request->off = offsets[index];
        request->addr = (size_t)(memory + index * bytes);
        request->len = bytes;
        request->user_data = index;
    }
    atomic_store_explicit(request_tail, ended + count, memory_order_release);
    bool whole = syscall(SYS_io_uring_enter, ring, count, count, IORING_ENTER_GETEVENTS, NULL, 0) ==
                 (long)count;
    for (size_t index = 0; whole && index < count; ++index) {
        whole = completions[ended++ % max_depth].res == (int)bytes;
    }
    atomic_store_explicit(completion_head, ended, memory_order_release);
    return whole;
}
