// Arguments are mostly plausible, so that calls get past the first check, and wrong in a few bits.

#include "tests/kernel/guest/abuses.h"
#include "tests/kernel/random/scene.h"

namespace scene {
namespace {

static_assert(homes == 0x123456780000 && home_size == 1 << 13);
asm(".pushsection .text; .globl vandal_entry; vandal_entry:"
    "cld; mov %rsp, %rdi; and $15, %esp; inc %esp; shl $13, %esp;"
    "movabs $0x123456780000, %rax; add %rax, %rsp; call run_vandal;"
    ".popsection");

class Vandal : Random {
public:
    using Random::Random;

    void act() {
        const Word choice = below(1000);
        if (choice < 150) {
            oblige();
        } else if (choice < 200) {
            send_bulk();
        } else if (choice < 620) {
            communicate();
        } else if (choice < 700) {
            unmap_some();
        } else if (choice < 780) {
            exchange();
        } else if (choice < 810) {
            schedule(thread(), spoil(below(300)), spoil(timeouts()), wild());
        } else if (choice < 840) {
            thread_switch(thread());
        } else if (choice < 920) {
            call_anything();
        } else if (choice < 960) {
            scribble();
        } else if (choice < 990) {
            *reinterpret_cast<volatile Word*>(one_in(8) ? address() : in_arena()) = word();
        } else if (choice < 997) {
            pick(test::abuses).commit();
        } else {
            run_noise();
        }
    }

private:
    Word spoil(Word value) {
        if (!one_in(16)) {
            return value;
        }
        return one_in(2) ? value ^ Word { 1 } << below(64) : one_in(2) ? wild() : ~wild();
    }

    Word in_arena() { return arena.base() + (wild() % arena.size() >> below(24)); }

    Word address() {
        constexpr Word edges[] = {0,
                                  16 << 20, // the image
                                  kip_area.base(),
                                  utcb_area.base(),
                                  arena.base() + arena.size(),
                                  Word{1} << 38,
                                  Word{1} << 39,
                                  (Word{1} << 47) - page_size,
                                  Word{1} << 47,
                                  Word{1} << 63,
                                  0xFFFF800000000000,
                                  0xFFFFFFFF80601000,
                                  0xFFFFFFFF80600000};
        if (!one_in(4)) {
            return spoil(in_arena());
        }
        return pick(edges) + below(2 * page_size) * below(2) - below(64) * below(2);
    }

    ThreadId vandal() { return id_of(first_vandal + below(vandal_count)); }

    ThreadId thread() {
        const ThreadId others[] = {
            ThreadId::nil(),       ThreadId::any(),
            ThreadId::any_local(), ThreadId::interrupt(below(16)),
            kip().sigma0_id(),     id_of(below(first_vandal)),
            id_of(server),         {utcb_area.base() + below(6) * utcb_size + utcb_message_offset}};
        return {spoil((one_in(3) ? pick(others) : vandal()).raw)};
    }

    Time time() {
        const Time choices[] = {Time::zero(), Time::zero(), Time::period(below(300)),
                                Time::point(system_clock() + below(300), 0)};
        return one_in(60) ? Time{std::uint16_t(wild())} : pick(choices);
    }
    Word timeouts() { return Timeouts::make(time(), time()).raw; }

    Fpage fpage() {
        const Word access = one_in(2) ? rights::all : below(8);
        if (one_in(40)) {
            return Fpage::whole_space(access);
        }
        const Word bits = one_in(20) ? below(64) : page_bits + below(1 + below(20));
        return {spoil(Fpage::make(address(), bits, access).raw)};
    }

    /// Writes a string item of up to `room` words, `direction` apart. Returns how many.
    Word string(Word* words, std::ptrdiff_t direction, Word room) {
        const Word pieces = one_in(6) ? 1 + below(room - 1 < 32 ? room - 1 : 32) : 1;
        const Word length = one_in(30) ? wild() : below(Word{2} << below(one_in(8) ? 23 : 13));
        *words = spoil(StringItem::make(Word{0}, length, one_in(2)).header | (pieces - 1) << 4 |
                       (one_in(10) ? StringItem::continued_flag : 0));
        for (Word i = 0; i < pieces; ++i) {
            *(words += direction) = address();
        }
        return 1 + pieces;
    }

    void prepare_to_receive() {
        Utcb& block = utcb();
        block.accept(Acceptor::make(one_in(4) ? Fpage::whole_space() : fpage(), !one_in(8)));
        for (Word next = 1; next + 2 <= buffer_register_count && (next == 1 || !one_in(3));) {
            next += string(&block.br(next), -1, buffer_register_count - next);
        }
        block.transfer_timeouts = {one_in(2) ? 0 : timeouts()};
    }

