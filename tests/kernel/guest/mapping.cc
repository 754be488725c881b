// Map, grant, Unmap and sigma0.

#include <l4/bootinfo.h>

#include "tests/kernel/guest/puppet.h"

namespace test {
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
    constexpr Word kernel_image = 0xFFFFFFFF80601000; // behind the stubs, in the same page table
    CHECK(!puppet.reads(kernel_image + 0x100000, 0) && faults.address == kernel_image + 0x100000);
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

} // namespace test
