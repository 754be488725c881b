#include "kernel/core/threads/scheduler.h"

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/cpu.h"
#include "kernel/core/threads/accounts.h"
#include "kernel/core/threads/thread_control.h"
#include "kernel/core/threads/timeouts.h"

extern "C" {
[[noreturn]] void enter_user(const kernel::Frame& frame);
/// The lowest priority to which an IPC may pass the processor, ahead of the ready queues.
int handover_priority;
}

namespace kernel::scheduler {
namespace {

constinit ThreadQueue queues[highest_priority + 1];
Word occupied[(highest_priority + 1) / 64]; // a bit for each queue
int highest_ready_priority = -1;            // -1 while no thread is queued

/// A slice ran out above this priority, whose queue has had no turn since; else -1.
int overdue_priority = -1;

/// The first thread to become ready during this stay in the kernel. It is in no queue yet.
Thread* woken;

/// ThreadSwitch has already made its choice the current thread.
bool favoured;

Word slice_start;
Word slice_end;

bool is_queued(const Thread& thread) {
    return thread.state == State::ready && thread.links.queue.next != nullptr;
}

void update_handover() {
    handover_priority =
        highest_ready_priority > overdue_priority ? highest_ready_priority : overdue_priority + 1;
}

/// For a thread that is in no queue.
void note_end_of_slice(const Thread& thread) {
    if (highest_ready_priority < thread.priority) {
        overdue_priority = highest_ready_priority;
        update_handover();
    }
}

void enqueue(Thread& thread, bool at_front = false) {
    ThreadQueue& queue = queues[thread.priority];
    queue.insert_before(at_front ? queue.first() : nullptr, thread);
    occupied[thread.priority / 64] |= Word{1} << thread.priority % 64;
    if (thread.priority > highest_ready_priority) {
        highest_ready_priority = thread.priority;
        update_handover();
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
    update_handover();
}

/// Takes the time since the last charge from the current thread's total quantum.
void charge_current(Word now) {
    if (current != nullptr && current->total_quantum != forever) {
        const Word used = now - slice_start;
        current->total_quantum -= used < current->total_quantum ? used : current->total_quantum;
    }
    slice_start = now;
}

void start_slice(Thread& thread, Word now) {
    charge_current(now);
    Word length = thread.turn_end != 0 ? thread.turn_end - now : thread.time_slice;
    // An endless slice comes in pieces, so that a thread that borrows it does not keep it for ever.
    length = length == forever ? default_time_slice : length;
    length = length < thread.total_quantum ? length : thread.total_quantum;
    thread.turn_end = 0;
    slice_end = now + length;
    clock::interrupt_by(slice_end);
}

Thread& start_next_turn() {
    const Word now = clock::now();
    accounts::close(now);
    for (;;) {
        Thread& next = *queues[highest_ready_priority].first();
        dequeue(next);
        if (next.turn_end == 0 || now < next.turn_end) {
            if (next.priority <= overdue_priority) {
                overdue_priority = -1;
                update_handover();
            }
            start_slice(next, now);
            return next;
        }
        next.turn_end = 0;
        note_end_of_slice(next);
        enqueue(next);
    }
}

/// Null if no thread can run.
Thread* choose() {
    Thread* next = current != nullptr && current->can_run() ? current : nullptr;
    if (Thread* other = woken; other != nullptr) {
        woken = nullptr;
        if (next == nullptr && current != nullptr && other->priority >= handover_priority) {
            return other;
        }
        enqueue(*other);
    }
    if (next != nullptr) {
        if (next->priority >= highest_ready_priority) {
            return next;
        }
        next->turn_end = next->time_slice == forever ? 0 : slice_end;
        enqueue(*next, true);
    }
    return highest_ready_priority < 0 ? nullptr : &start_next_turn();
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

/// Makes a thread that can run the current one, waiting for one if need be.
[[gnu::always_inline]] inline void select_current() {
    Thread* next = favoured ? current : choose();
    favoured = false;
    while (next == nullptr) {
        const Word now = clock::now();
        charge_current(now);
        accounts::close(now);
        current = nullptr;
        asm volatile("sti; hlt; cli" : : : "memory");
        next = choose();
    }
    current = next;
    work::renew();
}

/// Does one stay's worth of the current thread's unfinished work.
[[gnu::noinline]] void carry_on() {
    if (current->unfinished == Unfinished::unmap) {
        continue_unmap(*current);
    } else {
        ipc::continue_message(*current);
    }
    if (current != nullptr && current->unfinished != Unfinished::nothing) {
        asm volatile("sti; nop; cli" : : : "memory");
    }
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
    if (current->total_quantum == 0 && current->unfinished == Unfinished::nothing) {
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
    const Word end = &thread == current ? slice_end : thread.turn_end;
    if (end == 0 || thread.time_slice == forever) {
        return thread.time_slice;
    }
    const Word now = clock::now();
    return now < end ? end - now : 0;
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
            start_slice(*current, now);
        } else {
            note_end_of_slice(*current);
            yield_to(nullptr);
        }
    }
    clock::interrupt_by(timeouts::earliest());
    if (current != nullptr) {
        clock::interrupt_by(slice_end);
    }
}

void run() {
    for (;;) {
        select_current();
        if (current->unfinished == Unfinished::nothing) [[likely]] {
            break;
        }
        carry_on();
    }
    Thread* next = current;
    accounts::note(*next);
    local_id_page[0] = next->local_id.raw;
    if (x86::read_cr3() != next->page_table) {
        x86::write_cr3(next->page_table);
    }
    if (x86::read_cr0() != next->cr0) {
        x86::write_cr0(next->cr0);
    }
    cpu::repair_gs();
    if (next->thread_pointer != 0) {
        x86::write_msr(FS_BASE_REGISTER, next->thread_pointer);
    }
    enter_user(next->frame);
}

} // namespace kernel::scheduler
