// Untyped messages, timeouts, and partners that go away.

#include "tests/kernel/guest/harness.h"

namespace test {

TEST(messages_of_every_length_arrive) {
    for (const Place place : {same_space, own_space}) {
        const Child echo(place, [] {
            for (Received request = wait();; request = reply_and_wait(request.from)) {
                for (unsigned i = 1; i <= request.tag.untyped(); ++i) {
                    ++utcb().mr[i];
                }
            }
        });
        for (const Word priority : {Word{100}, root_priority + 2}) {
            schedule(echo.id, priority);
            for (Word count = 0; count < message_register_count; ++count) {
                for (Word i = 1; i <= count; ++i) {
                    utcb().mr[i] = count << 32 | i;
                }
                utcb().mr[0] = Tag::make(7, count).raw;
                const Received answer = ipc(echo.id, echo.id, Timeouts::never());
                CHECK(answer.tag == Tag::make(7, count));
                CHECK(answer.from.is_local() == (place == same_space));
                CHECK(global_id_of(answer.from) == echo.id);
                for (Word i = 1; i <= count; ++i) {
                    CHECK(utcb().mr[i] == (count << 32 | i) + 1);
                }
            }
        }
    }
}

TEST(registers_beyond_the_message_stay_private) {
    const Child sender(own_space,
                       [] { call(root(), {{Tag::make(0, 1).raw, 1, 2, 3, 4, 5, 6, 7}}); });
    receive(sender.id);
    for (unsigned i = 1; i < register_message_words; ++i) {
        CHECK(utcb().mr[i] == (i == 1 ? 1 : 0));
    }
}

TEST(a_call_to_a_waiting_thread_shows_no_other_registers) {
    const Child receiver(own_space, [] {
        for (Received request = wait();; request = reply_and_wait(request.from)) {
            for (unsigned i = 1; i < register_message_words; ++i) {
                CHECK(utcb().mr[i] == (i <= request.tag.untyped() ? i : 0));
            }
        }
    });
    schedule(receiver.id, root_priority + 2);
    for (unsigned count = 0; count < register_message_words; ++count) {
        CHECK(!call(receiver.id, {{Tag::make(0, count).raw, 1, 2, 3, 4, 5, 6, 7}}).tag().failed());
    }
    const ThreadId alias{receiver.id.raw + (Word{1} << 48)};
    CHECK(failed_with(call(alias, Registers{}).tag(), IpcCode::no_partner, false));
}

TEST(closed_wait_takes_only_its_partner) {
    const Child waiter(own_space, [] { CHECK(call(root(), Registers{}).mr[1] == 1); });
    receive(waiter.id);
    const Child intruder(own_space, [&] { call(waiter.id, {{Tag::make(0, 1).raw, 2}}); });
    CHECK(intruder.settle() == ThreadState::queued_to_send);
    send_words(waiter.id, 1);
    waiter.join();
}

TEST(local_wait_passes_over_other_spaces) {
    const Child stranger(own_space, [] {});
    stranger.settle();
    const Child sibling(same_space, [] {});
    const Received first = ipc(ThreadId::nil(), ThreadId::any_local(), Timeouts::never());
    CHECK(global_id_of(first.from) == sibling.id);
    CHECK(wait().from == stranger.id);
}

TEST(propagation_redirects_the_answer) {
    const Child worker(same_space, [] {
        const auto [client, tag] = wait();
        CHECK(tag.propagated() && global_id_of(utcb().sender) == root());
        send_words(client, 42);
    });
    const Child client(own_space, [] { CHECK(call(root(), Registers{}).mr[1] == 42); });
    receive(client.id);
    utcb().sender = client.id;
    utcb().mr[0] = Tag{}.with_propagation().raw;
    send(worker.id);
    client.join();
    worker.join();
}

TEST(a_stranger_cannot_speak_for_another) {
    const Child other(own_space, [] {});
    const Child liar(own_space, [&] {
        utcb().sender = other.id;
        utcb().mr[0] = Tag{}.with_propagation().raw;
        send(root());
    });
    CHECK(!receive(liar.id).propagated());
}

TEST(periods_run_out_in_either_phase) {
    const Child deaf(own_space, [] { sleep(Time::never()); });
    for (const Word length : {0, 3000, 70'000}) {
        const Word start = system_clock();
        CHECK(failed_with(receive(deaf.id, Time::period(length)), IpcCode::timeout, true));
        CHECK(failed_with(send(deaf.id, Time::period(length)), IpcCode::timeout, false));
        CHECK(system_clock() - start >= 2 * length);
    }
}

TEST(time_points_wake_in_order) {
    const Word start = system_clock();
    Word order = 0;
    const auto sleeper = [&](Word rank) {
        return [&order, start, rank] {
            const Word at = start + rank * 150'000;
            sleep(Time::point(at, system_clock()));
            CHECK(system_clock() >= at);
            order = order * 10 + rank;
        };
    };
    const Child late(same_space, sleeper(2));
    const Child early(same_space, sleeper(1));
    late.join();
    CHECK(order == 12);

    const Word now = system_clock();
    const Time passed = Time::point(now - 1000, now - 250'000);
    CHECK(passed.is_point() && passed.deadline(now) == now);
    CHECK(failed_with(receive(myself(), passed), IpcCode::timeout, true));
}

TEST(missing_partners_are_errors) {
    const ThreadId stale = ThreadId::global(root().number(), 2);
    for (const ThreadId id : {nobody, stale, ThreadId{0x1000}, ThreadId{~Word{1}}}) {
        utcb().mr[0] = 0;
        CHECK(failed_with(send(id), IpcCode::no_partner, false));
        CHECK(failed_with(receive(id), IpcCode::no_partner, true));
    }
}

TEST(more_than_63_words_overflow) {
    utcb().mr[0] = Tag::make(0, 63, 63).raw;
    CHECK(failed_with(send(myself()), IpcCode::overflow, false));
}

TEST(deleting_a_thread_wakes_its_partners) {
    const Child doomed(own_space, [] { sleep(Time::never()); });
    const Child sender(
        own_space, [&] { CHECK(failed_with(send_words(doomed.id), IpcCode::no_partner, false)); });
    const Child receiver(
        own_space, [&] { CHECK(failed_with(receive(doomed.id), IpcCode::no_partner, true)); });
    CHECK(sender.settle() == ThreadState::queued_to_send);
    CHECK(receiver.settle() == ThreadState::waiting);
    CHECK(delete_thread(doomed.id) == Error::none);
    sender.join();
    receiver.join();
}

} // namespace test
