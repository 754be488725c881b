// An app that is on the test driver, and tries to make it and its device stray. The app is a driver
// too, of no device, only to learn where a page of its own lies. test_devices.py builds the
// machine. With the argument "open" that has no IOMMU, and the same steps do their harm.
#include <l4/syscalls.h>
#include <task/hardware.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>

#include <bit>
#include <cstdio>
#include <cstdlib>

#include "tests/devices/driver/orders.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;
using test_driver::Verb;

namespace {

namespace hardware = task::hardware;
using Word = std::uint64_t;

constexpr Word mib = 1 << 20;
constexpr Word disk_function = 5 << 3;
constexpr Word spare_function = 0x1E << 3; // a second `edu`, which the driver doesn't claim
constexpr Word secret = 0x5EC2E7'5EC2E7;

Word life = 0;

bool is(std::string_view kind) {
    return arguments().front() == kind;
}

bool has_iommu() {
    return !is("open");
}

fs::Result<Word> order(Verb verb, Word first = 0, Word second = 0, Word third = 0) {
    const test_driver::Order order{verb, life, {first, second, third}};
    TRY(root().write_all(0, std::as_bytes(std::span{&order, 1})));
    Word answer = 0;
    TRY(root().read_all(0, std::as_writable_bytes(std::span{&answer, 1})));
    return answer;
}

void ends_the_driver(Verb verb, Word word, Where where = Where::current()) {
    refused(order(verb, word), Error::input_output, where);
    expect(must(order(Verb::life)) == ++life, where);
}

volatile Word& word_at(std::span<std::byte> memory) {
    return *reinterpret_cast<Word*>(memory.data());
}

l4::ThreadId driver() {
    return must(task::locate(0)).thread;
}

Word open(hardware::Loan loan) {
    return must(order(Verb::open_loan, task::id_of(l4::myself().raw).raw, Word(loan)));
}

Word seen_by_device(Word address) {
    must(order(Verb::fetch, address));
    must(order(Verb::store, must(order(Verb::buffer))));
    return must(order(Verb::kept));
}

} // namespace

CASE(only_a_driver_gets_hardware) {
    if (is("app")) {
        const bool is_refused = !hardware::map(0xB8000, 1) && !hardware::allocate_dma(1) &&
                                !hardware::read_pci(0, 0, 2) && !hardware::attach_interrupt(1);
        std::puts(is_refused ? "refused" : "allowed");
        std::exit(0);
    }
}

// A second app is a driver that never says that it has started. It is to crash here.
CASE(a_claim_ends_the_mapping_of_a_driver_that_is_starting) {
    if (is("idler")) {
        const auto bar = [] {
            return hardware::read_pci(test_driver::contested_function, 0x10, 4);
        };
        const volatile Word& registers = word_at(must(hardware::map(must(bar()), task::page_size)));
        [[maybe_unused]] Word seen = registers;
        must(task::kill(task::id_of(must(task::find("claimer")).raw)));
        while (bar()) {
            task::sleep(10'000'000);
        }
        task::report("has lost the function");
        seen = registers;
        std::_Exit(0);
    }
}

// A second app lends a page and ends, before the first has asked anything else of the driver.
CASE(a_loan_ends_with_its_lender) {
    if (is("lender")) {
        const std::span<std::byte> page = must(task::allocate(task::page_size));
        word_at(page) = secret;
        open(must(hardware::lend(driver(), page, false)));
        std::_Exit(0);
    }
    if (is("iommu")) {
        while (task::find("lender")) {
            task::sleep(10'000'000);
        }
        const Word address = must(order(Verb::opened));
        expect(address != 0 && seen_by_device(address) == 0);
    }
}

CASE(a_driver_reads_only_the_identity_of_other_functions) {
    expect(must(order(Verb::read_pci, disk_function, 8)) >> 8 == 0x01'08'02);
    for (const Word function : {Word{0}, disk_function, spare_function}) {
        refused(order(Verb::read_pci, function, 0x10), Error::access_denied);
        refused(order(Verb::write_pci, function, 4, 6), Error::access_denied);
        refused(order(Verb::claim, function, 1), Error::access_denied);
        refused(order(Verb::route, function), Error::access_denied);
    }
    refused(hardware::claim_pci(disk_function, 1), Error::access_denied);
}

CASE(a_driver_cannot_move_its_function_or_aim_its_messages) {
    const Word own = must(order(Verb::function));
    const Word bar = must(order(Verb::read_pci, own, 0x10));
    const Word msi = must(order(Verb::read_pci, own, 0x34)) & 0xFF;
    for (const Word offset : {Word{0x10}, Word{0x30}, msi, msi + 4, msi + 12}) {
        refused(order(Verb::write_pci, own, offset, 0xFEE00000), Error::access_denied);
    }
    expect(must(order(Verb::read_pci, own, 0x10)) == bar);
    must(order(Verb::route, own));
    const bool is_remapped = (must(order(Verb::read_pci, own, msi + 4)) & 1U << 4) != 0;
    expect(is_remapped == has_iommu());
}

