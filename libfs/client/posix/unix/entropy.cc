#include "libfs/client/posix/unix/entropy.h"

#include <cpuid.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace posix {
namespace {

// Remembered, since a virtual machine leaves the guest for each CPUID.
bool has_generator() {
    static std::atomic<bool> found = false;
    std::array<unsigned, 4> words{};
    if (!found && __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) != 0) {
        found = (words[2] & bit_RDRND) != 0;
    }
    return found;
}

// A generator that is busy recovers within ten tries. Some AMD processors fail with all bits set,
// and claim success.
Result<std::uint64_t> next_word() {
    for (int tries = 0; tries < 10; ++tries) {
        std::uint64_t word = 0;
        bool is_valid = false;
        asm volatile("rdrand %0" : "=r"(word), "=@ccc"(is_valid));
        if (is_valid && word != 0 && ~word != 0) {
            return word;
        }
    }
    return fail(EIO);
}

} // namespace

Result<std::size_t> read_entropy(fs::Bytes buffer) {
    if (!has_generator()) {
        return fail(ENOSYS);
    }
    for (std::size_t done = 0; done < buffer.size(); done += sizeof(std::uint64_t)) {
        const std::uint64_t word = TRY(next_word());
        std::memcpy(&buffer[done], &word, std::min(sizeof word, buffer.size() - done));
    }
    return buffer.size();
}

} // namespace posix

using namespace posix;

extern "C" {

// Weak, since read() links this file into programs that have their own.
[[gnu::weak]] ssize_t getrandom(void* buffer, size_t size, unsigned flags) {
    if ((flags & ~unsigned{GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE}) != 0) {
        return set_errno(EINVAL);
    }
    return to_c(read_entropy({static_cast<std::byte*>(buffer), size}));
}

[[gnu::weak]] int getentropy(void* buffer, size_t size) {
    if (size > 256) {
        return set_errno(EIO);
    }
    return to_c(read_entropy({static_cast<std::byte*>(buffer), size})) < 0 ? -1 : 0;
}
}
