// Reads and overwrites at varying offsets. A copy of the file in memory says what each read should
// give, and the servers' statistics say whether the bytes took the path that the row will claim.
#include <baklava.h>
#include <fcntl.h>
#include <protocol/server.h>
#include <task/memory.h>
#include <task/stack.h>
#include <unistd.h>

#include <cstring>

#include "apps/bench/bench.h"
#include "libfs/client/transfers/mapped_route.h"
#include "libfs/common/mode.h"

namespace bench {
namespace {

constexpr std::size_t file_size = std::size_t{16} << 20;
constexpr std::size_t max_size = std::size_t{4} << 20;

struct Traffic {
    std::uint64_t lowest_bytes = 0;   // that the lowest server moved in one mode, or in any
    std::uint64_t upper_requests = 0; // of all the other servers
};

Traffic traffic(fs::Mode mode) {
    const auto servers = task::servers();
    require(servers.has_value(), "can't list the servers");
    Traffic result;
    for (const task::ServerInfo& server : *servers) {
        const auto counts = protocol::Inspect::Client{server.thread}.statistics();
        require(counts.has_value(), "can't read a server's statistics");
        if (!server.on.empty()) {
            result.upper_requests += counts->requests;
            continue;
        }
        for (std::size_t index = 0; index < fs::mode_names.size(); ++index) {
            if (mode == fs::Mode::automatic || mode == fs::Mode::mapped ||
                index == std::to_underlying(mode)) {
                result.lowest_bytes += counts->modes[index].bytes;
            }
        }
    }
    return result;
}

std::size_t random_offset(std::size_t size) {
    return random_word() % (file_size / size) * size;
}

// O_CREAT is refused for "/", even where that is a ramdisk's one file.
int open_or_create(const char* path) {
    const int existing = open(path, O_RDWR);
    return existing >= 0 ? existing : open(path, O_RDWR | O_CREAT, 0666);
}

} // namespace

TestFile::TestFile(const char* path, bool direct)
    : descriptor_(open_or_create(path)), direct_(direct), contents_(allocate(file_size)),
      buffer_(allocate(max_size)) {
    require(descriptor_ >= 0, "can't open the file");
    fill_randomly(contents_);
    require(pwrite(descriptor_, contents_.data(), file_size, 0) == file_size,
            "can't fill the file");
}

void TestFile::read_once(Samples& samples, std::size_t size) {
    const std::size_t offset = random_offset(size);
    const std::byte* expected = &contents_[offset];
    buffer_[0] = ~expected[0];
    const ssize_t count = samples.time(
        [&] { return pread(descriptor_, buffer_.data(), size, static_cast<off_t>(offset)); });
    require(std::cmp_equal(count, size), "a read failed");
    require(std::memcmp(buffer_.data(), expected, size) == 0, "a read gave wrong bytes");
}

void TestFile::write_once(Samples& samples, std::size_t size) {
    const std::size_t offset = random_offset(size);
    fill_randomly(buffer_.first(size));
    std::memcpy(&contents_[offset], buffer_.data(), size);
    written_.push_back(offset);
    const ssize_t count = samples.time(
        [&] { return pwrite(descriptor_, buffer_.data(), size, static_cast<off_t>(offset)); });
    require(std::cmp_equal(count, size), "a write failed");
}

// Uses every part of the file often enough for `auto` to map it, and changes no byte.
void TestFile::map_all(bool writing) {
    require(fsync(descriptor_) == 0, "can't sync the file"); // so that FAT has nothing to write
    constexpr std::size_t step = task::max_fpage_size / (4 * fs::MappedRoute::calls_before_mapping);
    const auto touch = [&](std::size_t offset) {
        const auto at = static_cast<off_t>(offset);
        require((writing ? pwrite(descriptor_, &contents_[offset], 1, at)
                         : pread(descriptor_, buffer_.data(), 1, at)) == 1,
                "can't warm the file");
    };
    for (std::size_t offset = 0; offset < file_size; offset += step) {
        touch(offset);
    }
    // The blocks at the two ends may hold too little of the file to get their share of those.
    for (int call = 0; call <= fs::MappedRoute::calls_before_mapping; ++call) {
        touch(0);
        touch(file_size - 1);
    }
    // They are also mapped in pieces, which can be as small as a page.
    for (std::size_t offset = 0; offset < file_size; offset += l4::page_size) {
        touch(offset);
    }
}

void TestFile::check_writes(std::size_t size) {
    baklava_set_transfer("string");
    for (const std::size_t offset : std::exchange(written_, {})) {
        const ssize_t count = pread(descriptor_, buffer_.data(), size, static_cast<off_t>(offset));
        require(std::cmp_equal(count, size) &&
                    std::memcmp(buffer_.data(), &contents_[offset], size) == 0,
                "a write stored wrong bytes");
    }
}

Ticks TestFile::measure(const Case& wanted) {
    const auto mode = fs::parse_mode(wanted.mode);
    require(mode.has_value(), "no such mode");
    const bool batched = wanted.operation == "read_batch";
    require(batched || wanted.operation == "read" || wanted.operation == "write",
            "no such operation");
    const std::size_t pieces = batched ? batch : 1;
    require(wanted.bytes >= 1 && wanted.bytes <= max_size / pieces, "the size is out of range");
    const auto single = wanted.operation == "read" ? &TestFile::read_once : &TestFile::write_once;
    const auto once = batched ? &TestFile::read_batch : single;
    baklava_set_transfer(wanted.mode);

    const bool maps = direct_ && (mode == fs::Mode::mapped || mode == fs::Mode::automatic);
    Samples samples(wanted.samples);
    Traffic before;
    Traffic after;
    // FAT writes its tables back by the clock. A mapped case, which must show no bytes, is warmed
    // again and repeated if it met that.
    for (int attempts = 3; attempts > 0; --attempts) {
        if (maps) {
            map_all(wanted.operation == "write");
        }
        samples = Samples(wanted.samples);
        while (samples.taken() < Samples::warm_up) {
            (this->*once)(samples, wanted.bytes);
        }
        before = traffic(*mode);
        while (samples.wanted()) {
            (this->*once)(samples, wanted.bytes);
        }
        after = traffic(*mode);
        if (!maps || after.lowest_bytes == before.lowest_bytes) {
            break;
        }
    }

    const std::uint64_t upper_requests = after.upper_requests - before.upper_requests;
    if (direct_) {
        require(upper_requests == 0, "a direct transfer went through an upper server");
        const std::uint64_t carried = after.lowest_bytes - before.lowest_bytes;
        require(maps ? carried == 0 : carried >= wanted.samples * pieces * wanted.bytes,
                "the mode did not carry the bytes");
    } else {
        require(upper_requests >= wanted.samples, "a proxied transfer bypassed the upper servers");
    }
    check_writes(wanted.bytes);
    return samples.median();
}

} // namespace bench
