#include "tests/disk/loan_steps.h"

#include <protocol/loan.h>
#include <task/memory.h>
#include <task/task.h>

#include <algorithm>

#include "libfs/client/transfers/ring_channel.h"

namespace {

using fs::Result;

constexpr std::size_t disk_bytes = 1 << 20;
constexpr std::size_t page = 4096;

Result<void> require(bool holds) {
    return holds ? Result<void>() : fs::fail(fs::Error::bad_message);
}

} // namespace

Result<void> raise_in_place(fs::Handle& disk, std::size_t pieces) {
    const std::size_t size = disk_bytes / pieces;
    std::vector<fs::Extent> backwards;
    for (std::size_t end = disk_bytes; end != 0; end -= size) {
        backwards.push_back({end - size, size});
    }
    const fs::FileId file =
        TRY(fs::delegate(disk.base(), task::self(), protocol::right_read | protocol::right_write, 0,
                         backwards))
            .target;
    const fs::Bytes memory = TRY(task::allocate(disk_bytes));
    TRY(require(TRY(fs::read_from(file, 0, memory, fs::Mode::automatic)) == disk_bytes));
    std::vector<std::byte> last(size);
    TRY(disk.read_all(disk_bytes - size, last, fs::Mode::string));
    TRY(require(std::ranges::equal(last, memory.first(size))));
    std::ranges::transform(memory, memory.begin(),
                           [](std::byte byte) { return std::byte(unsigned(byte) + 1); });
    return require(TRY(fs::write_to(file, 0, memory, fs::Mode::automatic)).length == disk_bytes);
}

Result<void> offer_bad_loans(fs::Handle& disk) {
    const protocol::Loans::Client server{fs::server_of(disk.base())};
    const l4::Word id = disk.base().local_id;
    const fs::Bytes memory = TRY(task::allocate(2 * page));
    const auto lend = [&](bool writable) {
        return fs::DeviceLoan::make(server.thread, memory.first(page), writable).value();
    };
    const l4::Word recalled = lend(true).number();
    TRY(require(server.read_loan(id, 0, page, recalled) == 0));
    TRY(require(server.read_loan(id, 0, page, lend(false).number()) == 0));
    TRY(require(server.read_loan(id, 0, 2 * page, lend(true).number()) == 0));
    TRY(require(server.read_loan(id, 1, page, lend(true).number()) == 0));
    TRY(require(server.write_loan(id, 0, 2 * page, lend(false).number()) == 0));
    TRY(require(server.write_loan(id, disk_bytes - 512, page, lend(false).number()) == 0));
    TRY(require(server.write_loan(id, ~0UL - 511, page, lend(false).number()) == 0));
    const fs::FileId reader = TRY(disk.delegate(task::self(), protocol::right_read));
    TRY(require(server.write_loan(reader.local_id, 0, page, lend(false).number()) ==
                fs::fail(fs::Error::access_denied)));
    TRY(require(std::ranges::count(memory, std::byte{0}) == 2 * page));
    return require(server.read_loan(id, 0, page, lend(true).number()) == page);
}

Result<void> write_from_released_pages(fs::Handle& disk) {
    constexpr l4::Word position = task::max_fpage_size;
    const fs::Bytes memory = TRY(task::allocate(task::max_fpage_size));
    const auto channel = TRY(fs::RingChannel::open(disk.base()));
    TRY(channel->lend(memory, position, l4::rights::read));
    channel->lend_to_device(disk.base(), memory, position, false);
    task::release(memory);
    channel->add() = {1, protocol::ring_write, disk.base().local_id, 0, position, page, {}};
    return require(channel->finish() == fs::fail(fs::Error::bad_address));
}
