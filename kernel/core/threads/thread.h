// A thread, and the table of all threads.
#pragma once

#include "kernel/core/kip.h"
#include "kernel/core/list.h"
#include "kernel/core/memory/space.h"

namespace kernel {

enum class State : std::uint8_t {
    inactive, // has no UTCB yet
    ready = STATE_READY,
    waiting = STATE_WAITING, // to receive from `partner`
    queued,                  // among the senders of `target`
    suspended,               // in a string copy, while `peer` has a page fault served
    // Only while the kernel runs: on the list of steps still to take (see ipc.cc).
    about_to_send,
    about_to_receive,
    about_to_copy,
};

/// On whose behalf a thread is in an IPC. For all but `user` the kernel writes the message and
/// takes the answer, so the thread's message registers survive.
enum class Errand : std::uint8_t { user, start, page_fault, exception, preemption, interrupt };

/// What a ready thread has to finish in the kernel before it runs its own code (see work.h). Both
/// sides of a message work on it, so that neither can hold the other up by not being scheduled.
enum class Unfinished : std::uint8_t { nothing, unmap, sending, receiving };

/// How far an Unmap has got. Its fpages are in `Thread::message`.
struct Unmapping {
    unsigned index = 0;
    Region rest; // of that fpage
    Word accesses = 0;
};

/// How far the typed items of a message have got.
struct Progress {
    unsigned item = 0;   // the message register of the next item
    unsigned buffer = 0; // the buffer register for the next string
    Word done = 0;       // bytes of the present item
    Word total = 0;      // bytes of all strings
    Word deadline = 0;   // of the transfer; 0 until its first page fault
    bool deadline_is_senders = false;
};

struct PageFault {
    Word address = 0;
    Word access = 0;
};

/// Kept only while tracing.
struct Traced {
    Word began = 0; // the time stamp of its Ipc system call
    Word errand_began = 0;
    bool calling = false; // its request has been delivered, and not answered
};

inline constexpr Word forever = ~Word{0};
inline constexpr Word default_time_slice = 10'000;

struct Thread;

struct ThreadLinks {
    ListLinks<Thread> queue; // a ready queue, a thread's senders, or the steps of an IPC
    ListLinks<Thread> timeout;
    ListLinks<Thread> all;
};

struct QueueLinks {
    static ListLinks<Thread>& of(Thread& thread);
};
using ThreadQueue = List<Thread, QueueLinks>;

struct Thread {
    // What the fast path uses; layout.h has the offsets.
    Frame frame{.cs = USER_CODE, .rflags = x86::initial_flags, .ss = USER_DATA};
    l4::ThreadId id;
    l4::ThreadId local_id; // nil until it has a UTCB location
    l4::ThreadId partner;  // a global ID, or a wildcard
    l4::Utcb* utcb = nullptr;
    Word page_table = 0;
    Word cr0 = x86::cr0_without_fpu;
    ThreadQueue senders;
    State state = State::inactive;
    Errand errand = Errand::user;
    bool halted = false;          // finishes its IPC, but does not run
    bool timed = false;           // is in the list of timeouts
    bool is_former_payer = false; // see accounts.h
    std::uint8_t no_more_flags[3]{};
    Word entry_cr0 = x86::cr0_without_fpu; // see set_cr0
    Word thread_pointer = 0;               // if 0, %fs stays as the last thread left it
    int priority = 100;
    bool has_account = false;

    /// What it sends, safe from changes to the UTCB.
    Word message[l4::message_register_count];

    Space* space = nullptr;
    ThreadLinks links;

    // The IPC in progress.
    l4::ThreadId destination;
    l4::ThreadId sending_as; // differs from `id` when it propagates
    l4::ThreadId source;     // where the receive phase is to receive from
    l4::Timeouts timeouts;
    Thread* target = nullptr; // whose sender it is queued as, or shares an unfinished message with
    Word deadline = 0;
    // While a page fault holds up a string copy, these two name each other.
    Thread* peer = nullptr;
    bool sends_to_peer = false;
    Progress progress; // the sender's counts
    PageFault fault;
    Traced traced;
    Unfinished unfinished = Unfinished::nothing;
    Unmapping unmapping;
    bool halt_was_reported = false;

    // Scheduling; times are in microseconds.
    l4::ThreadId scheduler;
    Word time_slice = default_time_slice;
    Word turn_end = 0; // of the slice that it was preempted in; else 0
    Word total_quantum = forever;
    Word processor_time = 0;

    l4::ThreadId interrupt_handler;

    alignas(16) std::uint8_t fpu_registers[512];
    bool has_used_fpu = false;

    /// The fast path compares the receiver's `entry_cr0` with the caller's `cr0`. With a thread
    /// pointer it overflows, so that threads without one pay for no test of their own.
    void set_cr0(Word value) {
        cr0 = value;
        entry_cr0 = thread_pointer != 0 ? Word{1} << 63 : value;
    }

