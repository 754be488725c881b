// Map, grant, Unmap, sigma0, and the kernel's memory running out.

#include <l4/bootinfo.h>

#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

constexpr Word window = 0x60000000;

Fpage page_at(Word address, Word access = rights::all) {
    return Fpage::make(address, page_bits, access);
}

/// A space of its own, which takes mappings anywhere and runs what it is told to.
class Puppet : public Thread {
public:
    Puppet() : Thread(own_space, obey, nullptr) {}

    /// False if it stopped at a page fault, after which it obeys again.
    template <typename Action>
    bool run(Action action) const {
        settle();
        const ThreadRegisters idle = exchange_registers(id, {}).old;
        const Word before = faults.count;
        const auto invoke = +[](const Action* stored) { (*stored)(); };
        send_words(id, invoke, &action);
        settle();
        if (faults.count != before) {
            exchange_registers(id, {.control = exchange::abort_ipc | exchange::set_stack_pointer |
                                               exchange::set_instruction_pointer,
                                    .stack_pointer = (idle.stack_pointer & ~Word{15}) - 8,
                                    .instruction_pointer = Word(obey)});
        }
        return faults.count == before;
    }

    [[nodiscard]] bool reads(Word address, Word expected) const {
        return run([=] { CHECK(word_at(address) == expected); });
    }
    [[nodiscard]] bool writes(Word address) const {
        return run([=] { word_at(address) = word_at(address); });
    }
    void pass(const Puppet& to, MapItem item) const {
        to.settle();
        CHECK(run([&] { CHECK(!send_item(to.id, item).failed()); }));
    }

private:
    static void obey(void* /*unused*/) {
        for (;;) {
            utcb().accept(Acceptor::make(Fpage::whole_space()));
            if (wait().tag.untyped() == 2) {
                reinterpret_cast<void (*)(Word)>(utcb().mr[1])(utcb().mr[2]);
            }
        }
    }
};

/// A page whose first word is the instruction `ret`.
constexpr Word marker = 0xC3;
Fpage marked_page(Word access = rights::all) {
    word_at(Word(backing)) = marker;
    return page_at(Word(backing), access);
}

/// Each mapping lands in a new gibibyte, and so needs new tables. Returns how many fitted.
Word exhaust_memory(const Puppet& puppet) {
    CHECK(puppet.run([] {}));
    Word count = 0;
    while (!send_item(puppet.id, MapItem::map(marked_page(), (count + 4) << 30)).failed()) {
        ++count;
    }
    CHECK(utcb().ipc_error().code() == IpcCode::overflow);
    return count;
}

} // namespace

TEST(unmap_is_recursive) {
    const Puppet first;
    const Puppet second;
    const Puppet sibling;
    send_item(first.id, MapItem::map(marked_page(), window));
    send_item(sibling.id, MapItem::map(marked_page(), window));
    first.pass(second, MapItem::map(page_at(window), window));
    CHECK(second.writes(window));

    first.run([] { unmap(page_at(window)); });
    CHECK(!second.reads(window, marker) && first.writes(window) && sibling.writes(window));

    first.pass(second, MapItem::map(page_at(window), window));
    unmap(marked_page(rights::write));
    CHECK(second.reads(window, marker) && !second.writes(window) && !first.writes(window));
    CHECK(faults.address == window && faults.access == rights::write);
    unmap(marked_page());
    CHECK(!second.reads(window, marker) && !first.reads(window, marker));
}

TEST(grant_moves_a_page_with_its_descendants) {
    const Puppet giver;
    const Puppet taker;
    const Puppet child;
    send_item(giver.id, MapItem::map(marked_page(), window));
    giver.pass(child, MapItem::map(page_at(window), window));
    giver.pass(taker, MapItem::grant(page_at(window, rights::read), window));
    CHECK(!giver.reads(window, marker) && taker.reads(window, marker) && !taker.writes(window));
    CHECK(child.reads(window, marker));
    unmap(marked_page());
    CHECK(!taker.reads(window, marker) && !child.reads(window, marker));
}

TEST(rights_never_grow_and_cycles_do_no_harm) {
    const Puppet first;
    const Puppet second;
    send_item(first.id, MapItem::map(marked_page(rights::read), window));
    first.pass(second, MapItem::map(page_at(window), window));
    second.pass(first, MapItem::map(page_at(window), window));
    CHECK(first.reads(window, marker) && !first.writes(window) && !second.writes(window));
    CHECK(delete_thread(first.id) == Error::none);
    CHECK(!second.reads(window, marker));
}

