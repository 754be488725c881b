// A file of known contents, read and overwritten through the POSIX calls at varying offsets. A copy
// in memory says what each read should give.
#pragma once

#include <expected>
#include <string>

#include "apps/bench/bench.h"
#include "libfs/common/mode.h"

struct baklava_ring;

namespace bench {

// The error says why a case has no figure.
template <typename T = void>
using Outcome = std::expected<T, std::string>;

class TestFile {
public:
    static constexpr std::size_t batch = 32; // the reads in one `read_batch`

    // What the file is to hold. A layer that filters text most likely leaves digits as they are.
    enum class Data : std::uint8_t { any_bytes, digits, its_own };

    TestFile(std::size_t size, Data data);
    TestFile(const TestFile&) = delete;
    TestFile& operator=(const TestFile&) = delete;
    ~TestFile();

    // Fills the file, or with `its_own` reads it, in calls of `step` bytes.
    Outcome<> open(const char* path, std::size_t step);
    [[nodiscard]] std::size_t filled() const { return filled_; }
    [[nodiscard]] bool reads_as_written();

    // Also makes it the transfer mode.
    static fs::Mode mode_of(const Case& wanted);

    // Uses every part of the file often enough for `auto` to map it, and changes no byte.
    Outcome<> map_all(bool writing);
    Outcome<> touch(std::size_t offset, bool writing);

    Outcome<> warm_up(const Case& wanted, Samples& samples);
    Outcome<> take(const Case& wanted, Samples& samples);
    Outcome<> check_writes(std::size_t size);

private:
    Outcome<> once(const Case& wanted, Samples& samples);
    Outcome<> read_once(Samples& samples, std::size_t size);
    Outcome<> write_once(Samples& samples, std::size_t size);
    void read_batch(Samples& samples, std::size_t size);
    void invent(std::span<std::byte> bytes) const;
    [[nodiscard]] std::size_t random_offset(std::size_t size);

    int descriptor_ = -1;
    Data data_;
    std::size_t filled_ = 0;
    std::span<std::byte> contents_;
    std::span<std::byte> room_;
    std::span<std::byte> buffer_; // in `room_`
    std::uint64_t offsets_ = 0;   // starts afresh for each case, so that all stacks get the same
    std::vector<std::size_t> written_;
    baklava_ring* ring_ = nullptr;
};

// The calls that fill a file on a user's stack, whose layers may refuse larger ones.
constexpr std::size_t any_stack_step = std::size_t{64} << 10;

// With errno's words.
std::unexpected<std::string> failure(std::string_view what);

// On one of our stacks. `direct` says whether the servers above the lowest are meant to stay idle.
Figure measure_transfer(TestFile& file, const Case& wanted, bool direct);

// On a user's stack, where the bytes may take any path.
Outcome<Figure> measure_any_transfer(TestFile& file, const Case& wanted);

// Prints where on a user's stack, at or beneath `folder`, the benchmarks can work.
void survey(const std::string& folder, std::size_t wanted_size);

} // namespace bench
