#include "host/proxy/machine/guest_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace proxy {
namespace {

constexpr off_t worthwhile_bytes = 32 << 20; // a boot alone touches far less
constexpr off_t stretch = 256 << 10;

} // namespace

void release_zeros(const Descriptor& memory, const Process& emulator) {
    struct stat status{};
    if (fstat(memory.get(), &status) != 0 || status.st_blocks * 512 < worthwhile_bytes ||
        !emulator.pause()) {
        return;
    }
    const std::vector<char> zeros(stretch);
    std::vector<char> bytes(stretch);
    for (off_t at = 0; at < status.st_size && (at = lseek(memory.get(), at, SEEK_DATA)) >= 0;
         at += stretch) {
        if (pread(memory.get(), bytes.data(), stretch, at) == stretch && bytes == zeros) {
            fallocate(memory.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, stretch);
        }
    }
    emulator.resume();
}

} // namespace proxy
