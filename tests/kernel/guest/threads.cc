// ThreadControl, SpaceControl, ExchangeRegisters and the scheduler.

#include <l4/processor_time.h>
#include <l4/thread_pointer.h>

#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

constexpr ThreadId nil = ThreadId::nil();

auto counting(volatile Word& counter) {
    return [&counter] {
        for (;;) {
            counter = counter + 1;
        }
    };
}

void await_change(const volatile Word& counter) {
    const Word before = counter;
    const Word limit = patience.deadline(system_clock());
    while (counter == before && system_clock() < limit) {
        sleep(moment);
    }
    CHECK(counter != before);
}

} // namespace

TEST(naming_a_thread_for_traces_checks_the_length) {
    CHECK(kip().has_feature(feature::trace));
    CHECK(name_in_traces(myself(), "cases", 5) == Error::none);
    const Word entry = kip().architecture_calls[trace_name_call];
    CHECK(detail::invoke(entry, {.rsi = max_trace_name_bytes + 1}).rax == 0);
}

TEST(interface_page_names_the_features) {
    CHECK(kip().magic == Kip::expected_magic && kip().api_version == 0x84050000);
    CHECK(kip().has_feature(feature::port_ranges));
    CHECK(kip().has_feature(feature::pager_exchange_registers));
    CHECK(myself() == root() && my_pager() == kip().sigma0_id());
}

TEST(each_thread_keeps_its_thread_pointer_across_calls) {
    static const Word marks[] = {11, 22};
    const auto mark = [] {
        Word found = 0;
        asm volatile("mov %%fs:0, %0" : "=r"(found));
        return found;
    };
    const Child server(own_space, [&] {
        CHECK(set_thread_pointer(Word(&marks[0])));
        for (ThreadId caller = nil;;) {
            caller = reply_and_wait(caller, {{Tag::make(0, 1).raw, mark()}}).from;
        }
    });
    const Child client(own_space, [&] {
        CHECK(!set_thread_pointer(Word{1} << 47) && set_thread_pointer(Word(&marks[1])));
        for (int round = 0; round < 4; ++round) {
            CHECK(call(server.id, Registers{}).mr[1] == marks[0] && mark() == marks[1]);
        }
    });
    client.join();
}

TEST(a_server_works_on_its_callers_time) {
    constexpr Word work = 20'000;
    const Child server(same_space, [] {
        for (ThreadId caller = nil;;) {
            caller = reply_and_wait(caller, Registers{}).from;
            for (const Word end = system_clock() + work / 20; system_clock() < end;) {
            }
        }
    });
    const Child client(own_space, [&] {
        CHECK(!processor_time(root()) && !processor_time(server.id));
        for (int round = 0; round < 40; ++round) {
            call(server.id, Registers{});
        }
        sleep(Time::never());
    });
    const Word began = system_clock();
    const auto used = [&] { return processor_time(client.id).value_or(ProcessorTime{}); };
    while (used().thread < work && system_clock() < patience.deadline(began)) {
        sleep(moment);
    }
    CHECK(used().thread >= work && used().space <= system_clock() - began);
}

TEST(bad_thread_and_space_requests_are_refused) {
    CHECK(delete_thread(myself()) == Error::bad_thread);
    CHECK(delete_thread(kip().sigma0_id()) == Error::bad_thread);
    CHECK(delete_thread(nobody) == Error::bad_thread);
    CHECK(thread_control(ThreadId::global(1 << 18, 1), root(), root(), nil) == Error::bad_thread);
    CHECK(thread_control(nobody, ThreadId::global(5001, 1), root(), nil) == Error::bad_space);
    CHECK(thread_control(nobody, root(), nil, nil) == Error::bad_scheduler);
    CHECK(thread_control(nobody, root(), root(), root(), hole) == Error::bad_utcb_area);
    CHECK(space_control(nobody, 0, kip_area, utcb_area) == Error::bad_space);

    CHECK(thread_control(nobody, nobody, root(), nil) == Error::none);
    CHECK(schedule(nobody) == ThreadState::inactive);
    CHECK(exchange_registers(nobody, {}).thread.is_nil());
    CHECK(thread_control(nobody, nobody, nil, root(), utcb_area.base()) == Error::bad_space);
    CHECK(space_control(nobody, 0, kip_area, Fpage::whole_space()) == Error::bad_utcb_area);
    CHECK(space_control(nobody, 0, utcb_area, utcb_area) == Error::bad_kip_area);
    CHECK(delete_thread(nobody) == Error::none);
}