    /// Which may suit a thread that waits for its pager or its exception handler.
    void compose() {
        Utcb& block = utcb();
        const Word untyped = one_in(4) ? below(message_register_count) : below(9);
        for (Word i = 1; i <= untyped; ++i) {
            block.mr[i] = one_in(2) ? address() : wild();
        }
        Word next = 1 + untyped;
        while (next + 2 <= message_register_count && !one_in(2)) {
            if (one_in(2)) {
                next += string(&block.mr[next], 1, message_register_count - next);
                continue;
            }
            const MapItem item =
                one_in(4) ? MapItem::grant(fpage(), address()) : MapItem::map(fpage(), address());
            block.put(next, MapItem{spoil(item.header), item.fpage});
            next += 2;
        }
        const Word label = one_in(8) ? protocol_label(-int(below(7))) | below(8) : wild();
        const Tag tag = Tag::make(label, untyped, next - 1 - untyped);
        block.mr[0] = spoil((one_in(8) ? tag.with_propagation() : tag).raw);
        block.sender = thread();
    }

    void communicate() {
        if (one_in(3)) {
            prepare_to_receive();
        }
        compose();
        const ThreadId to = one_in(2) ? last_sender_ : thread();
        const ThreadId sources[] = {to, ThreadId::any(), ThreadId::any(), {}, thread()};
        // Only a call that will wait for ever can take the fast path.
        const Word limits = one_in(12) ? timeouts() & 0xFFFF0000 : timeouts();
        last_sender_ = ipc(to, pick(sources), {limits}).from;
    }

    /// Takes whatever comes, and answers as a pager would, but with much more.
    void oblige() {
        Utcb& block = utcb();
        block.accept(Acceptor::make(Fpage::whole_space(), true));
        block.set_buffer(0, StringItem::make(in_arena(), 4 << 20));
        block.transfer_timeouts = Timeouts::never();
        const auto [from, tag] = wait(Time::period(500));
        if (!tag.failed()) {
            last_sender_ = from;
            put_many_mappings(page_fault::matches(tag));
            reply(from);
        }
    }

    void put_many_mappings(bool whole_arena) {
        const Word count = 1 + below(31);
        for (Word i = 0; i < count; ++i) {
            const Fpage pages = whole_arena ? arena : Fpage::make(arena.base(), block_bits);
            const Word place = whole_arena ? arena.base() : below(Word{1} << 46);
            utcb().put(1 + 2 * i, MapItem::map(pages.with_rights(rights::all), place));
        }
        utcb().mr[0] = Tag::make(0, 0, 2 * count).raw;
    }

    /// Enough to make the kernel pause, or to fill a quota; at times with a vandal as the pager.
    void send_bulk() {
        Utcb& block = utcb();
        *reinterpret_cast<volatile Word*>(arena.base()) = 0;
        if (one_in(2)) {
            put_many_mappings(one_in(8));
        } else {
            block.mr[0] = Tag::make(0, 0, 2).raw;
            block.put(1, StringItem::make(in_arena(), below(2 << 20)));
        }
        block.transfer_timeouts = {one_in(4) ? timeouts() : 0};
        const ThreadId to = vandal();
        block.pager = one_in(3) ? vandal() : id_of(pager);
        send(to, Time::period(1000));
        block.pager = id_of(pager);
    }

    void unmap_some() {
        const Word count = 1 + (one_in(10) ? below(message_register_count) : 0);
        for (Word i = 0; i < count; ++i) {
            utcb().mr[i] = fpage().raw;
        }
        unmap_message(count, one_in(2));
    }

    void exchange() {
        const Word control = word() & (one_in(8) ? ~Word{0} : exchange::abort_ipc | 0x40);
        exchange_registers(thread(), {control, address(), address(), word(), word(), thread()});
    }

    void call_anything() {
        const auto any = [this] {
            const Word choices[] = {thread().raw, fpage().raw, address(), wild(), keep};
            return pick(choices);
        };
        const Word entry = one_in(8) ? kip().architecture_calls[below(2)]
                                     : kip().system_calls[below(system_call_count)];
        detail::invoke(entry, {any(), any(), any(), any(), one_in(2) ? timeouts() : any(), any()});
    }

    /// Its own UTCB, or a neighbour's.
    void scribble() {
        auto* block = reinterpret_cast<Utcb*>(utcb_area.base()) + below(threads_per_space);
        ThreadId* const ids[] = {&block->pager, &block->exception_handler, &block->global_id};
        if (one_in(3)) {
            *pick(ids) = thread();
            return;
        }
        for (Word count = 1 + below(one_in(8) ? 200 : 4); count != 0; --count) {
            reinterpret_cast<volatile Word*>(block)[below(utcb_size / sizeof(Word))] = wild();
        }
    }

    void run_noise() {
        auto* code = reinterpret_cast<volatile Word*>(arena.base() + below(8) * 64);
        for (Word i = 0; i < 8; ++i) {
            code[i] = word();
        }
        reinterpret_cast<void (*)()>(one_in(4) ? address() : Word(code))();
    }

    ThreadId last_sender_;
};

} // namespace

extern "C" [[noreturn]] void run_vandal(Word seed) {
    utcb().pager = utcb().exception_handler = id_of(pager);
    for (Vandal vandal(seed);;) {
        __atomic_add_fetch(reinterpret_cast<Word*>(calls_made), 1, __ATOMIC_RELAXED);
        vandal.act();
    }
}

} // namespace scene
