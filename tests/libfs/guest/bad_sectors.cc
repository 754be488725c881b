// Appends and names on a disk that fails. tests/disk/test_disk.py has made /bad, whose 4 bytes lie
// in a sector that can't be written, and /shaky, whose entries do. The argument says how to end.
#include <baklava.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <task/task.h>
#include <unistd.h>

#include <cerrno>

#include "tests/libfs/guest/harness.h"

using namespace harness;

namespace {

bool is_told(long result) {
    return result == -1 && errno == EIO;
}

off_t size_of(const char* path) {
    struct stat status{};
    return stat(path, &status) == 0 ? status.st_size : -1;
}

// Gives a descriptor whose last append has succeeded, and is lost.
int lose_an_append() {
    const int file = open("/bad", O_WRONLY | O_APPEND);
    expect(write(file, "lost", 4) == 4 && size_of("/bad") == 4);
    return file;
}

} // namespace

CASE(the_writer_is_told_by_its_next_write_or_fsync_or_close) {
    const int good = open("/good", O_WRONLY | O_CREAT | O_APPEND, 0666);
    expect(write(good, "kept", 4) == 4);
    int file = lose_an_append();
    expect(is_told(write(file, "x", 1)) && close(file) == 0);
    file = lose_an_append();
    expect(is_told(fsync(file)) && fsync(file) == 0 && close(file) == 0);
    expect(is_told(close(lose_an_append())));
    expect(write(good, "too", 3) == 3 && fsync(good) == 0 && close(good) == 0);
}

CASE(another_descriptor_of_the_file_is_told_by_fsync) {
    const int earlier = open("/bad", O_RDONLY);
    const int file = lose_an_append();
    expect(is_told(fsync(earlier)) && fsync(earlier) == 0);
    expect(close(earlier) == 0 && is_told(close(file)));
}

CASE(a_sync_tells_once) {
    static_cast<void>(baklava_sync());
    lose_an_append(); // and leave it open, as most programs do their output
    expect(is_told(baklava_sync()) && baklava_sync() == 0);
}

CASE(the_end) {
    const std::string_view ending = arguments().front();
    if (ending == "kill") {
        must(task::kill(task::id_of(must(task::find("fat")).raw)));
        expect(size_of("/good") == 7);
    } else if (ending == "rename") {
        for (int round = 0; round < 4; ++round) {
            expect(size_of("/shaky/OLD") == 0);
        }
        refused(root().rename("shaky/OLD", root(), "shaky/NEW"), fs::Error::input_output);
        expect((size_of("/shaky/OLD") == 0) == (must(root().status("shaky/OLD")).kind != 0));
    }
}