TEST(two_threads_cannot_share_a_utcb) {
    const Word mine = my_local_id().raw - utcb_message_offset;
    CHECK(thread_control(nobody, root(), root(), root(), mine) == Error::bad_utcb_area);
    CHECK(myself() == root());
}

TEST(ordinary_spaces_have_no_privilege) {
    const Child child(own_space, [] {
        CHECK(thread_control(nobody, myself(), myself(), nil) == Error::no_privilege);
        CHECK(space_control(myself(), 0, {}, {}) == Error::no_privilege);
        CHECK(attach_interrupt(3, myself()) == Error::no_privilege);
        CHECK(name_in_traces(root(), "mine", 4) == Error::no_privilege);
        CHECK(schedule(myself(), 255) == ThreadState::error);
        CHECK(exchange_registers(root(), {.control = exchange::halt}).thread.is_nil());
        for (const auto call : {SystemCall::processor_control, SystemCall::memory_control}) {
            CHECK(detail::error_unless(detail::invoke(call, {}).rax) == Error::no_privilege);
        }
    });
    child.join();
}

TEST(exchange_registers_converts_ids_and_aborts) {
    CHECK(exchange_registers(myself(), {}).thread == my_local_id());
    CHECK(exchange_registers(my_local_id(), {}).thread == myself());
    const Child child(own_space, [] {
        CHECK(failed_with(wait().tag, IpcCode::cancelled, true) && utcb().user_handle == 9);
        CHECK(failed_with(send_words(myself()), IpcCode::cancelled, false));
    });
    for (const Word phase : {exchange::receiving, exchange::sending}) {
        child.settle();
        const Word control = phase | exchange::set_user_handle;
        CHECK(exchange_registers(child.id, {.control = control, .user_handle = 9}).old.control ==
              phase);
    }
    child.join();
}

TEST(a_halted_thread_finishes_its_ipc_but_does_not_run) {
    Word received = 0;
    const Child child(own_space, [&] { received = ipc(nil, root(), {}, {}).message.mr[1]; });
    child.settle();
    exchange_registers(child.id, {.control = exchange::halt});
    CHECK(!send_words(child.id, 5).failed());
    sleep(moment);
    CHECK(received == 0 && schedule(child.id) == ThreadState::inactive);
    CHECK(exchange_registers(child.id, {.control = exchange::resume}).old.control ==
          exchange::halted);
    child.join();
    CHECK(received == 5);
}

TEST(priorities_are_strict_and_equals_take_turns) {
    volatile Word counts[3] = {};
    const Child low(own_space, counting(counts[0]));
    const Child first(own_space, counting(counts[1]));
    const Child second(own_space, counting(counts[2]));
    schedule(low.id, 99);
    for (unsigned round = 0; round < 3; ++round) {
        await_change(counts[1]);
        await_change(counts[2]);
    }
    CHECK(counts[0] == 0);
    schedule(low.id, 101);
    const Word others = counts[1] + counts[2];
    await_change(counts[0]);
    CHECK(counts[1] + counts[2] == others);
    CHECK(schedule(low.id, 256) == ThreadState::error);
}

TEST(an_endless_time_slice_is_not_inherited) {
    volatile Word counts[2] = {};
    const Child heir(same_space, [&] {
        wait();
        counting(counts[0])();
    });
    heir.settle();
    const Child donor(same_space, [&] { call(heir.id, Registers{}); });
    const Child equal(same_space, counting(counts[1]));
    schedule(donor.id, keep, Timeouts::never().raw);
    await_change(counts[0]);
    await_change(counts[1]);
}

TEST(thread_switch_runs_a_lower_priority) {
    volatile Word count = 0;
    const Child child(same_space, counting(count));
    for (unsigned tries = 0; tries < 100 && count == 0; ++tries) {
        thread_switch(child.id);
    }
    CHECK(count != 0);
}

TEST(a_spent_quantum_goes_to_the_scheduler) {
    volatile Word count = 0;
    const Child child(own_space, counting(count));
    const Word start = system_clock();
    schedule(child.id, keep, Timeouts::make(moment, Time::period(20'000)).raw);
    CHECK(receive(child.id, patience) == preemption::tag && utcb().mr[1] >= start + 20'000);
    schedule(child.id, keep, Timeouts::make(moment, Time::never()).raw);
    send_words(child.id);
    await_change(count);
}

} // namespace test
