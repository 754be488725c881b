// Exceptions, interrupts, and what the processor must keep apart.

#include "kernel/common/log.h"
#include "tests/kernel/guest/abuses.h"
#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

constexpr Word general_protection = 13;

/// The vector of the exception that `body` raises in a space of its own.
template <typename Body>
Word exception_of(Body body, Word space_flags = 0) {
    const Child child(own_space, [&] {
        utcb().exception_handler = root();
        body();
    });
    CHECK(space_control(child.id, space_flags, kip_area, utcb_area) == Error::none);
    return receive(child.id, patience) == exception::tag ? utcb().mr[exception::vector] : keep;
}

std::uint8_t clock_register(std::uint8_t index) {
    write_port(0x70, index);
    return read_port(0x71);
}

void set_clock_register(std::uint8_t index, std::uint8_t value) {
    write_port(0x70, index);
    write_port(0x71, value);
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

TEST(an_interrupt_waits_for_its_acknowledgement) {
    constexpr Word line = 8; // the real-time clock
    constexpr std::uint8_t control = 0x0B;
    constexpr std::uint8_t cause = 0x0C;
    constexpr std::uint8_t periodic = 0x40;
    const ThreadId source = ThreadId::interrupt(line);
    CHECK(attach_interrupt(0, myself()) == Error::bad_thread); // the kernel's timer
    CHECK(attach_interrupt(line, myself()) == Error::none);
    set_clock_register(control, clock_register(control) | periodic);
    for (unsigned round = 0; round < 3; ++round) {
        CHECK(receive(source, patience) == interrupt::tag);
        clock_register(cause);
        CHECK(receive(source, Time::period(10'000)).failed());
        CHECK(!send_words(source).failed());
    }
    set_clock_register(control, clock_register(control) & ~periodic);
    CHECK(detach_interrupt(line) == Error::none);
    CHECK(failed_with(receive(source), IpcCode::no_partner, true));
}

// The only case to use `space_control_ports`, whose first use changes the kernel for good.
TEST(port_control_closes_ports_and_sigma0) {
    const auto use_port = [] { read_port(0x80); };
    const Fpage device = Fpage::make(0xB8000, page_bits, rights::all);
    CHECK(exception_of(use_port) == keep);
    CHECK(exception_of([&] { CHECK(sigma0::request(device) == device); }) == keep);

    CHECK(exception_of(use_port, space_control_ports) == keep);
    CHECK(exception_of(use_port) == general_protection);
    CHECK(exception_of([] { asm volatile("cli"); }) == general_protection);
    CHECK(exception_of([&] {
              CHECK(sigma0::request(device).is_nil());
              CHECK(utcb().ipc_error().code() == IpcCode::no_partner);
          }) == keep);
    CHECK(sigma0::request(device) == device);
}

} // namespace test
