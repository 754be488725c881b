#include "tests/kernel/guest/harness.h"

#include "kernel/common/log.h"

extern "C" {
extern char image_start[], image_end[];
extern const test::Case cases_start[], cases_end[];
void thread_entry();
}

asm(".pushsection .text; .globl _start;"
    "_start: mov $root_stack, %esp; call run_cases;"
    "thread_entry: pop %rdi; pop %rsi; call run_thread;"
    ".bss; .balign 16; .skip 32768; root_stack:"
    ".popsection");

namespace test {
namespace {

constexpr Word slot_count = 16;
constexpr Word stack_words = 1024;
constexpr Word finished_label = 0xD0E;

alignas(16) Word stacks[slot_count][stack_words];
Word threads_alive;
Word version = 1;
ThreadId pager;
const char* first_failure;

void serve_faults(void* /*unused*/) {
    for (;;) {
        const auto [client, tag] = wait();
        const Word address = utcb().mr[1];
        Word source = address;
        if (address < Word(image_start) || address >= Word(image_end)) {
            faults = {faults.count + 1, address, page_fault::access(tag), utcb().mr[2]};
            if (address - lazy >= backing_size) {
                continue;
            }
            source = Word(backing) + address - lazy;
        }
        send_item(client, MapItem::map(Fpage::make(source, page_bits, rights::all), address));
    }
}

} // namespace

void check(bool holds, const char* text) {
    if (!holds && first_failure == nullptr) {
        first_failure = text;
    }
}

Thread::Thread(Place place, void (*body)(void*), void* argument, Word space_flags)
    : id(ThreadId::global(100 + threads_alive, version += 2)) {
    const Word slot = threads_alive++;
    const ThreadId space = place == own_space ? id : root();
    if (place == own_space) {
        CHECK(thread_control(id, id, root(), ThreadId::nil()) == Error::none);
        CHECK(space_control(id, space_flags, kip_area, utcb_area) == Error::none);
    }
    const Word location = utcb_area.base() + (slot + 1) * utcb_size;
    CHECK(thread_control(id, space, root(), root(), location) == Error::none);
    Word* stack = &stacks[slot][stack_words - 2];
    stack[0] = Word(body);
    stack[1] = Word(argument);
    CHECK(!start_thread(id, Word(thread_entry), Word(stack)).failed());
    exchange_registers(id, {.control = exchange::set_pager, .pager = pager});
}

Thread::~Thread() {
    const Error error = delete_thread(id);
    CHECK(error == Error::none || error == Error::bad_thread); // a case may have deleted it
    --threads_alive;
}

void Thread::join() const {
    const Tag tag = receive(id, patience);
    CHECK(!tag.failed() && tag.label() == finished_label);
}

ThreadState Thread::settle() const {
    while (schedule(id) == ThreadState::running) {
        sleep(moment);
    }
    return schedule(id);
}

extern "C" void run_thread(void (*body)(void*), void* argument) {
    body(argument);
    call(root(), Registers{{Tag::make(finished_label).raw}});
}

extern "C" void run_cases() {
    CHECK(sigma0::request_range(Word(image_start), Word(image_end) - Word(image_start)));
    schedule(root(), root_priority);
    const Thread pager_thread(same_space, serve_faults, nullptr);
    pager = pager_thread.id;
    schedule(pager, root_priority + 1);
    for (const Case* next = cases_start; next != cases_end; ++next) {
        faults = {};
        utcb().accept(Acceptor::untyped_only());
        next->run();
        if (first_failure == nullptr) {
            serial::write_line("ok ", next->name);
        } else {
            serial::write_line("FAILED ", next->name, ": ", first_failure);
        }
        first_failure = nullptr;
    }
    serial::write_line("ran ", Word(cases_end - cases_start), " cases");
    write_port(0xCF9, 6); // reset
    sleep(Time::never());
}

} // namespace test
