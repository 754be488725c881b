// An app that takes all it can get. The worker does a round while it holds on.
#include <protocol/mapping.h>
#include <protocol/ring.h>
#include <protocol/transfer.h>
#include <task/console.h>
#include <task/memory.h>
#include <task/task.h>
#include <unistd.h>

#include <cerrno>

#include "libfs/common/pages.h"
#include "tests/clients/guest/roles.h"

namespace clients {
namespace {

constexpr std::size_t shares_of_an_app = 32768;

// Keeps what `take` gives until it is refused, which must be with `error`.
template <typename Take>
auto take_all(Error error, Take take, Where where = Where::current()) {
    std::vector<typename decltype(take())::value_type> taken;
    for (;;) {
        auto next = take();
        if (!next) {
            refused(next, error, where);
            return taken;
        }
        taken.push_back(*std::move(next));
    }
}

// As much memory as the root task will give, to the last page.
class AllMemory {
public:
    AllMemory() {
        blocks_.reserve(256);
        for (std::size_t size = 1 << 30; size >= l4::page_size; size /= 2) {
            while (const auto block = task::allocate(size)) {
                blocks_.push_back(*block);
            }
        }
    }
    AllMemory(const AllMemory&) = delete;
    AllMemory& operator=(const AllMemory&) = delete;
    ~AllMemory() {
        for (const fs::Bytes block : blocks_) {
            task::release(block);
        }
    }

private:
    std::vector<fs::Bytes> blocks_;
};

// How long others keep the processor once this thread gives it up.
Word microseconds_of_a_turn() {
    const Word start = l4::system_clock();
    l4::yield();
    return l4::system_clock() - start;
}

void expect_turns_beside(const std::function<void()>& flood) {
    volatile Word calls = 0;
    const Meanwhile flooder([&] {
        flood();
        calls = calls + 1;
    });
    while (calls < 5) {
        expect(microseconds_of_a_turn() < 2'000'000);
    }
    expect_work(Work::in_memory);
}

} // namespace

ROLE("greed", opens_without_end) {
    expect_work();
    const Handle file = create("ram/file", 1);
    const Word heap = statistics("guard").heap_bytes;
    const auto files = take_all(Error::too_many_open, [&]() -> fs::Result<FileId> {
        return TRY(file.open("", fs::read_rights)).handle.release();
    });
    expect(files.size() > shares_of_an_app - 100 && files.size() < shares_of_an_app);
    const Word each = (statistics("guard").heap_bytes - heap) / files.size();
    expect(each > 100 && each < 512); // so a share's price is fair, and the heap's figure is real
    refused(root().open("ram/new", fs::all_rights, protocol::open_create), Error::too_many_open);
    expect(must(root().status("ram/new")).kind == protocol::kind_absent);
    expect_work();
}

ROLE("greed", delegates_a_route_without_end) {
    Handle file = create("ram/file", 1);
    FileId last = must(file.route(protocol::right_read, 0)).target;
    const auto chain = take_all(Error::too_many_open, [&] {
        const fs::Account innocent = task::slot_of(must(task::find("worker")).raw);
        const auto child = fs::delegate(last, task::self(), protocol::right_read, innocent);
        last = child.value_or(last);
        return child;
    });
    expect(chain.size() > shares_of_an_app - 100);
    expect_work(); // which checks that its routes still lead to the ramdisk
}

ROLE("greed", maps_without_end) {
    Handle file = create("ram/file", 3 * l4::page_size);
    const FileId route = must(file.route(protocol::right_read, 0)).target;
    const Word start = -must(fs::layout_of(route)).extents.front().offset % l4::page_size;
    const Word place = fs::address_of(task::reserve_shared(l4::page_size));
    const protocol::Mapping::Client disk{fs::server_of(route)};
    const Word before = statistics("disk").heap_bytes;
    for (int count = 0; count < 33'000; ++count) {
        must(disk.map(route.local_id, start, place, l4::page_bits, 0,
                      l4::Fpage::make(place, l4::page_bits)));
    }
    expect(statistics("disk").heap_bytes < before + (512 << 10));
    expect_work();
}

ROLE("hoard", hoard_rings) {
    Handle file = must(root().open("ram/file", fs::read_rights)).handle;
    const FileId route = must(file.route(protocol::right_read, 0)).target;
    const protocol::Ring::Client disk{fs::server_of(route)};
    const auto place = l4::Fpage::make(fs::address_of(task::reserve_shared(256 << 10)), 18);
    Word rings = 0;
    auto opened = disk.open_ring(route.local_id, place);
    for (; opened; opened = disk.open_ring(route.local_id, place)) {
        ++rings;
    }
    refused(opened, rings == protocol::max_rings ? Error::too_many_open : Error::no_memory);
    l4::call(must(task::find("shell")), l4::Registers{{l4::Tag::make(rings).raw}});
}

ROLE("greed", opens_rings_in_many_children) {
    must(create("ram/file", 1).close());
    std::vector<task::Child> children;
    Word total = 0;
    for (Word rings = protocol::max_rings; rings == protocol::max_rings; total += rings) {
        children.push_back(must(spawn({"hoard"})));
        rings = l4::receive({children.back().id().raw}).label();
    }
    expect(total > 50 && total < 64);
    expect_work();
}

ROLE("greed", takes_all_task_slots) {
    auto children = take_all(Error::busy, [] { return task::Child::create("idle"); });
    expect(children.size() > 100);
    expect_work();
    children.clear();
    while (!task::Child::create("idle")) { // until the servers have heard of those deaths
        usleep(1000);
    }
}

ROLE("greed", takes_all_memory) {
    const AllMemory memory;
    expect(must(task::memory_usage()).room < l4::page_size);
    refused(spawn({"nothing"}), Error::no_memory);
    expect_work();
}

ROLE("greed", makes_pipes_without_end) {
    const Word room = must(task::memory_usage()).room;
    const auto pipes = take_all(Error::no_memory, [] { return keeper().make_pipe(); });
    const auto positions = take_all(Error::no_memory, [] { return keeper().make_position(0, 0); });
    expect(pipes.size() > 100 && pipes.size() <= room / protocol::pipe_capacity);
    expect(positions.size() < 16 && must(task::memory_usage()).room < l4::page_size);
    std::array<int, 2> ends{};
    expect(pipe(ends.data()) == -1 && errno == ENFILE);
    expect_work();
    for (const auto& [read_end, write_end] : pipes) {
        must(keeper().drop(read_end));
        must(keeper().drop(write_end));
    }
    for (const Word position : positions) {
        must(keeper().drop(position));
    }
    expect(must(task::memory_usage()).room > room / 100 * 95);
}

ROLE("greed", leaves_the_servers_enough_to_restart) {
    const AllMemory memory;
    must(must(root().open("cached", fs::read_rights)).handle.flush());
    must(task::kill({must(task::find("cache")).raw}));
    expect_work();
}

// Waits for a word from its parent, so that all can start before any spins.
ROLE("spin", spin_in_every_thread) {
    const auto spin = [](void* /*argument*/) {
        l4::receive(task::main_thread());
        for (;;) {
            asm volatile("");
        }
    };
    auto threads =
        take_all(Error::no_memory, [&] { return task::Thread::start(spin, nullptr, 1); });
    l4::call(must(task::find("shell")), l4::Registers{{l4::Tag::make(threads.size()).raw}});
    for (const task::Thread& thread : threads) {
        l4::send(thread.id());
    }
    l4::sleep(l4::Time::never());
}

ROLE("greed", spins_in_all_the_threads_it_may_have) {
    std::vector<task::Child> children;
    Word total = 2;
    for (Word threads = task::max_threads; threads == task::max_threads; total += threads) {
        children.push_back(must(spawn({"spin"})));
        threads = 2 + l4::receive({children.back().id().raw}).label();
    }
    expect(total == 512);
    refused(spawn({"nothing"}), Error::no_memory);
    expect_work();
    for (const task::Child& child : children) {
        l4::ipc({child.id().raw}, l4::ThreadId::nil(), l4::Timeouts::never(), l4::Registers{});
    }
    for (int turn = 0; turn < 3; ++turn) {
        expect(microseconds_of_a_turn() < 2'000'000); // whole slices would come to 5 s
    }
}

ROLE("greed", floods_the_console) {
    std::string line(2001, '.');
    line.back() = '\n';
    expect_turns_beside([&] { must(task::console::write(task::console::Stream::log, line)); });
}

ROLE("greed", floods_the_root_task) {
    expect_turns_beside([] { task::release(must(task::allocate(4 << 20))); });
}

ROLE("greed", floods_the_servers_with_death_notices) {
    expect_turns_beside([] { static_cast<void>(task::Child::create("short")); });
}

} // namespace clients
