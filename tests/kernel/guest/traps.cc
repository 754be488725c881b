// Exceptions, interrupts, and what the processor must keep apart.

#include <l4/kernel_memory.h>
#include <l4/port_ranges.h>

#include "kernel/common/log.h"
#include "tests/kernel/guest/abuses.h"
#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

constexpr Word general_protection = 13;

struct Ports {
    Word first, count;
};

/// The vector of the exception that `body` raises in a space of its own.
template <typename Body>
Word exception_of(Body body, Ports open = {}) {
    const Child child(own_space, [&] {
        utcb().exception_handler = root();
        body();
    });
    CHECK(open.count == 0 || open_ports(child.id, open.first, open.count) == Error::none);
    return receive(child.id, patience) == exception::tag ? utcb().mr[exception::vector] : keep;
}

} // namespace

TEST(exceptions_reach_the_handler) {
    CHECK(exception_of([] { asm volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rcx"); }) == 0);
    CHECK(exception_of([] { asm volatile("pushf; orl $0x100, (%rsp); popf; nop"); }) == 1);
    CHECK(exception_of([] { asm volatile("int3"); }) == 3);
    CHECK(exception_of([] { asm volatile("ud2"); }) == 6);
    CHECK(exception_of([] { asm volatile("syscall"); }) == 6);
    CHECK(exception_of([] { asm volatile("hlt"); }) == general_protection);
    CHECK(exception_of([] { asm volatile("int $32"); }) == general_protection);
    CHECK(exception_of([] { word_at(Word{1} << 60) = 0; }) == general_protection);
}

TEST(abuses_of_the_processor_end_in_an_exception) {
    for (const Abuse& abuse : abuses) {
        const Word vector = exception_of(abuse.commit);
        if (vector != abuse.vector && vector != abuse.other_vector) {
            serial::write_line("abuse ", Word(&abuse - abuses), " gave exception ", vector);
        }
        CHECK(vector == abuse.vector || vector == abuse.other_vector);
    }
}

// QEMU 7.2 obeys the flag, and runs the code at `low`. A processor raises an exception at once.
TEST(virtual_8086_mode_gains_nothing) {
    constexpr Word low = 0x10000;
    for (const Word instruction : {0x0B0F, 0x050F}) { // ud2, syscall
        word_at(Word(backing)) = instruction;
        const Child child(own_space, [] {
            utcb().exception_handler = root();
            utcb().accept(Acceptor::make(Fpage::whole_space()));
            wait();
            // eip, cs, flags with IOPL 3 and interrupts off, esp, ss, es, ds, fs, the kernel's gs
            const std::uint32_t frame[] = {0, low >> 4, 0x23002, 0, 0, 0, 0, 0, 0x3B};
            asm volatile("mov %0, %%rsp; iretl" : : "r"(frame) : "memory");
        });
        send_item(child.id, MapItem::map(Fpage::make(Word(backing), page_bits, rights::all), low));
        CHECK(receive(child.id, patience) == exception::tag);
        CHECK((utcb().mr[exception::rflags] & 0x20200) == 0x200);
        Word local_id = 0;
        asm volatile("mov %%gs:0, %0" : "=r"(local_id));
        CHECK(local_id == utcb_area.base() + utcb_message_offset);
    }
}

TEST(a_wild_exception_answer_faults_in_the_thread) {
    const Child child(own_space, [] {
        utcb().exception_handler = root();
        asm volatile("ud2");
    });
    CHECK(receive(child.id) == exception::tag);
    utcb().mr[exception::rip] = utcb().mr[exception::rsp] = Word{1} << 47;
    utcb().mr[exception::rflags] = keep;
    reply(child.id);
    CHECK(child.settle() == ThreadState::waiting && faults.count == 1);
    constexpr Word virtual_8086_and_nested_task = 0x24000;
    CHECK((exchange_registers(child.id, {}).old.flags & virtual_8086_and_nested_task) == 0);
}

TEST(an_exception_answer_reloads_registers_but_no_privilege) {
    const Child child(own_space, [] {
        utcb().exception_handler = root();
        Word value = 1;
        asm volatile("ud2" : "+b"(value));
        CHECK(value == 2 && (__builtin_ia32_readeflags_u64() & 0x200) != 0);
    });
    CHECK(receive(child.id) == exception::tag && utcb().mr[exception::rbx] == 1);
    utcb().mr[exception::rip] += 2;
    utcb().mr[exception::rbx] = 2;
    utcb().mr[exception::rflags] = 0; // would turn interrupts off
    reply(child.id);
    child.join();
}

TEST(a_wild_instruction_pointer_faults_in_the_thread) {
    const Child child(own_space, [] { wait(); });
    child.settle();
    exchange_registers(child.id, {.control = exchange::abort_ipc | exchange::set_stack_pointer |
                                             exchange::set_instruction_pointer,
                                  .stack_pointer = Word{1} << 60,
                                  .instruction_pointer = Word{1} << 47});
    CHECK(child.settle() == ThreadState::waiting && faults.count == 1);
}

TEST(a_fault_with_nobody_to_tell_halts_the_thread) {
    const Child orphan(same_space, [] {
        utcb().pager = nobody;
        word_at(hole) = 0;
    });
    const Child unhandled(same_space, [] { asm volatile("ud2"); });
    CHECK(orphan.settle() == ThreadState::inactive && unhandled.settle() == ThreadState::inactive);
    exchange_registers(orphan.id, {.control = exchange::resume}); // is not reported again
    CHECK(orphan.settle() == ThreadState::inactive);
}

TEST(a_page_fault_keeps_the_message_registers) {
    const Child child(own_space, [] {
        volatile Utcb& block = utcb();
        for (Word i = 0; i < message_register_count; ++i) {
            block.mr[i] = ~i;
        }
        word_at(lazy + 8) = 0;
        for (Word i = 0; i < message_register_count; ++i) {
            CHECK(block.mr[i] == ~i);
        }
    });
    child.join();
    CHECK(faults.count == 1 && faults.address == lazy + 8 && faults.access == rights::write);
}

TEST(sse_registers_are_private) {
    const auto exchange_xmm7 = [](Word value) {
        Word old = 0;
        asm volatile("movq %%xmm7, %0; movq %1, %%xmm7" : "=&r"(old) : "r"(value));
        return old;
    };
    exchange_xmm7(1);
    for (const Place place : {same_space, own_space}) {
        const Child child(place, [&] {
            for (Word round = 0; round < 4; ++round) {
                CHECK(exchange_xmm7((round + 1) * 10) == round * 10);
                call(root(), Registers{});
            }
        });
        receive(child.id);
        for (Word round = 0; round < 4; ++round) {
            CHECK(exchange_xmm7(1) == 1);
            call(child.id, Registers{});
        }
    }
}

TEST(a_thread_cannot_spoil_anothers_gs) {
    const Child child(own_space, [] {
        const ThreadId parent = root();
        register Word tag asm("r9") = 0;
        register Word timeouts asm("r8") = 0;
        asm volatile("mov %%ss, %%ebx; mov %%ebx, %%gs; call *%%rax"
                     :
                     : "a"(kip().entry(SystemCall::ipc)), "S"(parent.raw), "d"(parent.raw),
                       "r"(tag), "r"(timeouts)
                     : "rbx");
    });
    receive(child.id);
    Word local_id = 0;
    asm volatile("mov %%gs:0, %0" : "=r"(local_id));
    CHECK(local_id == utcb_area.base() + utcb_message_offset);
}

// The only case to open ports, which changes the kernel for good.
TEST(opening_ports_closes_the_others_and_sigma0) {
    const auto use = [](std::uint16_t port) { return [port] { read_port(port); }; };
    const Fpage device = Fpage::make(0xB8000, page_bits, rights::all);
    CHECK(exception_of(use(0x80)) == keep);
    CHECK(exception_of([&] { CHECK(sigma0::request(device) == device); }) == keep);
    const Word pages_used = kernel_memory().value_or(KernelMemory{}).used;

    constexpr Ports ports{0x7FFE, 4}; // across the two pages of the bitmap
    CHECK(exception_of([] { read_port<std::uint32_t>(0x7FFE); }, ports) == keep);
    CHECK(exception_of([] { read_port<std::uint16_t>(0x8001); }, ports) == general_protection);
    CHECK(exception_of(use(0x7FFD), ports) == general_protection);
    CHECK(exception_of(use(0x7FFE)) == general_protection);
    CHECK(exception_of(use(0xFFFF), {0xFFFF, 1}) == keep);
    CHECK(exception_of([] { read_port<std::uint16_t>(0xFFFF); }, {0xFFFF, 1}) ==
          general_protection);
    CHECK(exception_of([] { asm volatile("cli"); }, {0, 0x10000}) == general_protection);
    CHECK(exception_of([] { CHECK(open_ports(myself(), 0x80, 1) == Error::no_privilege); }) ==
          keep);
    CHECK(open_ports(myself(), 0xFFFF, 2) == Error::bad_parameter);
    CHECK(open_ports(myself(), 2, keep) == Error::bad_parameter);
    CHECK(open_ports(nobody, 0x80, 1) == Error::bad_space);
    CHECK(kernel_memory().value_or(KernelMemory{}).used == pages_used);

    { // The fast path leads from a space that has just used a port to one that may not.
        const Child server(own_space, [] {
            utcb().exception_handler = root();
            wait();
            read_port(0x80);
        });
        const Child driver(own_space, [&] {
            sleep(moment);
            read_port(0x80);
            call(server.id, Registers{});
        });
        CHECK(open_ports(driver.id, 0x80, 1) == Error::none);
        CHECK(receive(server.id, patience) == exception::tag);
    }

    CHECK(exception_of([&] {
              CHECK(sigma0::request(device).is_nil());
              CHECK(utcb().ipc_error().code() == IpcCode::no_partner);
          }) == keep);
    CHECK(sigma0::request(device) == device);
}

} // namespace test
