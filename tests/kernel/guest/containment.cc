// What one space can take from the others: the kernel's memory, its attention, and the processor.

#include <l4/kernel_memory.h>

#include "tests/kernel/guest/puppet.h"

namespace test {
namespace {

constexpr Word gibibyte = Word{1} << 30;
constexpr Word wide = 4 * gibibyte;
constexpr unsigned wide_bits = 26;
constexpr Fpage wide_pages = Fpage::make(wide, wide_bits, rights::all);

KernelMemory memory(ThreadId in_space = ThreadId::nil()) {
    return kernel_memory(in_space).value_or(KernelMemory{});
}

/// Each mapping lands in a new gibibyte, and so needs new tables. Returns the pages that the space
/// holds once one is refused.
Word fill(const Thread& taker) {
    taker.settle();
    Word address = wide;
    while (!send_item(taker.id, MapItem::map(marked_page(), address)).failed()) {
        address += gibibyte;
    }
    CHECK(utcb().ipc_error().code() == IpcCode::overflow);
    return memory(taker.id).space;
}

bool is_just_below(Word pages, Word limit) {
    return pages <= limit && pages + 8 > limit;
}

/// Repeats one mebibyte of `backing` all over `wide_pages`.
void widen(const Thread& taker) {
    constexpr unsigned bits = 20;
    const Fpage block = Fpage::make(Word(backing) + backing_size / 2, bits, rights::all);
    for (Word offset = 0; offset < wide_pages.size(); offset += block.size()) {
        CHECK(!send_item(taker.id, MapItem::map(block, wide + offset)).failed());
    }
}

/// Sets a puppet to work, and does not wait for it.
void set_off(const Puppet& puppet, void (*action)(Word), Word argument = 0) {
    send_words(puppet.id, action, argument);
}

/// Whether the root thread gets to see `condition` hold.
template <typename Condition>
bool sees(Condition condition) {
    for (const Word end = system_clock() + 5'000'000; system_clock() < end;) {
        sleep(Time::period(100));
        if (condition()) {
            return true;
        }
    }
    return false;
}

void receive_wide_string(Word /*unused*/) {
    utcb().accept(Acceptor::strings_only());
    utcb().set_buffer(0, StringItem::make(wide, wide_pages.size()));
    const Tag tag = wait().tag;
    send_words(root(), tag.failed() ? utcb().error_code : 0);
}

/// A call, which the fast path would take if it were short.
void send_wide_string(Word to) {
    utcb().mr[0] = Tag::make(0, 0, 2).raw;
    utcb().put(1, StringItem::make(wide, wide_pages.size()));
    call({to});
}

/// Leaves the two in the middle of a long copy.
void begin_long_copy(const Puppet& sender, const Puppet& receiver) {
    widen(sender);
    widen(receiver);
    set_off(receiver, receive_wide_string);
    receiver.settle();
    set_off(sender, send_wide_string, receiver.id.raw);
    CHECK(sees([&] { return schedule(sender.id) == ThreadState::sending; }));
    CHECK(schedule(receiver.id) == ThreadState::receiving);
}

} // namespace

TEST(a_space_gets_a_quarter_of_the_pool_and_gives_it_back) {
    const KernelMemory before = memory();
    {
        const Puppet greedy;
        CHECK(is_just_below(fill(greedy), before.total / 4));
        CHECK(memory().unprivileged == memory().used - before.used);
        CHECK(thread_control(nobody, greedy.id, root(), root(),
                             utcb_area.base() + 32 * page_size) == Error::no_memory);
        CHECK(schedule(nobody) == ThreadState::error);
        const Puppet other;
        CHECK(other.run([] { CHECK(!kernel_memory()); }));
    }
    CHECK(memory().used == before.used && memory().unprivileged == 0);
}

TEST(spaces_of_one_account_share_a_quota) {
    const Puppet parent(space_control_account(7));
    const Puppet child(space_control_account(7));
    child.settle();
    const Word first = fill(parent);
    CHECK(is_just_below(first + fill(child), memory().total / 4));
    unmap(marked_page());
    CHECK(fill(child) == first);
}

TEST(greedy_spaces_leave_room_for_small_ones_then_servers_then_the_root_task) {
    const Puppet greedy[4];
    const Word total = memory().total;
    for (const Puppet& puppet : greedy) {
        puppet.settle();
    }
    for (const Puppet& puppet : greedy) {
        fill(puppet);
    }
    CHECK(total - memory().used > total / 4);
    const Puppet small;
    CHECK(fill(small) > 56);
    const Puppet server(space_control_reserve);
    fill(server);
    CHECK(is_just_below(memory().used, total - total / 8));
    const Puppet restarted(space_control_reserve);
    CHECK(fill(restarted) > 56);

    // The root task can have the rest, and gets an error for more.
    Word made = 0;
    const auto id = [](Word index) { return ThreadId::global(nobody.number() + index, 1); };
    while (thread_control(id(made), id(made), root(), ThreadId::nil()) == Error::none) {
        ++made;
    }
    CHECK(utcb().error_code == Word(Error::no_memory) && total - memory().used < 3);
    while (made != 0) {
        CHECK(delete_thread(id(--made)) == Error::none);
    }
}

TEST(mapping_and_unmapping_at_ever_new_addresses_costs_nothing) {
    const Puppet puppet;
    puppet.settle();
    const KernelMemory before = memory(puppet.id);
    for (Word round = 0; round < before.total / 4; ++round) {
        CHECK(!send_item(puppet.id, MapItem::map(marked_page(), wide + round * gibibyte)).failed());
        unmap(marked_page());
    }
    CHECK(memory().used == before.used);
}

TEST(a_fault_that_the_quota_cannot_meet_is_an_exception_or_ends_the_copy) {
    const Puppet puppet;
    CHECK(puppet.run([] { utcb().exception_handler = root(); }));
    fill(puppet);
    set_off(puppet, [](Word) {
        send_item(root(), StringItem::make(lazy, 8));
        word_at(lazy) = 0;
    });
    utcb().accept(Acceptor::strings_only());
    utcb().set_buffer(0, StringItem::make(backing, 8));
    CHECK(failed_with(receive(puppet.id, patience), IpcCode::overflow, true));
    CHECK(receive(puppet.id, patience) == exception::tag && utcb().mr[exception::vector] == 14);
    CHECK(faults.count == 2);
}

TEST(a_chain_of_mappings_ends_in_an_error) {
    const Puppet puppet;
    const Child taker(own_space, [&] {
        utcb().accept(Acceptor::make(Fpage::whole_space()));
        for (Word address = window; !wait().tag.failed(); address += page_size) {
            send_item(puppet.id, MapItem::map(page_at(address), address));
        }
    });
    Word links = 2; // from sigma0 to the root task, and on to the taker
    send_item(taker.id, MapItem::map(marked_page(), window));
    for (Word address = window; taker.settle() == ThreadState::waiting && links < 255;
         address += page_size, links += 2) {
        puppet.run([&] {
            const MapItem item = MapItem::map(page_at(address), address + page_size);
            CHECK(send_item(taker.id, item).failed() == (links + 2 > 255));
        });
    }
    CHECK(links == 256);
}

TEST(a_tree_too_wide_to_search_stays_sound) {
    const Puppet owner;
    const Puppet first;
    const Puppet crowd;
    send_item(owner.id, MapItem::map(marked_page(), window));
    owner.pass(first, MapItem::map(page_at(window), window));
    set_off(
        owner,
        [](Word to) {
            for (Word i = 0; i < 1000; ++i) {
                send_item({to}, MapItem::map(page_at(window), wide + i * page_size));
            }
        },
        crowd.id.raw);
    CHECK(sees([&] { return schedule(owner.id) == ThreadState::waiting; }));
    // The kernel cannot tell that this would close a cycle, so it refuses.
    CHECK(first.run(
        [&] { CHECK(send_item(owner.id, MapItem::map(page_at(window), window)).failed()); }));
    owner.pass(first, MapItem::map(page_at(window), window));

    const Fpage original = page_at(Word(backing), rights::none);
    unmap(original);
    CHECK(crowd.writes(wide + 500 * page_size) && delete_thread(crowd.id) == Error::none);
    CHECK(unmap(original).rights() == rights::all);
    CHECK(first.reads(window, marker));
    unmap(marked_page());
    CHECK(!first.reads(window, marker));
}

TEST(a_long_string_is_preempted_and_ends_without_its_senders_turn) {
    const Puppet sender;
    const Puppet receiver;
    begin_long_copy(sender, receiver);
    const Child hog(same_space, [] {
        for (;;) {
        }
    });
    schedule(sender.id, 1);
    exchange_registers(sender.id, {.control = exchange::halt});
    CHECK(!receive(receiver.id, patience).failed() && utcb().mr[1] == 0);
}

TEST(a_long_string_whose_sender_dies_is_aborted) {
    const Puppet sender;
    const Puppet receiver;
    begin_long_copy(sender, receiver);
    CHECK(delete_thread(sender.id) == Error::none);
    CHECK(!receive(receiver.id, patience).failed());
    const IpcError error{utcb().mr[1]};
    CHECK(error.code() == IpcCode::aborted && error.bytes_copied() < wide_pages.size());
}

TEST(a_long_mapping_is_preempted_and_arrives_whole) {
    const Puppet sender;
    const Puppet receiver;
    widen(sender);
    receiver.settle();
    set_off(
        sender,
        [](Word to) {
            utcb().mr[0] = Tag::make(0, 0, 16).raw;
            for (unsigned i = 1; i < 16; i += 2) {
                utcb().put(i, MapItem::map(wide_pages, wide));
            }
            CHECK(!send({to}).failed());
        },
        receiver.id.raw);
    CHECK(sees([&] { return schedule(sender.id) == ThreadState::sending; }));
    CHECK(sees([&] { return schedule(sender.id) == ThreadState::waiting; }));
    CHECK(receiver.run([] {
        for (Word offset = 0; offset < wide_pages.size(); offset += page_size) {
            static_cast<void>(Word{word_at(wide + offset)});
        }
    }));
}

TEST(a_long_unmap_is_preempted_and_reports_all) {
    const Puppet puppet;
    widen(puppet);
    send_item(puppet.id, MapItem::map(marked_page(), window));
    CHECK(puppet.writes(wide));
    const Word full = memory(puppet.id).space;
    set_off(puppet, [](Word) {
        utcb().mr[0] = page_at(window).raw;
        for (unsigned i = 1; i < 63; ++i) {
            utcb().mr[i] = wide_pages.with_rights(rights::none).raw;
        }
        utcb().mr[63] = wide_pages.raw;
        unmap_message(64, true);
        CHECK(utcb().mr[1] == wide_pages.raw && Fpage{utcb().mr[63]}.rights() == rights::none);
    });
    const Word tables = wide_pages.size() / (2 << 20) * 2;
    CHECK(sees([&] { return memory(puppet.id).space < full; }));
    CHECK(memory(puppet.id).space > tables);
    puppet.settle();
    CHECK(memory(puppet.id).space < full - tables);
}

// Were the server's time free, or its fresh slice inherited, the rival would hardly ever run.
TEST(calling_a_higher_priority_takes_no_turn_from_equals) {
    for (const bool waits_for_reply : {true, false}) {
        volatile Word rival_ran = 0;
        volatile Word served = 0;
        const Child server(own_space, [&] {
            for (ThreadId client;;) {
                client = ipc(waits_for_reply ? client : ThreadId::nil(), ThreadId::any(),
                             Timeouts::reply(), Registers{})
                             .from;
                for (const Word end = system_clock() + 3000; system_clock() < end;) {
                }
                served = served + 1;
            }
        });
        schedule(server.id, 101);
        const Child caller(own_space, [&] {
            Word shared_rounds = 0;
            for (unsigned round = 0; round < 8; ++round) {
                rival_ran = 0;
                for (unsigned calls = 0; calls < 10; ++calls) {
                    ipc(server.id, waits_for_reply ? server.id : ThreadId::nil(), Timeouts::never(),
                        Registers{});
                }
                shared_rounds += rival_ran;
            }
            CHECK(shared_rounds >= 5);
        });
        const Child rival(own_space, [&] {
            for (;; yield()) {
                rival_ran = 1;
            }
        });
        caller.join();
        CHECK(served == 80);
    }
}

TEST(a_stranger_can_neither_touch_nor_redirect_a_call) {
    const Child client(own_space, [] { CHECK(call(root(), Registers{}).mr[1] == 42); });
    receive(client.id);
    const Puppet accomplice;
    const Child stranger(own_space, [&] {
        for (const ThreadId victim : {client.id, root()}) {
            CHECK(exchange_registers(victim, {.control = keep}).thread.is_nil());
            CHECK(schedule(victim, 1) == ThreadState::error);
        }
        CHECK(schedule(myself(), 101) == ThreadState::error);
        for (const ThreadId to : {client.id, accomplice.id}) {
            utcb().sender = to == client.id ? root() : client.id;
            utcb().mr[0] = Tag{}.with_propagation().raw;
            reply(to);
        }
    });
    stranger.join();
    CHECK(!send_words(client.id, 42).failed());
    client.join();
}

} // namespace test
