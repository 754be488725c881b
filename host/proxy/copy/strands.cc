#include "host/proxy/copy/strands.h"

#include <sys/mman.h>

#include <algorithm>

// ASan has to be told when the stack changes. Without it these are null.
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);

namespace proxy::copy {
namespace {

// The first strand walks a tree as deep as a path can be long. Only what is touched takes memory.
constexpr std::size_t first_stack_bytes = 32 << 20;
constexpr std::size_t usual_stack_bytes = 512 << 10;
constexpr std::size_t guard_bytes = 64 << 10;

constexpr std::size_t most_unfinished = 16384;

Strands* running = nullptr; // makecontext passes no pointer

// Gives the stack that was left.
fs::ConstBytes note_arrival(void* notes) {
    const void* bottom = nullptr;
    std::size_t size = 0;
    if (__sanitizer_finish_switch_fiber != nullptr) {
        __sanitizer_finish_switch_fiber(notes, &bottom, &size);
    }
    return {static_cast<const std::byte*>(bottom), size};
}

void go(ucontext_t& from, const ucontext_t& to, fs::ConstBytes its_stack) {
    void* notes = nullptr;
    if (__sanitizer_start_switch_fiber != nullptr) {
        __sanitizer_start_switch_fiber(&notes, its_stack.data(), its_stack.size());
    }
    swapcontext(&from, &to);
    note_arrival(notes);
}

} // namespace

Strands::Strand::Strand(std::deque<Work>& queued, std::size_t stack_bytes) : queued(queued) {
    void* const memory = must(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0),
                              "a stack");
    stack = {static_cast<std::byte*>(memory), stack_bytes};
    must(mprotect(memory, guard_bytes, PROT_NONE), "a stack");
    getcontext(&context);
    context.uc_stack = {.ss_sp = memory, .ss_size = stack_bytes};
    makecontext(&context, enter, 0);
}

Strands::Strand::~Strand() {
    munmap(stack.data(), stack.size());
}

void Strands::enter() {
    running->scheduler_stack_ = note_arrival(nullptr);
    for (Strand& strand = *running->current_;;) {
        Work work = std::move(strand.queued.front());
        strand.queued.pop_front();
        std::exchange(work, nullptr)();
        --running->unfinished_;
        strand.awaited = nullptr;
        strand.awaits_answer = false;
        go(strand.context, running->scheduler_, running->scheduler_stack_);
    }
}

// All stacks are made here, where a failure can be thrown.
void Strands::run(Work first) {
    running = this;
    std::deque<Work> walk{std::move(first)};
    strands_.emplace_back(walk, first_stack_bytes);
    for (Lane& lane : lanes_) {
        for (unsigned count = 0; count < lane.width; ++count) {
            strands_.emplace_back(lane.queued, usual_stack_bytes);
        }
    }
    const Condition is_any_ready = [this] {
        return std::ranges::any_of(strands_, &Strand::is_ready);
    };
    for (unfinished_ = 1; unfinished_ != 0;) {
        for (Strand& strand : strands_) {
            if (strand.awaits_answer) {
                serve_(keeps_turns_ ? *strand.awaited : is_any_ready);
            }
            if (strand.is_ready()) {
                current_ = &strand;
                go(scheduler_, strand.context, strand.stack);
            }
        }
    }
    strands_.clear();
}

void Strands::queue(std::uint64_t size, Work work) {
    wait_until([this] { return unfinished_ < most_unfinished; });
    ++unfinished_;
    const auto fits = [size](const Lane& lane) { return size <= lane.largest; };
    std::ranges::find_if(lanes_, fits)->queued.push_back(std::move(work));
}

void Strands::yield() {
    suspend([] { return true; }, false);
}

void Strands::wait_until(const Condition& condition) {
    if (!condition()) {
        suspend(condition, false);
    }
}

void Strands::suspend(const Condition& condition, bool is_answer) {
    Strand& strand = *current_;
    strand.awaited = &condition;
    strand.awaits_answer = is_answer;
    go(strand.context, scheduler_, scheduler_stack_);
}

} // namespace proxy::copy
