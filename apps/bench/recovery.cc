// How long an app waits for a `fat` that was killed: from the kill until a descriptor that was open
// before has taken an append. The volume is dirty each time, so each successor reads all of it.
#include <baklava.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <task/stack.h>
#include <unistd.h>

#include <string>

#include "apps/bench/bench.h"

namespace bench {
namespace {

// 2,000 files with long names, in 110 directories: about 40 MiB.
void plant_tree() {
    constexpr std::size_t largest = 256 << 10;
    const std::span<std::byte> contents = allocate(largest);
    for (int index = 0; index < 2000; ++index) {
        const std::string project = "/Project " + std::to_string(index / 200);
        const std::string folder = project + "/Folder " + std::to_string(index / 20 % 10);
        require((index % 200 != 0 || mkdir(project.c_str(), 0777) == 0) &&
                    (index % 20 != 0 || mkdir(folder.c_str(), 0777) == 0),
                "can't make a directory");
        const std::string path = folder + "/Document " + std::to_string(index) + ".txt";
        const auto size = ssize_t(1 + random_word() % (index % 10 == 0 ? largest : 16 << 10));
        const int file = creat(path.c_str(), 0666);
        require(file >= 0 && write(file, contents.data(), size) == size && close(file) == 0,
                "can't make a file");
    }
}

l4::ThreadId find_fat() {
    const auto thread = task::find("fat");
    require(thread.has_value(), "no server is named fat");
    return *thread;
}

} // namespace

Figure measure_recovery(const Case& wanted) {
    plant_tree();
    const int log = open("/log", O_WRONLY | O_CREAT | O_APPEND, 0666);
    require(log >= 0, "can't open the file");
    Samples samples(wanted.samples);
    while (samples.wanted()) {
        require(baklava_sync() == 0, "can't sync");
        const l4::ThreadId victim = find_fat();
        const bool appended = samples.time(
            [&] { return task::kill(task::id_of(victim.raw)) && write(log, "x", 1) == 1; });
        struct stat status{};
        require(appended && find_fat() != victim, "fat did not recover");
        require(fstat(log, &status) == 0 && status.st_size == off_t(samples.taken()),
                "an append was lost or repeated");
    }
    return samples.figure();
}

} // namespace bench
