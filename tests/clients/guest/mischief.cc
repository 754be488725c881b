// An app that breaks the rules of the protocols. The worker does a round during or after each try.
#include <protocol/capability.h>
#include <protocol/ring.h>
#include <protocol/transfer.h>
#include <task/family.h>
#include <task/memory.h>
#include <task/task.h>

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "libfs/common/pages.h"
#include "tests/clients/guest/roles.h"

namespace clients {
namespace {

using Transfer = protocol::Transfer;

constexpr std::size_t victim_size = 64 << 10;

// Calls `use` with a file's base capability and its write route, in each place.
void for_each_capability(const std::function<void(const FileId&)>& use) {
    for (const std::string_view place : places) {
        Handle file = create(std::string(place) + "/file", victim_size);
        use(file.base());
        use(must(file.route(protocol::right_write, 0)).target);
    }
}

l4::Fpage pages_of(fs::Bytes bytes, Word rights) {
    return l4::Fpage::make(fs::address_of(bytes), std::countr_zero(bytes.size()), rights);
}

} // namespace

ROLE("pry", pry_into_a_pipe) {
    std::array<std::byte, 1> byte{};
    const task::Child heir = must(task::Child::create("heir"));
    for (const Word end : {number_argument(1), number_argument(1) + 1}) {
        refused(keeper().read_pipe(end, 1, byte), Error::bad_capability);
        refused(keeper().write_pipe(end, byte), Error::bad_capability);
        refused(keeper().look(end, true), Error::bad_capability);
        refused(keeper().set_flags(end, 1), Error::bad_capability);
        refused(keeper().give(end, heir.id().raw), Error::bad_capability);
        refused(keeper().drop(end), Error::bad_capability);
    }
    refused(task::family::send_signal(getppid(), SIGKILL), Error::not_permitted);
    std::_Exit(0);
}

ROLE("mischief", reaches_for_pipes_and_programs_that_are_not_its_own) {
    std::array<std::byte, 1> byte{};
    const auto [read_end, write_end] = must(keeper().make_pipe());
    must(keeper().write_pipe(write_end, byte));
    const task::Ending ending = must(must(spawn({"pry", std::to_string(read_end)})).wait());
    expect(!ending.crashed && ending.status == 0);
    refused(keeper().read_pipe(write_end, 1, byte), Error::bad_capability);
    refused(keeper().write_pipe(read_end, byte), Error::bad_capability);
    expect(must(keeper().look(read_end, false)).unread == 1);

    const task::Id worker{must(task::find("worker")).raw};
    refused(keeper().give(read_end, worker.raw), Error::no_such_task);
    refused(task::Child::create("double", "worker"), Error::not_permitted);
    for (const task::Id other : {worker, task::Id{must(task::find("fat")).raw}}) {
        const int process = task::family::process_of(other);
        refused(task::family::send_signal(process, SIGKILL), Error::not_permitted);
        refused(task::family::send_signal(-process, SIGKILL), Error::not_permitted);
    }
    refused(task::family::send_signal(-1, SIGKILL), Error::no_such_task);
    expect_work();
}

ROLE("mischief", never_takes_a_reply) {
    expect_work();
    for_each_capability([](const FileId& file) {
        const l4::Registers read{
            {l4::Tag::make(Transfer::Labels::read_string, 3).raw, file.local_id, 0, 100}};
        expect(!l4::ipc(fs::server_of(file), l4::ThreadId::nil(), l4::Timeouts::never(), read)
                    .tag()
                    .failed());
    });
    expect_work();
}

ROLE("mischief", leaves_its_strings_unmapped) {
    const fs::Bytes hole = task::reserve(l4::page_size);
    const auto missing = l4::StringItem::make(hole.data(), hole.size());
    for_each_capability([&](const FileId& file) {
        l4::Utcb& utcb = l4::utcb();
        utcb.accept(l4::Acceptor::strings_only());
        utcb.set_buffer(0, missing);
        const auto read = l4::Tag::make(Transfer::Labels::read_string, 3);
        expect(l4::call(fs::server_of(file), {{read.raw, file.local_id, 0, 100}}).tag().failed());
        const auto write = l4::Tag::make(Transfer::Labels::write_string, 2, 2);
        const l4::Registers words{{write.raw, file.local_id, 0, missing.header, missing.address}};
        expect(l4::call(fs::server_of(file), words).tag().failed());
        utcb.accept(l4::Acceptor::untyped_only());
    });
    expect_work();
}

// The other thread runs whenever a server waits for the disk, or its time slice ends.
ROLE("mischief", unmaps_its_buffer_in_mid_call) {
    const fs::Bytes buffer = must(task::allocate(victim_size));
    const auto pages = l4::MapItem::map(pages_of(buffer, l4::rights::read_write));
    unsigned faults = 0;
    {
        const Meanwhile unmapper([&] {
            l4::unmap(pages_of(buffer, l4::rights::all));
            l4::yield();
        });
        for_each_capability([&](const FileId& file) {
            const Transfer::Client server{fs::server_of(file)};
            for (const fs::Offset offset : {std::size_t{1}, victim_size - 1, 2 * victim_size}) {
                const auto written = server.write_fpage(file.local_id, offset, victim_size, pages);
                faults += written == fs::fail(Error::bad_address) ? 1 : 0;
                const auto read = server.read_fpage(file.local_id, offset, victim_size, pages);
                faults += read == fs::fail(Error::bad_address) ? 1 : 0;
            }
        });
    }
    expect(faults != 0);
    expect_work();
}

ROLE("mischief", rewrites_its_ring) {
    const fs::Bytes own = must(task::allocate(victim_size));
    const fs::Bytes theirs = task::reserve_shared(protocol::ring_part_bytes);
    Random random(1);
    Word capability = 0;
    const auto scribble = [&] {
        const auto number = [&] { return random.next() >> (random.one_in(8) ? 0 : 48); };
        for (auto& request : std::span(reinterpret_cast<protocol::RingRequest*>(own.data()),
                                       protocol::ring_depth)) {
            request = {.operation = random.below(5),
                       .capability = capability,
                       .offset = number() % (random.one_in(2) ? victim_size : ~Word{0} << 63),
                       .position = number() / 2,
                       .length = number() / 16};
        }
    };
    {
        const Meanwhile scribbler([&] {
            scribble();
            l4::yield();
        });
        for_each_capability([&](const FileId& file) {
            const protocol::Ring::Client server{fs::server_of(file)};
            capability = file.local_id;
            const Word ring = must(server.open_ring(capability, pages_of(theirs, 0))).ring;
            must(server.lend(ring, 0, l4::MapItem::map(pages_of(own, l4::rights::read_write))));
            scribble();
            must(server.begin(ring, protocol::ring_depth / 2));
            must(server.finish(ring, protocol::ring_depth));
            l4::unmap(pages_of(own, l4::rights::all));
            refused(server.finish(ring, protocol::ring_depth + 1), Error::bad_address);
            refused(server.close_ring(ring), Error::not_found);
        });
    }
    expect_work();
}

ROLE("mischief", guesses_capabilities) {
    Handle file = create("ram/file", 1);
    const FileId route = must(file.route(protocol::right_read, 0)).target;
    const FileId others = borrow_root("worker");
    must(Handle(others).close());
    for (const task::ServerInfo& server : must(task::servers())) {
        for (Word guess = 0; guess < 64; ++guess) {
            const FileId id{server.thread.raw, (1 + guess / 16) << 32 | guess % 16};
            if (id != file.base() && id != route && id != root().base()) {
                refused(fs::layout_of(id), Error::bad_capability);
            }
        }
    }
    refused(fs::claim(file.base(), {1, {0, 1}, true}), Error::access_denied);
}

ROLE("mischief", passes_the_limits_of_a_message) {
    const Handle file = create("ram/file", 1);
    const std::string long_path(protocol::max_path, 'x');
    refused(root().open(long_path, fs::read_rights), Error::name_too_long);
    refused(root().open("ram/" + long_path.substr(0, 256), fs::all_rights, protocol::open_create),
            Error::name_too_long);

    const fs::Bytes bytes = must(task::allocate(2 * protocol::max_string_bytes));
    const auto string = l4::StringItem::make(bytes.data(), protocol::max_string_bytes + 1);
    const auto write = l4::Tag::make(Transfer::Labels::write_string, 2, 2);
    const l4::Registers words{{write.raw, file.base().local_id, 0, string.header, string.address}};
    expect(l4::call(fs::server_of(file.base()), words).tag().failed());
    expect(l4::utcb().ipc_error().code() == l4::IpcCode::overflow);

    const std::vector<fs::Extent> extents(protocol::max_extents + 1, {0, 1});
    const auto delegate = [&](std::size_t count) {
        return fs::delegate(file.base(), task::self(), protocol::right_read, 0,
                            std::span(extents).first(count));
    };
    expect(must(delegate(protocol::max_extents)).end == protocol::max_extents);
    refused(delegate(extents.size()), Error::invalid_argument);
}

ROLE("mischief", passes_the_limits_of_a_task) {
    int last = 0;
    for (int next = 0; next >= 0; next = dup(STDIN_FILENO)) {
        last = next;
    }
    expect(errno == EMFILE && last == 1023);
    refused(spawn({std::string(128 << 10, 'x')}), Error::invalid_argument);
}

ROLE("mischief", nests_directories_without_end) {
    std::string path = "ram";
    fs::Result<void> made;
    unsigned depth = 0;
    for (; made; ++depth) {
        path += "/fifteen-letters";
        made = root().make_directory(path);
    }
    refused(made, Error::name_too_long);
    expect(depth > 250);
    expect_work(Work::in_memory);
}

} // namespace clients
