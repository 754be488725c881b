// String items, and page faults in the middle of them.

#include "tests/kernel/guest/harness.h"

namespace test {
namespace {

constexpr Word many_pages = 200;
constexpr Word long_string = many_pages * page_size;
std::uint8_t text[long_string];

void fill(std::uint8_t* bytes, Word size) {
    for (Word i = 0; i < size; ++i) {
        bytes[i] = 1 + i % 251;
    }
}

/// Also that the byte behind is untouched.
bool is_filled(const std::uint8_t* bytes, Word size) {
    for (Word i = 0; i < size; ++i) {
        if (bytes[i] != 1 + i % 251) {
            return false;
        }
    }
    return bytes[size] == 0;
}

void prepare() {
    fill(text, sizeof text);
    __builtin_memset(backing, 0, sizeof backing);
}

Tag receive_string(Word address, Word size) {
    utcb().accept(Acceptor::strings_only());
    utcb().set_buffer(0, StringItem::make(address, size));
    return wait().tag;
}

/// Ends in `hole` after this many bytes, if the page before is mapped.
constexpr Word head = 13;

/// Maps a page just before `hole` into the thread, which must call `take_edge`.
void give_edge(const Thread& thread) {
    send_item(thread.id, MapItem::map(Fpage::make(Word(backing), page_bits, rights::all)));
}
void take_edge() {
    utcb().accept(Acceptor::make(Fpage::make(hole - page_size, page_bits)));
    receive(root());
}

struct Side {
    bool faults;
    Time timeout;
    IpcCode expected;
};

/// Runs a copy that gets stuck in `hole`, and calls `intervene` with the thread that faulted.
template <typename Intervene>
void get_stuck(Side sending, Side receiving, Intervene intervene) {
    const Child receiver(own_space, [&] {
        take_edge();
        utcb().transfer_timeouts = Timeouts::make(Time::zero(), receiving.timeout);
        const Tag tag = receive_string(receiving.faults ? hole - head : hole - page_size, 100);
        CHECK(failed_with(tag, receiving.expected, true, head));
    });
    const Child sender(own_space, [&] {
        take_edge();
        utcb().transfer_timeouts = Timeouts::make(sending.timeout, Time::zero());
        const auto string = StringItem::make(sending.faults ? hole - head : hole - 200, 100);
        CHECK(failed_with(send_item(receiver.id, string), sending.expected, false, head));
    });
    give_edge(receiver);
    give_edge(sender);
    const Thread* const threads[] = {&sender, &receiver};
    intervene(*threads[sending.faults ? 0 : 1]);
    for (const Thread* thread : threads) {
        if (schedule(thread->id) != ThreadState::error) {
            thread->join();
        }
    }
}

} // namespace

TEST(strings_arrive_at_any_size_and_alignment) {
    for (const Place place : {same_space, own_space}) {
        Word offset = 0;
        const Child receiver(place, [&] {
            receive_string(Word(backing) + offset, 9000);
            for (;;) {
                utcb().set_buffer(0, StringItem::make(Word(backing) + ++offset, 9000));
                utcb().mr[0] = 0;
                reply_and_wait(root());
            }
        });
        for (const Word size : {0, 1, 7, 8, 9, 256, 257, 1023, 1024, 4095, 4096, 9000}) {
            prepare();
            const std::uint8_t* target = backing + offset;
            utcb().mr[0] = Tag::make(0, size % 11, 2).raw;
            utcb().put(1 + size % 11, StringItem::make(text, size));
            CHECK(!call(receiver.id).failed() && is_filled(target, size));
        }
    }
}

TEST(a_call_carries_a_string_behind_any_number_of_words) {
    for (const Place place : {same_space, own_space}) {
        constexpr Word size = 13;
        const Child receiver(place, [] {
            for (Tag tag = receive_string(Word(backing), size);; tag = reply_and_wait(root()).tag) {
                const Word words = tag.untyped();
                CHECK(!tag.failed() && utcb().string_item(1 + words).length() == size);
                for (Word i = 1; i <= words || i < register_message_words; ++i) {
                    CHECK(i <= words ? utcb().mr[i] == words + i
                                     : i <= words + 2 || utcb().mr[i] == 0);
                }
                utcb().mr[0] = 0;
            }
        });
        schedule(receiver.id, root_priority + 2); // so that it is waiting, as the fast path needs
        fill(text, 100);
        for (Word words = 0; words + 2 < message_register_count; ++words) {
            __builtin_memset(backing, 0, 100);
            for (Word i = 1; i < message_register_count; ++i) {
                utcb().mr[i] = words + i;
            }
            utcb().mr[0] = Tag::make(0, words, 2).raw;
            utcb().put(1 + words, StringItem::make(text, size));
            CHECK(!call(receiver.id).failed() && is_filled(backing, size));
        }
    }
}

// The fast path gives up half way then; with a short string, even after it has switched spaces.
TEST(a_call_survives_a_fault_on_either_side_of_its_string) {
    const auto send_across = [](Word size, Word source, Word target) {
        __builtin_memset(backing, 0, 8 * page_size);
        fill(backing + source, size);
        const Child receiver(own_space, [&] {
            word_at(lazy + (target & -page_size)) = 0;
            CHECK(!receive_string(lazy + target, size).failed());
        });
        receiver.settle();
        const Child sender(own_space, [&] {
            static_cast<void>(Word{word_at(lazy + (source & -page_size))});
            utcb().mr[0] = Tag::make(0, 0, 2).raw;
            utcb().put(1, StringItem::make(lazy + source, size));
            call(receiver.id);
        });
        receiver.join();
        CHECK(is_filled(backing + target, size));
    };
    for (const Word size : {100, 3000}) {
        for (const Word before_fault : {head, size - 1}) {
            send_across(size, 2 * page_size - before_fault, 5 * page_size + 8);
            send_across(size, page_size, 6 * page_size - before_fault);
        }
    }
}

TEST(compound_strings_fill_compound_buffers) {
    prepare();
    const Child receiver(own_space, [] {
        utcb().accept(Acceptor::strings_only());
        utcb().set_buffer(0, {5 << 10 | StringItem::continued_flag, Word(backing)});
        utcb().set_buffer(1, StringItem::make(backing + 5, 15, true));
        utcb().set_buffer(2, StringItem::make(backing + 100, 30));
        CHECK(!wait().tag.failed());
    });
    utcb().mr[0] = Tag::make(0, 0, 5).raw;
    utcb().put(1, StringItem{10 << 10 | 1 << 4 | StringItem::more_flag, Word(text)});
    utcb().mr[3] = Word(text + 10);
    utcb().put(4, StringItem::make(text, 30));
    CHECK(!send(receiver.id).failed());
    receiver.join();
    CHECK(is_filled(backing, 20) && is_filled(backing + 100, 30));
}

TEST(a_short_buffer_fills_and_overflows) {
    prepare();
    const Child receiver(own_space, [] {
        CHECK(failed_with(receive_string(Word(backing), 252), IpcCode::overflow, true, 252));
    });
    const Tag tag = send_item(receiver.id, StringItem::make(text, 256));
    CHECK(failed_with(tag, IpcCode::overflow, false, 252));
    receiver.join();
    CHECK(is_filled(backing, 252));
}

TEST(strings_cannot_name_the_kernel) {
    for (const Word address : {0xFFFFFFFF80601000, 0xFFFF800000000000, Word{1} << 47, ~Word{3}}) {
        const Child receiver(own_space, [&] {
            CHECK(failed_with(receive_string(address, 8), IpcCode::overflow, true));
            CHECK(failed_with(receive_string(Word(backing), 8), IpcCode::overflow, true));
        });
        for (const Word source : {Word(text), address}) {
            receiver.settle();
            utcb().mr[0] = Tag::make(0, 0, 2).raw;
            utcb().put(1, StringItem::make(source, 8));
            CHECK(failed_with(call(receiver.id), IpcCode::overflow, false));
        }
        receiver.join();
    }
}

TEST(many_faults_on_the_receivers_side) {
    prepare();
    const Child receiver(own_space, [] { CHECK(!receive_string(lazy + 3, long_string).failed()); });
    CHECK(!send_item(receiver.id, StringItem::make(text, long_string)).failed());
    receiver.join();
    CHECK(is_filled(backing + 3, long_string));
    CHECK(faults.count == many_pages + 1 && faults.address == lazy + long_string);
    CHECK(faults.access == rights::write && faults.instruction == page_fault::in_string_copy);
}

TEST(many_faults_on_both_sides_within_a_timeout) {
    prepare();
    fill(backing + 5, long_string);
    constexpr Word half = backing_size / 2;
    const Child receiver(own_space, [] {
        utcb().transfer_timeouts = Timeouts::make(patience, patience);
        CHECK(!receive_string(lazy + half, long_string).failed());
    });
    const Child sender(own_space, [&] {
        CHECK(!send_item(receiver.id, StringItem::make(lazy + 5, long_string)).failed());
    });
    sender.join();
    receiver.join();
    CHECK(is_filled(backing + half, long_string) && faults.count == 2 * many_pages + 1);
}

TEST(the_shorter_transfer_timeout_ends_a_fault) {
    constexpr auto own = IpcCode::own_transfer_timeout;
    constexpr auto partners = IpcCode::partner_transfer_timeout;
    const auto just_wait = [](const Thread&) {};
    for (const bool in_sender : {true, false}) {
        for (const Time timeout : {Time::zero(), moment}) {
            get_stuck({in_sender, timeout, own}, {!in_sender, patience, partners}, just_wait);
            get_stuck({in_sender, Time::never(), partners}, {!in_sender, timeout, own}, just_wait);
        }
        CHECK(faults.address == hole &&
              faults.access == (in_sender ? rights::read : rights::write));
    }
}

TEST(abort_or_deletion_ends_a_fault_in_a_copy) {
    for (const bool in_sender : {true, false}) {
        for (const bool deleting : {true, false}) {
            faults = {};
            get_stuck({in_sender, Time::never(), IpcCode::aborted},
                      {!in_sender, Time::never(), IpcCode::aborted}, [&](const Thread& faulter) {
                          while (faults.count == 0) {
                              sleep(moment);
                          }
                          CHECK(schedule(faulter.id) ==
                                (in_sender ? ThreadState::sending : ThreadState::receiving));
                          if (deleting) {
                              CHECK(delete_thread(faulter.id) == Error::none);
                          } else {
                              exchange_registers(faulter.id, {.control = exchange::abort_ipc});
                          }
                      });
        }
    }
}

} // namespace test