    [[nodiscard]] bool can_run() const {
        return state == State::ready && (!halted || unfinished != Unfinished::nothing);
    }
    [[nodiscard]] bool has_unfinished_message() const { return unfinished >= Unfinished::sending; }
    [[nodiscard]] bool is_interrupt() const { return id.number() < interrupt_count; }
    /// The ID that `observer` knows it by.
    [[nodiscard]] l4::ThreadId id_for(const Thread& observer) const {
        return space == observer.space && utcb != nullptr ? local_id : id;
    }
};

inline ListLinks<Thread>& QueueLinks::of(Thread& thread) {
    return thread.links.queue;
}

struct AllLinks {
    static ListLinks<Thread>& of(Thread& thread) { return thread.links.all; }
};

static_assert(THREAD_NUMBER_BITS >= 16);
static_assert(offsetof(Thread, frame.rcx) == FRAME_RCX);
static_assert(offsetof(Thread, frame.rdx) == FRAME_RDX);
static_assert(offsetof(Thread, frame.rsi) == FRAME_RSI);
static_assert(offsetof(Thread, frame.rdi) == FRAME_RDI);
static_assert(offsetof(Thread, frame.r8) == FRAME_R8);
static_assert(offsetof(Thread, frame.vector) == FRAME_VECTOR);
static_assert(offsetof(Thread, frame.rip) == FRAME_RIP);
static_assert(offsetof(Thread, frame.rflags) == FRAME_RFLAGS);
static_assert(offsetof(Thread, frame.rsp) == FRAME_RSP);
static_assert(offsetof(Thread, id) == THREAD_ID);
static_assert(offsetof(Thread, local_id) == THREAD_LOCAL_ID);
static_assert(offsetof(Thread, partner) == THREAD_PARTNER);
static_assert(offsetof(Thread, utcb) == THREAD_UTCB);
static_assert(offsetof(Thread, page_table) == THREAD_PAGE_TABLE);
static_assert(offsetof(Thread, cr0) == THREAD_CR0);
static_assert(offsetof(Thread, senders) == THREAD_SENDERS);
static_assert(offsetof(Thread, state) == THREAD_STATE);
static_assert(offsetof(Thread, no_more_flags[2]) == THREAD_STATE + 7);
static_assert(offsetof(Thread, entry_cr0) == THREAD_ENTRY_CR0);
static_assert(offsetof(Thread, thread_pointer) == THREAD_POINTER);
static_assert(offsetof(Thread, priority) == THREAD_PRIORITY);
static_assert(offsetof(Thread, message) == THREAD_MESSAGE);
static_assert(sizeof(Thread::message) >= SHORT_STRING);
static_assert(offsetof(l4::Utcb, buffers_descending[l4::buffer_register_count - 1]) == UTCB_BR0);
static_assert(offsetof(l4::Utcb, mr[8]) == UTCB_MR8);

extern "C" {
/// The thread that entered the kernel; null in the idle loop.
extern Thread* current;
extern ShortPointer<Thread> thread_table[thread_number_limit];
}
extern List<Thread, AllLinks> all_threads;

namespace threads {

/// Null for anything but the global ID of a thread that exists.
inline Thread* find(l4::ThreadId id) {
    Thread* thread = thread_table[id.number() % thread_number_limit];
    return thread != nullptr && thread->id == id ? thread : nullptr;
}

Thread* find_local(l4::ThreadId id, const Space* space);

/// Also takes a local ID of the space of `observer`.
inline Thread* find(l4::ThreadId id, const Thread& observer) {
    return id.is_global() ? find(id) : find_local(id, observer.space);
}

/// An inactive thread with no space, under a free number. Null when memory has run out.
[[nodiscard]] Thread* create(l4::ThreadId id);
/// Not the current thread.
void destroy(Thread& thread);

void move_to(Thread& thread, Space& space);
/// Gives it a fresh UTCB, which `utcb` is the kernel's view of.
void install_utcb(Thread& thread, l4::Utcb& utcb);

/// sigma0 gives device memory to whoever asks, so it is closed to ordinary spaces when ports are.
[[nodiscard]] bool may_reach(const Thread& sender, const Thread& receiver);

/// No processor has that mode within long mode, but QEMU 7.2's 32-bit IRET lets a user enter it,
/// with segments and an IOPL of its choice. For the current thread, as it enters the kernel.
void undo_virtual_8086(Thread& thread);

/// From now on, unprivileged spaces have only the ports that were opened to them.
void control_ports();

/// Sets the SpaceControl word of a space, and with it whether its threads have accounts.
void set_space_control(Space& space, Word control);

} // namespace threads
} // namespace kernel