CASE(a_driver_maps_only_its_own_registers) {
    const Word bar = must(order(Verb::read_pci, must(order(Verb::function)), 0x10));
    must(order(Verb::map, bar, mib));
    refused(order(Verb::map, bar, mib + 1), Error::access_denied);
    refused(order(Verb::map, bar - 1, 2), Error::access_denied);
    // RAM, the screen, the extended configuration space, the APICs and the IOMMU
    for (const Word address : {mib, 40 * mib, 0xB8000UL, 0xB0000000UL, 0xFEC00000UL, 0xFEE00000UL,
                               0xFED90000UL, ~Word{0xFFF}}) {
        refused(order(Verb::map, address, 8192), Error::access_denied);
    }
    refused(order(Verb::allocate, mib + 1), Error::invalid_argument);
    for (const Word line : {0, 1, 4, 9}) {
        refused(order(Verb::attach, line), Error::access_denied);
    }
}

CASE(a_device_that_is_aimed_at_another_task_ends_its_driver) {
    const hardware::DmaMemory victim = must(hardware::allocate_dma(task::page_size));
    word_at(victim.bytes) = secret;
    if (!has_iommu()) {
        must(order(Verb::store, victim.physical));
        expect(word_at(victim.bytes) == 0);
        return;
    }
    ends_the_driver(Verb::store, victim.physical);
    expect(word_at(victim.bytes) == secret);
    ends_the_driver(Verb::fetch, victim.physical);
    must(order(Verb::store, must(order(Verb::buffer))));
    expect(must(order(Verb::kept)) != secret);
}

CASE(a_loan_lasts_until_it_is_recalled_or_released) {
    const std::span<std::byte> memory = must(task::allocate(3 * mib));
    const std::span<std::byte> last = memory.last(task::page_size);
    if (!has_iommu()) {
        refused(hardware::lend(driver(), memory, true), Error::not_supported);
        return;
    }
    const hardware::Loan loan = must(hardware::lend(driver(), memory, true));
    refused(order(Verb::open_loan, driver().raw, Word(loan)), Error::not_found);
    const Word address = open(loan);
    word_at(memory) = secret;
    must(order(Verb::fetch, address));
    must(order(Verb::store, address + memory.size() - last.size()));
    expect(word_at(last) == secret);

    hardware::recall(loan);
    word_at(memory) = 1;
    must(order(Verb::store, address));
    expect(word_at(memory) == 1);
    must(order(Verb::close_loan, Word(loan)));

    const Word second = open(must(hardware::lend(driver(), last, true)));
    task::release(memory);
    word_at(must(task::allocate(3 * mib)).last(task::page_size)) = secret;
    expect(seen_by_device(second) == 0 && must(order(Verb::life)) == life);
}

CASE(a_task_lends_only_what_it_owns_and_only_so_much) {
    if (!has_iommu()) {
        return;
    }
    const std::span<std::byte> page = must(task::allocate(task::page_size));
    const auto* code = std::bit_cast<const std::byte*>(std::bit_cast<Word>(&driver) & ~Word{0xFFF});
    for (const std::span<const std::byte> pages : std::initializer_list<std::span<const std::byte>>{
             {code, task::page_size},
             page.first(8),
             task::reserve(task::page_size),
             must(hardware::allocate_dma(task::page_size)).bytes}) {
        refused(hardware::lend(driver(), pages, true), Error::invalid_argument);
    }
    unsigned count = 0;
    while (count < 1000 && hardware::lend(driver(), page, false)) {
        ++count;
    }
    expect(count == 63); // the driver has yet to close one
    task::release(page);

    const std::span<std::byte> read_only = must(task::allocate(task::page_size));
    word_at(read_only) = secret;
    ends_the_driver(Verb::store, open(must(hardware::lend(driver(), read_only, false))));
    expect(word_at(read_only) == secret);
}

// Another driver shares the function, so its DMA stays on. Nobody is to be blamed for the fault.
CASE(the_command_of_a_dead_driver_misses_a_recalled_loan) {
    if (!is("iommu")) {
        return;
    }
    task::sleep(300'000'000); // in which the other driver is restarted too
    const std::span<std::byte> page = must(task::allocate(task::page_size));
    const hardware::Loan loan = must(hardware::lend(driver(), page, true));
    const task::Id first = task::id_of(driver().raw);
    const Word address = open(loan);
    must(order(Verb::fetch, address));
    must(order(Verb::send_off, address));
    must(task::kill(first));
    hardware::recall(loan);
    word_at(page) = secret;
    expect(must(order(Verb::life)) == ++life);
    task::sleep(1'100'000'000); // in which the root task looks for faults
    expect(word_at(page) == secret && must(order(Verb::life)) == life);
}

CASE(ports_and_the_registers_of_an_unclaimed_function_are_closed) {
    if (!has_iommu()) {
        ends_the_driver(Verb::read_port, 0xCFC);
        ends_the_driver(Verb::peek, 0);
    }
}
