#include "apps/bench/test_file.h"

#include <baklava.h>
#include <fcntl.h>
#include <task/memory.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "libfs/client/transfers/mapped_route.h"

namespace bench {
namespace {

constexpr std::size_t max_size = std::size_t{4} << 20;

// Under QEMU a copy costs more between pages whose addresses agree in their low bits. A window is
// aligned too, and whether it agreed with the buffer would depend on what else the task has mapped.
constexpr std::size_t window_skew = 3 * l4::page_size;

Outcome<> moved(ssize_t count, std::size_t size, std::string_view what) {
    if (std::cmp_equal(count, size)) {
        return {};
    }
    return count < 0 ? failure(what) : std::unexpected(std::string(what) + ": too few bytes");
}

} // namespace

std::unexpected<std::string> failure(std::string_view what) {
    const char* reason = std::strerror(errno);
    return std::unexpected(std::string(what) + ": " + reason);
}

TestFile::TestFile(std::size_t size, Data data)
    : data_(data), contents_(allocate(size).first(size)),
      room_(allocate(std::min(size, max_size) + window_skew)), buffer_(room_) {}

TestFile::~TestFile() {
    close(descriptor_);
}

void TestFile::invent(std::span<std::byte> bytes) const {
    fill_randomly(bytes);
    if (data_ == Data::digits) {
        for (std::byte& byte : bytes) {
            byte = static_cast<std::byte>('0' + std::to_integer<int>(byte) % 10);
        }
    }
}

Outcome<> TestFile::open(const char* path, std::size_t step) {
    const bool writes = data_ != Data::its_own;
    descriptor_ = ::open(path, writes ? O_RDWR : O_RDONLY);
    // O_CREAT is refused for "/", even where that is a ramdisk's one file.
    if (descriptor_ < 0 && writes) {
        descriptor_ = ::open(path, O_RDWR | O_CREAT, 0666);
    }
    if (descriptor_ < 0) {
        return failure(writes ? "can't create a file" : "can't open a file");
    }
    invent(contents_);
    while (filled_ < contents_.size()) {
        std::byte* bytes = &contents_[filled_];
        const std::size_t size = std::min(step, contents_.size() - filled_);
        const auto at = static_cast<off_t>(filled_);
        const ssize_t count =
            writes ? pwrite(descriptor_, bytes, size, at) : pread(descriptor_, bytes, size, at);
        if (count <= 0) {
            return moved(count, size, writes ? "can't fill a file" : "can't read a file");
        }
        filled_ += count;
    }
    return {};
}

bool TestFile::reads_as_written() {
    const std::size_t size = std::min(filled_, max_size);
    return std::cmp_equal(pread(descriptor_, buffer_.data(), size, 0), size) &&
           std::memcmp(buffer_.data(), contents_.data(), size) == 0;
}

fs::Mode TestFile::mode_of(const Case& wanted) {
    const auto mode = fs::parse_mode(wanted.mode);
    require(mode.has_value(), "no such mode");
    baklava_set_transfer(wanted.mode);
    return *mode;
}

std::size_t TestFile::random_offset(std::size_t size) {
    return next_random(offsets_) % (contents_.size() / size) * size;
}

Outcome<> TestFile::read_once(Samples& samples, std::size_t size) {
    const std::size_t offset = random_offset(size);
    const std::byte* expected = &contents_[offset];
    buffer_[0] = ~expected[0];
    const ssize_t count = samples.time(
        [&] { return pread(descriptor_, buffer_.data(), size, static_cast<off_t>(offset)); });
    TRY(moved(count, size, "a read failed"));
    if (std::memcmp(buffer_.data(), expected, size) != 0) {
        return std::unexpected("a read gave wrong bytes");
    }
    return {};
}

Outcome<> TestFile::write_once(Samples& samples, std::size_t size) {
    const std::size_t offset = random_offset(size);
    invent(buffer_.first(size));
    const ssize_t count = samples.time(
        [&] { return pwrite(descriptor_, buffer_.data(), size, static_cast<off_t>(offset)); });
    std::memcpy(&contents_[offset], buffer_.data(), std::max<ssize_t>(count, 0));
    TRY(moved(count, size, "a write failed"));
    written_.push_back(offset);
    return {};
}

Outcome<> TestFile::once(const Case& wanted, Samples& samples) {
    if (wanted.operation == "read_batch") {
        read_batch(samples, wanted.bytes);
        return {};
    }
    return wanted.operation == "read" ? read_once(samples, wanted.bytes)
                                      : write_once(samples, wanted.bytes);
}

Outcome<> TestFile::warm_up(const Case& wanted, Samples& samples) {
    const bool batched = wanted.operation == "read_batch";
    require(batched || wanted.operation == "read" || wanted.operation == "write",
            "no such operation");
    const std::size_t most = std::min(max_size / (batched ? batch : 1), contents_.size());
    require(wanted.bytes >= 1 && wanted.bytes <= most, "the size is out of range");
    samples = Samples(wanted.samples);
    written_.clear();
    buffer_ = room_.subspan(fs::parse_mode(wanted.mode) == fs::Mode::window ? window_skew : 0);
    offsets_ = 0x9E3779B97F4A7C15;
    while (samples.taken() < Samples::warm_up) {
        TRY(once(wanted, samples));
    }
    MARK(mark_discard);
    return {};
}

Outcome<> TestFile::take(const Case& wanted, Samples& samples) {
    while (samples.wanted()) {
        TRY(once(wanted, samples));
    }
    return {};
}

Outcome<> TestFile::touch(std::size_t offset, bool writing) {
    const auto at = static_cast<off_t>(offset);
    return writing ? moved(pwrite(descriptor_, &contents_[offset], 1, at), 1, "a write failed")
                   : moved(pread(descriptor_, buffer_.data(), 1, at), 1, "a read failed");
}

Outcome<> TestFile::map_all(bool writing) {
    if (data_ != Data::its_own && fsync(descriptor_) != 0) { // so that FAT has nothing to write
        return failure("can't sync the file");
    }
    constexpr std::size_t step = task::max_fpage_size / (4 * fs::MappedRoute::calls_before_mapping);
    for (std::size_t offset = 0; offset < contents_.size(); offset += step) {
        TRY(touch(offset, writing));
    }
    // The blocks at the two ends may hold too little of the file to get their share of those.
    for (int call = 0; call <= fs::MappedRoute::calls_before_mapping; ++call) {
        TRY(touch(0, writing));
        TRY(touch(contents_.size() - 1, writing));
    }
    // They are also mapped in pieces, which can be as small as a page.
    for (std::size_t offset = 0; offset < contents_.size(); offset += l4::page_size) {
        TRY(touch(offset, writing));
    }
    return {};
}

Outcome<> TestFile::check_writes(std::size_t size) {
    baklava_set_transfer("string");
    for (const std::size_t offset : std::exchange(written_, {})) {
        const ssize_t count = pread(descriptor_, buffer_.data(), size, static_cast<off_t>(offset));
        TRY(moved(count, size, "can't read a write back"));
        if (std::memcmp(buffer_.data(), &contents_[offset], size) != 0) {
            return std::unexpected("a write stored wrong bytes");
        }
    }
    return {};
}

} // namespace bench
