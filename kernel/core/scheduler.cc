#include "kernel/core/scheduler.h"

#include "kernel/core/cpu.h"
#include "kernel/core/ipc.h"
#include "kernel/core/timeouts.h"

extern "C" {
[[noreturn]] void enter_user(const kernel::Frame& frame);
/// -1 while no thread is queued.
int highest_ready_priority = -1;
}

namespace kernel::scheduler {
namespace {

constinit ThreadQueue queues[highest_priority + 1];
Word occupied[(highest_priority + 1) / 64]; // a bit for each queue

/// The first thread to become ready during this stay in the kernel. It is in no queue yet.
Thread* woken;

/// ThreadSwitch has already made its choice the current thread.
bool favoured;

Word slice_start;
Word slice_end;

bool is_queued(const Thread& thread) {
    return thread.state == State::ready && thread.links.queue.next != nullptr;
}

void enqueue(Thread& thread, bool at_front = false) {
    ThreadQueue& queue = queues[thread.priority];
    queue.insert_before(at_front ? queue.first() : nullptr, thread);
    occupied[thread.priority / 64] |= Word{1} << thread.priority % 64;
    if (thread.priority > highest_ready_priority) {
        highest_ready_priority = thread.priority;
    }
}

void dequeue(Thread& thread) {
    queues[thread.priority].remove(thread);
    if (!queues[thread.priority].empty()) {
        return;
    }
    occupied[thread.priority / 64] &= ~(Word{1} << thread.priority % 64);
    highest_ready_priority = -1;
    for (int word = highest_priority / 64; word >= 0 && highest_ready_priority < 0; --word) {
        if (occupied[word] != 0) {
            highest_ready_priority = word * 64 + 63 - __builtin_clzll(occupied[word]);
        }
    }
}

/// Takes the time since the last charge from the current thread's total quantum.
void charge_current(Word now) {
    if (current != nullptr && current->total_quantum != forever) {
        const Word used = now - slice_start;
        current->total_quantum -= used < current->total_quantum ? used : current->total_quantum;
    }
    slice_start = now;
}

void start_slice(Thread& thread) {
    const Word now = clock::now();
    charge_current(now);
    Word length = thread.slice_left != 0 ? thread.slice_left : thread.time_slice;
    // An endless slice comes in pieces, so that a thread that borrows it does not keep it for ever.
    length = length == forever ? default_time_slice : length;
    length = length < thread.total_quantum ? length : thread.total_quantum;
    thread.slice_left = 0;
    slice_end = now + length;
    clock::interrupt_by(slice_end);
}

/// Null if no thread can run.
Thread* choose() {
    Thread* next = current != nullptr && current->can_run() ? current : nullptr;
    if (Thread* other = woken; other != nullptr) {
        woken = nullptr;
        if (next == nullptr && current != nullptr && other->priority >= highest_ready_priority) {
            return other;
        }
        enqueue(*other);
    }
    if (next != nullptr) {
        if (next->priority >= highest_ready_priority) {
            return next;
        }
        next->slice_left = slice_left(*next);
        enqueue(*next, next->slice_left != 0);
    }
    if (highest_ready_priority < 0) {
        return nullptr;
    }
    next = queues[highest_ready_priority].first();
    dequeue(*next);
    start_slice(*next);
    return next;
}

/// The current thread goes behind its equals, and counts as having left the processor.
void end_turn() {
    if (woken != nullptr) {
        enqueue(*woken);
        woken = nullptr;
    }
    if (current->can_run()) {
        enqueue(*current);
    }
    current = nullptr;
}

} // namespace

void update(Thread& thread) {
    if (!thread.can_run()) {
        withdraw(thread);
    } else if (&thread == current || &thread == woken || is_queued(thread)) {
        return;
    } else if (woken == nullptr) {
        woken = &thread;
    } else {
        enqueue(thread);
    }
}

void withdraw(Thread& thread) {
    if (&thread == woken) {
        woken = nullptr;
    } else if (is_queued(thread)) {
        dequeue(thread);
    }
}

void set_priority(Thread& thread, int priority) {
    withdraw(thread);
    thread.priority = priority;
    update(thread);
}

void yield_to(Thread* thread) {
    const bool donating = thread != nullptr && thread != current && thread->can_run();
    charge_current(clock::now());
    if (current->total_quantum == 0) {
        ipc::report_preemption(*current);
    }
    end_turn();
    if (donating) {
        // It runs whatever its priority, until it next enters the kernel.
        withdraw(*thread);
        current = thread;
        favoured = true;
    }
}

Word slice_left(const Thread& thread) {
    if (&thread != current) {
        return thread.slice_left != 0 ? thread.slice_left : thread.time_slice;
    }
    const Word now = clock::now();
    return thread.time_slice == forever ? forever : slice_end - (now < slice_end ? now : slice_end);
}

void handle_timer() {
    clock::note_interrupt();
    const Word now = clock::now();
    while (timeouts::earliest() <= now) {
        ipc::time_out(*timeouts::pending.first());
    }
    if (current != nullptr && now >= slice_end) {
        charge_current(now);
        if (current->time_slice == forever && current->total_quantum != 0) {
            start_slice(*current);
        } else {
            yield_to(nullptr);
        }
    }
    clock::interrupt_by(timeouts::earliest());
    if (current != nullptr) {
        clock::interrupt_by(slice_end);
    }
}

void run() {
    Thread* next = favoured ? current : choose();
    favoured = false;
    while (next == nullptr) {
        charge_current(clock::now());
        current = nullptr;
        asm volatile("sti; hlt; cli" : : : "memory");
        next = choose();
    }
    current = next;
    local_id_page[0] = next->local_id.raw;
    if (x86::read_cr3() != next->page_table) {
        x86::write_cr3(next->page_table);
    }
    if (x86::read_cr0() != next->cr0) {
        x86::write_cr0(next->cr0);
    }
    cpu::repair_gs();
    enter_user(next->frame);
}

} // namespace kernel::scheduler
