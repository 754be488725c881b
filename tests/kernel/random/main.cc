// The root task of the random test: it sets the scene for each round, meddles with the vandals as
// only it may, clears the scene away, and checks what is left.

#include <l4/kernel_memory.h>
#include <l4/port_ranges.h>
#include <l4/sigma0.h>

#include "kernel/common/log.h"
#include "tests/kernel/random/scene.h"

extern "C" {
extern char image_start[], image_end[];
void thread_entry();
}

asm(".pushsection .text; .globl _start;"
    "_start: mov $root_stack, %esp; call run_rounds;"
    "thread_entry: pop %rax; call *%rax;"
    ".bss; .balign 16; .skip 16384; root_stack:"
    ".popsection");

namespace scene {
namespace {

/// test_random_calls.py finds this in the program by its first word, and sets the others.
volatile struct {
    Word magic, seed, seconds;
} settings{0x73676E6974746573, 1, 0};

constexpr Word least_rounds = 15;
constexpr Word ticks_per_round = 100;
constexpr Word block_size = Word{1} << block_bits;
constexpr Word window = 0x60000000;

alignas(16) Word stacks[first_vandal][1024];
alignas(block_size) char blocks[vandal_spaces][block_size];
alignas(page_size) char home_pages[calls_made + page_size - homes];

/// Vandals get these two read-only, with the rest of the image.
alignas(page_size) Word lent_page[page_size / sizeof(Word)];
volatile Word exchanges;

Word round_seed;

[[noreturn]] void end() {
    write_port(0xCF9, 6); // reset
    for (;;) {
    }
}

void require(bool holds, const char* claim) {
    if (!holds) {
        serial::write_line("FAILED with seed ", round_seed, ": ", claim);
        end();
    }
}

void require_success(Error error) {
    require(error == Error::none, "the root task's own call succeeds");
}

void start_at(Word number, Word entry, Word stack_pointer) {
    exchange_registers(id_of(number),
                       {.control = exchange::abort_ipc | exchange::resume | exchange::set_flags |
                                   exchange::set_stack_pointer | exchange::set_instruction_pointer,
                        .stack_pointer = stack_pointer,
                        .instruction_pointer = entry});
}

/// Nil for no answer.
Fpage page_for(Word number, Word address, Word access) {
    const bool vandal = number >= first_vandal;
    if (address >= Word(image_start) && address < Word(image_end)) {
        return vandal && access == rights::write
                   ? Fpage::nil()
                   : Fpage::make(address, page_bits, vandal ? rights::read_execute : rights::all);
    }
    if (vandal && address - homes < sizeof home_pages) {
        return Fpage::make(Word(home_pages) + address - homes, page_bits, rights::read_write);
    }
    if (vandal && address - arena.base() < arena.size()) {
        const Word space = (number - first_vandal) / threads_per_space;
        return Fpage::make(Word(blocks[space]), block_bits, rights::all);
    }
    return Fpage::nil();
}

/// Pager and exception handler of all. It restarts most vandals that it cannot help.
[[noreturn]] void serve_faults() {
    Random random(settings.seed);
    Utcb& block = utcb();
    for (;;) {
        const auto [from, tag] = wait();
        const Word number = from.number() - id_of(0).number();
        if (exception::matches(tag)) {
            require(number >= first_vandal, "the pair raises no exception");
            block.mr[0] = exception::tag.raw;
            block.mr[exception::rip] = random.one_in(8) ? random.word() : Word(vandal_entry);
            block.mr[exception::rsp] = vandal_seed(random, number - first_vandal);
            block.mr[exception::rflags] = random.one_in(8) ? random.word() : 0;
            reply(from);
        } else if (page_fault::matches(tag)) {
            const Word address = block.mr[1];
            if (const Fpage page = page_for(number, address, page_fault::access(tag));
                !page.is_nil()) {
                block.mr[0] = Tag::make(0, 0, 2).raw;
                block.put(1, MapItem::map(page, address));
                reply(from);
            } else if (number >= first_vandal && !random.one_in(8)) {
                start_at(number, Word(vandal_entry), vandal_seed(random, number - first_vandal));
            }
        }
    }
}

/// Takes strings and mappings from anybody. To its client it answers with the first word of each.
[[noreturn]] void serve() {
    Word buffer[64] = {};
    Utcb& block = utcb();
    block.exception_handler = id_of(pager);
    block.transfer_timeouts = Timeouts::zero();
    block.accept(Acceptor::make(Fpage::make(window, 22), true));
    block.set_buffer(0, StringItem::make(buffer, sizeof buffer));
    for (ThreadId to;;) {
        const auto [from, tag] = reply_and_wait(to);
        to = tag.failed() ? ThreadId::nil() : from;
        block.mr[0] = Tag::make(0, 2).raw;
        if (to == id_of(client)) {
            require(!tag.propagated(), "nobody speaks for the client");
            block.mr[1] = buffer[63];
            block.mr[2] = tag.typed() == 4 ? *reinterpret_cast<volatile Word*>(window) : buffer[63];
        }
    }
}

[[noreturn]] void call_server() {
    Word text[64] = {};
    Utcb& block = utcb();
    block.exception_handler = id_of(pager);
    const Fpage lent = Fpage::make(Word(lent_page), page_bits, rights::read);
    for (Word count = 1;; ++count) {
        lent_page[0] = text[63] = count;
        block.mr[0] = Tag::make(0, 0, count % 2 == 0 ? 4 : 2).raw;
        block.put(1, StringItem::make(text, sizeof text));
        block.put(3, MapItem::map(lent));
        const Tag tag = call(id_of(server));
        require(tag == Tag::make(0, 2) && block.mr[1] == count && block.mr[2] == count,
                "the client gets the right answer");
        unmap(lent);
        exchanges = exchanges + 1;
        sleep(Time::period(500));
    }
}

Error activate(Word number, ThreadId space, Word place) {
    return thread_control(id_of(number), space, id_of(0), id_of(pager),
                          utcb_area.base() + place * utcb_size);
}

void start(Word number, void (*body)()) {
    Word* top = &stacks[number][1023];
    *top = Word(body);
    start_at(number, Word(thread_entry), Word(top));
}

void create_space(Word number, Word control) {
    const ThreadId id = id_of(number);
    require_success(thread_control(id, id, id_of(0), ThreadId::nil()));
    require_success(space_control(id, control, kip_area, utcb_area));
    require_success(activate(number, id, 0));
}

ThreadId first_of_space(Word vandal) {
    return id_of(first_vandal + vandal - vandal % threads_per_space);
}

/// It may have named another pager, which would keep the root task's ExchangeRegisters out.
void restart(Random& random, Word vandal) {
    const ThreadId id = id_of(first_vandal + vandal);
    if (thread_control(id, id, ThreadId::nil(), id_of(pager)) == Error::none) {
        start_at(first_vandal + vandal, Word(vandal_entry), vandal_seed(random, vandal));
    }
}

/// Calls here may fail: a vandal's space can be at its quota.
void meddle(Random& random) {
    const Word vandal = random.below(vandal_count);
    const ThreadId id = id_of(first_vandal + vandal);
    if (random.one_in(4) && id != first_of_space(vandal)) {
        if (random.one_in(2)) {
            static_cast<void>(delete_thread(id));
        }
        const bool strays = random.one_in(4);
        if (activate(first_vandal + vandal, first_of_space(strays ? 0 : vandal),
                     strays ? threads_per_space + vandal : vandal % threads_per_space) !=
            Error::none) {
            return;
        }
    } else if (random.one_in(4)) { // under a vandal, who may then schedule it
        static_cast<void>(thread_control(id, id, first_of_space(vandal), ThreadId::nil()));
    }
    const Time quantum = random.one_in(6) ? Time::period(random.below(3000)) : Time::never();
    schedule(id, random.one_in(10) ? 99 : 100,
             Timeouts::make(Time::period(100 + random.below(500)), quantum).raw);
}

/// Inactive threads, from this number on, that take up most of the first vandal space's quota.
constexpr Word first_ballast = first_vandal + vandal_count;

Word add_ballast(Word pages_to_leave) {
    const KernelMemory memory = kernel_memory(first_of_space(0)).value_or(KernelMemory{});
    const Word count = memory.total / 4 - memory.space - pages_to_leave;
    for (Word i = 0; i < count; ++i) {
        require_success(
            thread_control(id_of(first_ballast + i), first_of_space(0), id_of(0), ThreadId::nil()));
    }
    return count;
}

void play_round() {
    Random random(round_seed);
    create_space(server, space_control_reserve);
    create_space(client, 0);
    for (const Word trusted : {server, client}) {
        require_success(open_ports(id_of(trusted), 0x3F8, 8));
        require_success(open_ports(id_of(trusted), 0xCF9, 1));
    }
    start(server, serve);
    start(client, call_server);
    for (Word vandal = 0; vandal < vandal_count; ++vandal) {
        if (const Word place = vandal % threads_per_space; place == 0) {
            create_space(first_vandal + vandal, 0);
        } else {
            require_success(activate(first_vandal + vandal, first_of_space(vandal), place));
        }
        restart(random, vandal);
    }

    const Word ballast = random.one_in(4) ? add_ballast(10 + random.below(40)) : 0;

    constexpr Word patience = 20'000'000;
    const Word wanted = exchanges + 5;
    const Word deadline = system_clock() + patience;
    for (Word tick = 0; tick < ticks_per_round || exchanges < wanted; ++tick) {
        require(system_clock() < deadline, "the pair keeps working");
        sleep(Time::period(300 + random.below(1000)));
        meddle(random);
        for (Word vandal = 0; vandal < vandal_count; ++vandal) {
            const bool runs = schedule(id_of(first_vandal + vandal)) == ThreadState::running;
            if (random.one_in(runs ? 8 : 2)) {
                restart(random, vandal);
            }
        }
    }

    const KernelMemory memory = kernel_memory(first_of_space(0)).value_or(KernelMemory{});
    // A thread that the root task moves in may come on top.
    require(memory.space <= memory.total / 4 + vandal_count, "a space stays within its quota");
    const Word first = random.below(vandal_count);
    for (Word i = 0; i < vandal_count; ++i) {
        static_cast<void>(delete_thread(id_of(first_vandal + (first + i) % vandal_count)));
    }
    for (Word i = 0; i < ballast; ++i) {
        require_success(delete_thread(id_of(first_ballast + i)));
    }
    require_success(delete_thread(id_of(client)));
    require_success(delete_thread(id_of(server)));
}

Word checksum_of_code() {
    Word sum = 0;
    for (Word address = Word(image_start); address < (Word(&settings) & -page_size); address += 8) {
        sum = sum * 31 + *reinterpret_cast<const volatile Word*>(address);
    }
    return sum;
}

Word pages_used() {
    return kernel_memory().value_or(KernelMemory{}).used;
}

} // namespace

extern "C" [[noreturn]] void run_rounds() {
    require(sigma0::request_range(Word(image_start), Word(image_end) - Word(image_start)),
            "sigma0 gives the image");
    require_success(activate(pager, id_of(0), pager));
    start(pager, serve_faults);
    schedule(id_of(pager), 101);

    const Word pages = pages_used();
    require(pages != 0, "the kernel counts its memory");
    Word calls = 0;
    Word round = 0;
    for (; round < least_rounds || system_clock() < settings.seconds * 1'000'000; ++round) {
        round_seed = settings.seed + round;
        const Word code = checksum_of_code();
        play_round();
        require(pages_used() == pages, "the pool is back where it began");
        require(checksum_of_code() == code, "read-only pages are unchanged");
        // A stray string may have landed on the count.
        auto& made = reinterpret_cast<Word&>(home_pages[calls_made - homes]);
        calls += made < 1'000'000 ? made : 0;
        made = 0;
    }
    serial::write_line("survived ", round, " rounds, ", calls, " actions, ", Word{exchanges},
                       " exchanges");
    end();
}

} // namespace scene
