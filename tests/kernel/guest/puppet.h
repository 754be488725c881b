#pragma once

#include "tests/kernel/guest/harness.h"

namespace test {

inline constexpr Word window = 0x60000000;

inline Fpage page_at(Word address, Word access = rights::all) {
    return Fpage::make(address, page_bits, access);
}

/// A space of its own, which takes mappings anywhere and runs what it is told to.
class Puppet : public Thread {
public:
    Puppet() : Puppet(0) {}
    explicit Puppet(Word space_flags) : Thread(own_space, obey, nullptr, space_flags) {}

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
inline constexpr Word marker = 0xC3;
inline Fpage marked_page(Word access = rights::all) {
    word_at(Word(backing)) = marker;
    return page_at(Word(backing), access);
}

} // namespace test
