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

// More would push small files' bytes out of the tree's read-ahead.
constexpr std::uint64_t most_strands = 16;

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

Strands::Strand::Strand(std::size_t stack_bytes) {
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

// A stack serves one strand after another.
void Strands::enter() {
    running->scheduler_stack_ = note_arrival(nullptr);
    for (Strand& strand = running->current_.front();;) {
        std::exchange(strand.work, nullptr)();
        running->load_ -= strand.weight;
        strand.awaited = nullptr;
        go(strand.context, running->scheduler_, running->scheduler_stack_);
    }
}

void Strands::add(std::uint64_t weight, Work work) {
    spare_.front().work = std::move(work);
    load_ += spare_.front().weight = weight;
    queue_.splice(queue_.end(), spare_, spare_.begin());
}

// All stacks are made here, where a failure can be thrown.
void Strands::run(Work first) {
    running = this;
    spare_.emplace_back(first_stack_bytes);
    add(0, std::move(first));
    while (spare_.size() < most_strands) {
        spare_.emplace_back(usual_stack_bytes);
    }
    while (!queue_.empty()) {
        current_.splice(current_.end(), queue_, queue_.begin());
        Strand& strand = current_.front();
        if (strand.awaited != nullptr && strand.awaits_answer) {
            serve_(*strand.awaited);
        }
        if (strand.awaited == nullptr || (*strand.awaited)()) {
            go(scheduler_, strand.context, strand.stack);
        }
        std::list<Strand>& next = strand.awaited != nullptr ? queue_ : spare_;
        next.splice(next.end(), current_);
    }
}

void Strands::start(std::uint64_t weight, Work work) {
    weight = std::clamp(weight, capacity / most_strands, capacity);
    wait_until([&] { return wanting_solitude_ == 0 && load_ + weight <= capacity; });
    add(weight, std::move(work));
}

void Strands::go_alone() {
    Strand& strand = current_.front();
    load_ -= strand.weight;
    ++wanting_solitude_;
    wait_until([this] { return load_ == 0; });
    --wanting_solitude_;
    load_ = strand.weight = capacity;
}

void Strands::wait_until(const Condition& condition) {
    if (!condition()) {
        suspend(condition, false);
    }
}

void Strands::suspend(const Condition& condition, bool is_answer) {
    Strand& strand = current_.front();
    strand.awaited = &condition;
    strand.awaits_answer = is_answer;
    go(strand.context, scheduler_, scheduler_stack_);
}

} // namespace proxy::copy
