// An example layer that transforms data: it stores each byte XORed with a mask that follows from
// the byte's offset. That hides nothing from anyone who tries; `crypt` is for that.
//
//     key = 7   # varies the mask
#include "libfs/layer/layer.h"

namespace {

// Its own inverse. Calls come at any offset and size, so a byte's mask depends on no other byte.
void scramble(fs::Bytes bytes, fs::Offset offset, std::uint64_t key) {
    for (std::byte& byte : bytes) {
        byte ^= static_cast<std::byte>((offset++ + key) % 255 + 1);
    }
}

} // namespace

int main(int argc, char** argv) {
    const std::uint64_t key = fs::Options(argc, argv).number("key", 0);
    layer::serve(
        [&](layer::Read& read) {
            const auto count = read.pass();
            scramble(read.buffer.first(count.value_or(0)), read.offset, key);
            return count;
        },
        [&](layer::Write& write) {
            scramble(write.data, write.offset, key);
            return write.pass();
        });
}
