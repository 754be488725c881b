// An app whose root is a disk. Each argument is a step, NAME or NAME:NUMBER:NUMBER, and prints a
// line of the step and its result.
#include <task/hardware.h>
#include <task/task.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "libfs/client/handle.h"

namespace {

using fs::Offset;
using fs::Result;

Result<void> invert(fs::Handle& disk, Offset offset, std::size_t length, fs::Mode mode) {
    std::vector<std::byte> bytes(length);
    TRY(disk.read_all(offset, bytes, mode));
    std::ranges::transform(bytes, bytes.begin(), [](std::byte byte) { return ~byte; });
    return disk.write_all(offset, bytes, mode);
}

// Inverts the whole disk, in pieces of every size and alignment, in no order.
Result<void> churn(fs::Handle& disk, std::uint64_t seed) {
    constexpr std::array modes{fs::Mode::string, fs::Mode::fpage, fs::Mode::window};
    srandom(unsigned(seed));
    const Offset size = TRY(disk.attributes()).size;
    std::vector<fs::Extent> pieces;
    for (Offset offset = 0; offset < size; offset += pieces.back().length) {
        const Offset length = 1 + random() % (Offset{1} << (8 + random() % 12));
        pieces.push_back({offset, std::min(length, size - offset)});
    }
    for (fs::Extent& piece : pieces) {
        std::swap(piece, pieces[random() % pieces.size()]);
    }
    for (const auto [offset, length] : pieces) {
        TRY(invert(disk, offset, length, modes[random() % modes.size()]));
    }
    return disk.flush();
}

template <typename T>
Result<void> status_of(const Result<T>& result) {
    return result ? Result<void>{} : fs::fail(result.error());
}

// Turns off the interrupt pin of a device on bus 0.
Result<void> mute(std::uint64_t slot) {
    const auto function = std::uint16_t(slot << 3);
    const std::uint32_t command = TRY(task::hardware::read_pci(function, 4, 2));
    return task::hardware::write_pci(function, 4, 2, command | 1U << 10);
}

Result<void> run(fs::Handle& disk, std::string_view name, std::uint64_t first,
                 std::uint64_t second) {
    if (name == "read" || name == "fill") {
        std::vector<std::byte> bytes(second, std::byte{'x'});
        return name == "read" ? disk.read_all(first, bytes) : disk.write_all(first, bytes);
    }
    if (name == "invert") {
        return invert(disk, first, second, fs::Mode::automatic);
    }
    if (name == "churn") {
        return churn(disk, first);
    }
    if (name == "flush") {
        return disk.flush();
    }
    if (name == "sleep") {
        task::sleep(std::int64_t(first) * 1'000'000);
        return {};
    }
    if (name == "mute") {
        return mute(first);
    }
    if (name == "map") {
        return status_of(task::hardware::map(first, second));
    }
    if (name == "dma") {
        return status_of(task::hardware::allocate_dma(first));
    }
    if (name == "listen") {
        return task::hardware::attach_interrupt(unsigned(first));
    }
    return fs::fail(fs::Error::not_supported);
}

} // namespace

int main(int argc, char** argv) {
    fs::Handle disk{task::root_directory()};
    for (const char* step : std::span{argv + 1, argv + argc}) {
        std::array<char, 16> name{};
        unsigned long first = 0;
        unsigned long second = 0;
        std::sscanf(step, "%15[a-z]:%lu:%lu", name.data(), &first, &second);
        const auto result = run(disk, name.data(), first, second);
        std::printf("%s %s\n", step, result ? "ok" : protocol::name(result.error()));
        std::fflush(stdout);
    }
    static_cast<void>(disk.release()); // left for the notice of this task's end to close
}
