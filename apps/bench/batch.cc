// A batch of reads at varying offsets: on a ring, into a registered buffer, or by one call each.
#include <baklava.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "apps/bench/test_file.h"

namespace bench {
namespace {

using Offsets = std::array<off_t, TestFile::batch>;
using Completions = std::array<baklava_completion, TestFile::batch>;

bool read_on_ring(baklava_ring* ring, int descriptor, const Offsets& offsets, std::byte* buffer,
                  std::size_t size, Completions& done) {
    int failed = 0;
    for (std::size_t tag = 0; tag < offsets.size(); ++tag) {
        failed |= baklava_ring_read(ring, descriptor, buffer + tag * size, size, offsets[tag], tag);
    }
    return failed == 0 &&
           std::cmp_equal(baklava_ring_wait(ring, done.data(), TestFile::batch), TestFile::batch);
}

bool read_by_calls(int descriptor, const Offsets& offsets, std::byte* buffer, std::size_t size,
                   Completions& done) {
    for (std::size_t tag = 0; tag < offsets.size(); ++tag) {
        done[tag] = {tag, pread(descriptor, buffer + tag * size, size, offsets[tag])};
    }
    return true;
}

} // namespace

void TestFile::read_batch(Samples& samples, std::size_t size) {
    const bool on_ring = std::strcmp(baklava_transfer(), "ring") == 0;
    if (on_ring && ring_ == nullptr) {
        ring_ = baklava_ring_open();
        require(baklava_ring_register(ring_, buffer_.data(), buffer_.size(), BAKLAVA_READ_INTO) ==
                    0,
                "can't register the buffer");
    }
    Offsets offsets{};
    for (std::size_t tag = 0; tag < batch; ++tag) {
        offsets[tag] = static_cast<off_t>(random_offset(size));
        buffer_[tag * size] = ~contents_[offsets[tag]];
    }
    Completions done{};
    const bool all_came = samples.time([&] {
        return on_ring ? read_on_ring(ring_, descriptor_, offsets, buffer_.data(), size, done)
                       : read_by_calls(descriptor_, offsets, buffer_.data(), size, done);
    });
    require(all_came, "a batch was not completed");
    for (std::size_t tag = 0; tag < batch; ++tag) {
        require(std::cmp_equal(done[tag].result, size), "a read failed");
        require(std::memcmp(&buffer_[tag * size], &contents_[offsets[tag]], size) == 0,
                "a read gave wrong bytes");
    }
}

} // namespace bench
