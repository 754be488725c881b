// Every transfer mode, at awkward sizes and alignments.
#include <l4/syscalls.h>
#include <task/memory.h>

#include <algorithm>

#include "libfs/common/pages.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Mode;

namespace {

constexpr std::array modes{Mode::string, Mode::registers, Mode::fpage,    Mode::window,
                           Mode::mapped, Mode::ring,      Mode::automatic};

} // namespace

CASE(each_mode_moves_exactly_its_bytes) {
    constexpr std::size_t file_size = 300'000;
    const fs::Bytes memory = must(task::allocate(1 << 20));
    fs::Handle file = create("modes", file_size);
    auto model = pattern(file_size);
    unsigned seed = 0;
    for (const Mode mode : modes) {
        for (const std::size_t length : {1, 200, 385, 4096, 4097, 12'345, 270'000}) {
            for (const std::size_t place : {65'536, 65'537, 69'631}) {
                if (mode == Mode::registers && length > 20'000) {
                    continue;
                }
                const fs::Offset offset = ++seed * 97;
                const fs::Bytes buffer = memory.subspan(place, length);
                std::ranges::copy(pattern(length, seed), buffer.begin());
                std::ranges::copy(buffer, &model[offset]);
                expect(must(file.write(offset, buffer, mode)) == length);

                std::ranges::fill(memory.subspan(place - 1, length + 2), std::byte{});
                expect(must(file.read(offset + 1, buffer, mode)) == length);
                expect(std::ranges::equal(buffer, std::span(model).subspan(offset + 1, length)));
                expect(memory[place - 1] == std::byte{} && memory[place + length] == std::byte{});
            }
        }
    }
    expect(must(file.read(0, memory)) == file_size);
    expect(std::ranges::equal(memory.first(file_size), model));
    task::release(memory);
}

CASE(each_mode_grows_a_file_and_stops_at_its_end) {
    const auto data = pattern(5000);
    for (const Mode mode : modes) {
        fs::Handle file = create("grown", 100);
        std::vector<std::byte> buffer(20'000);
        expect(must(file.read(0, buffer, mode)) == 100);
        expect(must(file.write(50, data, mode)) == data.size());
        expect(must(file.append(data, mode)) == fs::Written{5050, data.size()});
        expect(must(file.read(5050, buffer, mode)) == data.size());
        expect(std::ranges::equal(std::span(buffer).first(data.size()), data));
        expect(must(file.read(10'050, buffer, mode)) == 0);
        expect(must(file.read(~0UL - 5, buffer, mode)) == 0);
    }
}

CASE(a_missing_lent_page_fails_the_call_and_not_the_server) {
    fs::Handle file = create("holes", 8192);
    const fs::Bytes hole = task::reserve(8192);
    const fs::Bytes pages = must(task::allocate(8192));
    const auto lend = [](fs::Bytes bytes, l4::Word rights) {
        return l4::MapItem::map(l4::Fpage::make(fs::address_of(bytes), 13, rights));
    };
    for (const fs::FileId& id : {file.base(), must(file.route(protocol::right_write, 0)).target}) {
        const protocol::Transfer::Client server{fs::server_of(id)};
        refused(server.read_fpage(id.local_id, 0, 8192, lend(hole, l4::rights::read_write)),
                fs::Error::bad_address);
        refused(server.read_fpage(id.local_id, 0, 8192, lend(pages, l4::rights::read)),
                fs::Error::bad_address);
        refused(server.write_fpage(id.local_id, 0, 8192, lend(hole, l4::rights::read)),
                fs::Error::bad_address);
        refused(server.write_fpage(id.local_id, 0, 8193, lend(pages, l4::rights::read)),
                fs::Error::bad_address);
    }
    expect(must(file.read(0, pages, Mode::fpage)) == 8192);
    expect(std::ranges::equal(pages, pattern(8192)));
}