TEST(flush_takes_the_callers_page_too) {
    const Puppet puppet;
    send_item(puppet.id, MapItem::map(marked_page(), window));
    puppet.run([] { flush(page_at(window)); });
    CHECK(!puppet.reads(window, marker));
}

TEST(unmap_reports_accesses_of_many_pages) {
    const Puppet puppet;
    const auto accesses = [] {
        for (Word i = 0; i < message_register_count; ++i) {
            utcb().mr[i] = page_at(Word(backing) + i * page_size, rights::none).raw;
        }
        unmap_message(message_register_count, false);
        return Fpage{utcb().mr[63]}.rights() << 4 | Fpage{utcb().mr[0]}.rights();
    };
    send_item(puppet.id, MapItem::map(marked_page(), window));
    send_item(puppet.id, MapItem::map(page_at(Word(backing) + 63 * page_size), window + page_size));
    accesses();
    CHECK(puppet.reads(window, marker) && puppet.writes(window + page_size));
    CHECK(accesses() == (rights::all << 4 | rights::read_execute));
    CHECK(accesses() == 0);
}

TEST(execute_right_is_enforced) {
    const Puppet puppet;
    const auto jump = [] { reinterpret_cast<void (*)()>(window)(); };
    send_item(puppet.id, MapItem::map(marked_page(rights::read_write), window));
    CHECK(!puppet.run(jump) && faults.access == rights::execute && faults.instruction == window);
    send_item(puppet.id, MapItem::map(marked_page(rights::read_execute), window));
    CHECK(puppet.run(jump));
    unmap(marked_page(rights::execute));
    CHECK(!puppet.run(jump) && puppet.reads(window, marker));
}

TEST(kernel_pages_cannot_be_reached_or_replaced) {
    const Puppet puppet;
    constexpr Word kernel_image = 0xFFFFFFFF80600000;
    CHECK(!puppet.reads(kernel_image, 0) && faults.address == kernel_image);
    CHECK(!puppet.writes(kip().entry(SystemCall::ipc)) && !puppet.writes(kip_area.base()));
    for (const Word address : {kip_area.base(), utcb_area.base(), kernel_image}) {
        send_item(puppet.id, MapItem::map(marked_page(), address));
    }
    send_item(puppet.id, MapItem::map(page_at(utcb_area.base()), window));
    CHECK(!puppet.reads(window, 0));
    puppet.run([] { flush(Fpage::whole_space(rights::all)); });
    CHECK(puppet.reads(kip_area.base(), Kip::expected_magic));
}

TEST(large_fpages_map_whole) {
    constexpr unsigned bits = 22;
    const Fpage memory = sigma0::request(sigma0::any_memory(bits));
    CHECK(memory.size_bits() == bits);
    const Word last = memory.size() - sizeof(Word);
    word_at(memory.base() + last) = 77;
    const Puppet puppet;
    send_item(puppet.id, MapItem::map(memory, window));
    CHECK(puppet.reads(window + last, 77));
    unmap(memory);
    CHECK(!puppet.reads(window + last, 77));
}

TEST(sigma0_keeps_to_owners) {
    const Fpage mine = sigma0::request(sigma0::any_memory(page_bits));
    CHECK(!mine.is_nil() && sigma0::request(mine) == mine);
    for (const MemoryDescriptor& memory : kip().memory()) {
        if (memory.type() == MemoryType::reserved) {
            CHECK(sigma0::request(page_at(memory.low())).is_nil());
        }
    }
    const Fpage device = page_at(0xB8000);
    CHECK(sigma0::request(device) == device);
    const Child other(same_space, [&] {
        CHECK(sigma0::request(mine).is_nil() && sigma0::request(device) == device);
    });
    other.join();
}

TEST(boot_info_describes_the_root_task) {
    CHECK(sigma0::request_range(kip().boot_info, page_size));
    const auto& info = *reinterpret_cast<const BootInfo*>(kip().boot_info);
    CHECK(info.valid() && info.find<BootMultiboot>() != nullptr);
    CHECK(info.find<BootExecutable>(1)->entry == kip().root_task.entry);
}

TEST(running_out_of_memory_is_an_error_and_leaks_nothing) {
    Word fitted[2] = {};
    for (Word& count : fitted) {
        const Puppet puppet;
        count = exhaust_memory(puppet);
        CHECK(thread_control(nobody, nobody, root(), ThreadId::nil()) == Error::no_memory);
        CHECK(schedule(nobody) == ThreadState::error);
    }
    CHECK(fitted[0] > 100 && fitted[0] == fitted[1]);
}

} // namespace test
