// Holds a record lock while each of the servers that the arguments name is killed.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <task/stack.h>
#include <unistd.h>

#include <cassert>
#include <cerrno>
#include <cstdio>
#include <span>

namespace {

void kill_server(const char* name) {
    sync();
    assert(task::kill(task::id_of(task::find(name).value().raw)));
}

int lock(int file, short type, off_t start) {
    struct flock range{.l_type = type, .l_start = start, .l_len = 1};
    return fcntl(file, F_SETLK, &range);
}

bool fails_with(long result, int number) {
    return result == -1 && errno == number;
}

} // namespace

int main(int argc, char** argv) {
    const int held = open("/held", O_RDWR);
    const int journal = open("/journal", O_RDWR);
    const int mapped = open("/mapped", O_RDWR);
    void* start = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0);
    auto& stored = *static_cast<volatile char*>(start);
    char byte = 0;

    assert(lock(held, F_WRLCK, 0) == 0);
    kill_server("disk"); // which has no locks to lose
    assert(pwrite(journal, "j", 1, 0) == 1 && lock(held, F_UNLCK, 0) == 0);

    for (const char* server : std::span(argv + 1, argc - 1)) {
        assert(lock(held, F_WRLCK, 0) == 0 && pwrite(journal, "j", 1, 0) == 1 && stored == 'm');
        kill_server(server);
        // A layer's death takes a moment to reach the volume, and the lock lasts until then.
        assert(fails_with(open("/secret/file", O_RDONLY), ENOLCK));
        stored = 'x';
        for (int again = 0; again < 2; ++again) {
            assert(fails_with(pwrite(held, "x", 1, 0), EIO));
            assert(fails_with(pwrite(journal, "x", 1, 0), EIO));
            assert(fails_with(read(journal, &byte, 1), ENOLCK));
            assert(fails_with(unlink("/journal"), ENOLCK));
            assert(fails_with(lock(held, F_WRLCK, 1), EIO));
        }
        assert(lock(held, F_UNLCK, 0) == 0);
        assert(stored == 'm' && pread(journal, &byte, 1, 0) == 1 && byte == 'j');
        assert(fails_with(msync(start, 1, MS_SYNC), EIO) && msync(start, 1, MS_SYNC) == 0);
        std::puts(server);
    }

    assert(flock(held, LOCK_EX) == 0 && read(held, &byte, 1) == 1);
    kill_server("disk");
    assert(read(held, &byte, 1) == 1 && pwrite(held, "h", 1, 0) == 1);
    kill_server(argv[1]);
    assert(fails_with(read(held, &byte, 1), ENOLCK));
    assert(fails_with(flock(held, LOCK_EX), EIO) && flock(held, LOCK_EX) == 0);
    assert(write(journal, "j", 1) == 1);
    kill_server(argv[1]);
    assert(fails_with(write(journal, "x", 1), EIO) && close(held) == 0);
    assert(write(journal, "o", 1) == 1);
    return 0;
}
