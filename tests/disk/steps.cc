// An app whose root is a disk. Each argument is a step, NAME or NAME:NUMBER:NUMBER, and prints a
// line of the step and its result.
#include <protocol/server.h>
#include <task/hardware.h>
#include <task/memory.h>
#include <task/stack.h>
#include <task/task.h>
#include <task/thread.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "libfs/client/ring.h"
#include "libfs/driver/pci.h"
#include "tests/disk/loan_steps.h"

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

constexpr std::size_t block = 4096;

// Moves each piece between the disk and the same offset in `memory`, a ring's depth at a time.
// Gives those that failed.
std::vector<Offset> move_all(fs::Ring& ring, fs::Handle& disk, fs::Bytes memory,
                             std::span<const fs::Extent> pieces, bool writes) {
    std::vector<Offset> failed;
    const auto collect = [&] {
        ring.collect(fs::Ring::depth, fs::Ring::Wait::yes,
                     [&](fs::Ring::Tag tag, const Result<std::size_t>& moved) {
                         if (moved != pieces[tag.number].length) {
                             failed.push_back(pieces[tag.number].offset);
                         }
                     });
    };
    for (std::size_t number = 0; number < pieces.size(); ++number) {
        if (ring.outstanding() == fs::Ring::depth) {
            collect();
        }
        const auto [offset, length] = pieces[number];
        const fs::Bytes bytes = memory.subspan(offset, length);
        (writes ? ring.write(disk, offset, bytes, {number})
                : ring.read(disk, offset, bytes, {number}))
            .value();
    }
    collect();
    return failed;
}

// Adds 1 to each byte of the disk, on a ring. Most pieces are whole blocks, and most of the memory
// is registered.
Result<void> scatter(fs::Handle& disk, std::uint64_t seed) {
    srandom(unsigned(seed));
    const fs::Bytes memory = TRY(task::allocate(TRY(disk.attributes()).size));
    std::vector<fs::Extent> pieces;
    for (Offset offset = 0; offset < memory.size(); offset += pieces.back().length) {
        const Offset blocks = 1 + random() % (pieces.size() % 32 == 0 ? 40 : 2);
        const Offset cut = random() % 8 == 0 ? random() % block : 0;
        const Offset end = (offset / block + blocks) * block + cut;
        pieces.push_back({offset, std::min(end, memory.size()) - offset});
    }
    for (fs::Extent& piece : pieces) {
        std::swap(piece, pieces[random() % pieces.size()]);
    }
    fs::Ring ring;
    TRY(ring.register_buffer(memory.first(memory.size() / 4 * 3), fs::Ring::Use::read_into));
    const bool all_came = move_all(ring, disk, memory, pieces, false).empty();
    std::ranges::transform(memory, memory.begin(),
                           [](std::byte byte) { return std::byte(unsigned(byte) + 1); });
    if (!all_came || !move_all(ring, disk, memory, pieces, true).empty()) {
        return fs::fail(fs::Error::input_output);
    }
    return disk.flush();
}

// The same, while the server is killed twice, so many milliseconds apart.
Result<void> scatter_under_kills(fs::Handle& disk, std::uint64_t delay) {
    const auto kill = [](void* milliseconds) {
        for (int kills = 0; kills < 2;) {
            task::sleep(std::int64_t(*static_cast<std::uint64_t*>(milliseconds)) * 1'000'000);
            const auto server = task::find("disk");
            kills += server && task::kill(task::id_of(server->raw)) ? 1 : 0;
        }
    };
    const task::Thread killer = TRY(task::Thread::start(kill, &delay));
    return scatter(disk, delay);
}

// Reads or fills every other one of the first 64 blocks at once. Just the one at `bad` must fail.
Result<void> all_but(fs::Handle& disk, Offset bad, bool writes) {
    std::vector<std::byte> memory(64 * block, std::byte{'x'});
    std::vector<fs::Extent> pieces;
    for (Offset offset = 0; offset < memory.size(); offset += 2 * block) {
        pieces.push_back({offset, block});
    }
    fs::Ring ring;
    const auto failed = move_all(ring, disk, memory, pieces, writes);
    return failed == std::vector{bad} ? Result<void>() : fs::fail(fs::Error::input_output);
}

// Turns off the interrupts of a device on bus 0, which this task shares with its driver.
Result<void> mute(std::uint64_t slot) {
    constexpr unsigned msi_x = 0x11;
    const driver::pci::Function function{std::uint16_t(slot << 3)};
    TRY(task::hardware::write_pci(function.address(), 5, 1, 1U << 2));
    for (const unsigned capability : function.capabilities(msi_x)) {
        const std::uint32_t table = function.read(capability + 4, 4);
        function.map(table & 7, table & ~7U, 16).value().set(12, 1);
    }
    if (function.class_code() == 0x01'06'01) { // only AHCI's own switch stops its MSI
        function.map(5, 0, 8).value().clear(4, 1U << 1);
    }
    return {};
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
    if (name == "scatter") {
        return scatter(disk, first);
    }
    if (name == "readbut" || name == "fillbut") {
        return all_but(disk, first, name == "fillbut");
    }
    if (name == "kills") {
        return scatter_under_kills(disk, first);
    }
    if (name == "inplace") {
        return raise_in_place(disk, first);
    }
    if (name == "badloans") {
        return offer_bad_loans(disk);
    }
    if (name == "released") {
        return write_from_released_pages(disk);
    }
    if (name == "flush") {
        return disk.flush();
    }
    if (name == "sleep") {
        task::sleep(std::int64_t(first) * 1'000'000);
        return {};
    }
    if (name == "viewheap") { // once the root, a directory, has an entry of that name
        while (TRY(disk.status(std::to_string(first))).kind == protocol::kind_absent) {
            task::sleep(10'000'000);
        }
        const protocol::Inspect::Client view{TRY(task::find("media"))};
        std::printf("%lu ", TRY(view.statistics()).heap_bytes);
        return {};
    }
    if (name == "mute") {
        return mute(first);
    }
    return fs::fail(fs::Error::not_supported);
}

} // namespace

int main(int argc, char** argv) {
    fs::Handle disk = fs::Handle::connect(0).value();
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
