#include <baklava.h>
#include <fcntl.h>

#include "apps/bench/portable/failure.h"
#include "apps/bench/queues/batch.h"

static int disk;
static unsigned char* memory;
static struct baklava_ring* ring;

int open_disk(const char* path, unsigned char* buffer, size_t size) {
    disk = open(path, O_RDWR);
    memory = buffer;
    ring = baklava_ring_open();
    require_success(disk >= 0 && baklava_ring_register(ring, buffer, size, BAKLAVA_READ_INTO) == 0,
                    "can't open the disk with a ring");
    return disk;
}

bool run_batch(bool writes, const off_t* offsets, size_t count, size_t bytes) {
    for (size_t index = 0; index < count; ++index) {
        unsigned char* part = memory + index * bytes;
        if ((writes ? baklava_ring_write(ring, disk, part, bytes, offsets[index], index)
                    : baklava_ring_read(ring, disk, part, bytes, offsets[index], index)) != 0) {
            return false;
        }
    }
    struct baklava_completion done[max_depth];
    bool whole = baklava_ring_wait(ring, done, (int)count) == (int)count;
    for (size_t index = 0; whole && index < count; ++index) {
        whole = done[index].result == (ssize_t)bytes;
    }
    return whole;
}
