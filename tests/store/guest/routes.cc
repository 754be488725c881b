// Which way a client's bytes take. The root is a store's lobby, and the store's statistics show
// what reached it.
#include "tests/libfs/guest/harness.h"

namespace {

using fs::Handle;
using fs::Mode;
using fs::Offset;
using namespace harness;

constexpr Offset block = 4096;
constexpr Offset blocks = 300; // more than a chunk
constexpr std::array modes{Mode::string, Mode::mapped};

std::string snapshot() {
    static unsigned made;
    const std::string name = "snapshot-" + std::to_string(++made);
    const std::string words = std::string("branch\0snapshot\0main\0", 21) + name + '\0';
    must(root().ask(fs::call::CarryOut{.words = words}));
    return name;
}

Handle open(const std::string& path, fs::Rights rights = fs::all_rights) {
    return must(root().open(path, rights)).handle;
}

std::vector<std::byte> read(Handle& file, Mode mode) {
    std::vector<std::byte> bytes(blocks * block);
    for (Offset at = 0; at < bytes.size(); at += block) {
        must(file.read_all(at, std::span(bytes).subspan(at, block), mode));
    }
    return bytes;
}

void overwrite(Handle& file, unsigned seed, Mode mode) {
    const auto bytes = pattern(blocks * block, seed);
    for (Offset at = 0; at < bytes.size(); at += block) {
        must(file.write_all(at, std::span(bytes).subspan(at, block), mode));
    }
}

// The store also gets a request when it wakes itself, which is about once a second.
bool is_direct(auto transfers) {
    const std::uint64_t before = statistics("store").requests;
    transfers();
    return statistics("store").requests - before < 10;
}

CASE(reads_and_overwrites_go_to_the_device) {
    for (const Mode mode : modes) {
        Handle file = create("main/plain" + std::to_string(int(mode)), blocks * block);
        expect(is_direct([&] { overwrite(file, 1, mode); }));
        expect(is_direct([&] { expect(read(file, mode) == pattern(blocks * block, 1)); }));
    }
}

CASE(a_snapshot_takes_write_routes_back) {
    for (const Mode mode : modes) {
        const std::string name = "/shared" + std::to_string(int(mode));
        Handle file = create("main" + name, blocks * block);
        Handle reader = open("main" + name, fs::read_rights);
        overwrite(file, 1, mode);
        read(reader, mode);
        Handle route(must(file.route(protocol::right_write, 0)).target);

        Handle old = open(snapshot() + name, fs::read_rights);
        refused(route.write(0, pattern(1), Mode::string), fs::Error::bad_capability);
        static_cast<void>(route.release());
        expect(!is_direct([&] { overwrite(file, 2, mode); }));
        expect(is_direct([&] { expect(read(old, mode) == pattern(blocks * block, 1)); }));
        expect(is_direct([&] { expect(read(reader, mode) == pattern(blocks * block, 2)); }));
    }
}

CASE(blocks_that_were_copied_are_overwritten_directly) {
    for (const Mode mode : modes) {
        const std::string name = "/copied" + std::to_string(int(mode));
        Handle file = create("main" + name, blocks * block);
        overwrite(file, 1, mode);
        Handle old = open(snapshot() + name, fs::read_rights);
        const auto hammer = [&] {
            for (unsigned seed = 0; seed < 50; ++seed) {
                must(file.write_all(7 * block, pattern(block, seed), mode));
            }
        };
        hammer();
        expect(is_direct(hammer));
        overwrite(file, 2, mode);
        overwrite(file, 3, mode);
        expect(is_direct([&] { overwrite(file, 4, mode); }));
        expect(read(file, mode) == pattern(blocks * block, 4));
        expect(read(old, mode) == pattern(blocks * block, 1));
    }
}

CASE(so_are_holes_that_were_filled) {
    Handle file = create("main/sparse", 0);
    must(file.resize(blocks * block));
    overwrite(file, 1, Mode::string);
    overwrite(file, 2, Mode::string);
    expect(is_direct([&] { overwrite(file, 3, Mode::string); }));
    expect(read(file, Mode::string) == pattern(blocks * block, 3));
}

} // namespace
