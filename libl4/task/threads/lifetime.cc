// A POSIX thread's start and end. It has one reservation:
//
//     | a gap | its stack, which gets memory as it is touched | Home | its thread block |
//
// No thread can give back the stack that it runs on, so one that ends leaves its Home on a list.
// The next pthread_create or pthread_join clears that list.
#include <l4/syscalls.h>
#include <protocol/task.h>
#include <sys/reent.h>
#include <task/memory.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "libl4/task/runtime.h"
#include "libl4/task/signals/signals.h"
#include "libl4/task/threads/posix_thread.h"
#include "libl4/task/threads/thread_locals.h"

namespace task::runtime {
namespace {

constexpr std::size_t least_gap = layout::mib; // so that a large frame doesn't step over it

struct Home {
    _reent library; // first, so that a thread finds its Home by _REENT
    std::span<std::byte> memory;
    std::span<std::byte> stack;
    Range unused_stack; // none of one that the caller brought
    std::span<std::byte> block;
    l4::ThreadId id;
    std::atomic<bool> is_left;
    Home* next;
};

// On the creator's stack, until `has_started`.
struct Start {
    void* (*function)(void*);
    void* argument;
    PosixThread* thread;
    Home* home;
    std::uint64_t blocked;
    unsigned has_started;
};

// Under threads_lock.
Home* left_homes = nullptr;
unsigned running = 1;

Home* make_home(const pthread_attr_t& attributes) {
    const bool has_stack = attributes.__stack != nullptr;
    const std::size_t stack_size = has_stack ? 0 : round_up(attributes.__stack_size, page_size);
    const std::size_t gap = round_up(std::max(attributes.__guard_size, least_gap), page_size);
    const std::size_t top = round_up(sizeof(Home), page_size) + thread_block_size();
    if (std::max(attributes.__stack_size, attributes.__guard_size) > layout::arena.size) {
        return nullptr;
    }
    const std::span<std::byte> memory = reserve(gap + stack_size + top);
    if (memory.empty() || !commit(memory.last(top + std::min(stack_size, stack_step)))) {
        release(memory);
        return nullptr;
    }
    Home* home = std::construct_at(reinterpret_cast<Home*>(memory.last(top).data()));
    home->memory = memory;
    home->block = memory.last(thread_block_size());
    home->stack =
        has_stack ? std::span(static_cast<std::byte*>(attributes.__stack), attributes.__stack_size)
                  : memory.subspan(gap, stack_size);
    home->unused_stack = {reinterpret_cast<l4::Word>(home->stack.data()),
                          stack_size - std::min(stack_size, stack_step)};
    return home;
}

// newlib 3 would give each thread standard streams of its own, and every newlib would close streams
// with the thread's state.
void share_streams(auto& library, bool shares) {
    library._stdin = _impure_ptr->_stdin;
    library._stdout = _impure_ptr->_stdout;
    library._stderr = _impure_ptr->_stderr;
    library.__cleanup = shares ? _impure_ptr->__cleanup : nullptr;
    if constexpr (requires { library.__sdidinit; }) {
        library.__sdidinit = shares ? 1 : 0;
    }
}

// newlib's own function overlooks the powers of five that strtod keeps.
void reclaim(_reent& library) {
    for (_Bigint* power = std::exchange(_REENT_MP_P5S(&library), nullptr); power != nullptr;) {
        std::free(std::exchange(power, power->_next));
    }
    share_streams(library, false);
    _reclaim_reent(&library);
}

// A thread is past its last use of the lock by the time that another finds its Home on the list.
void clear_homes() {
    const Locked locked{threads_lock};
    while (left_homes != nullptr) {
        const Home& home = *std::exchange(left_homes, left_homes->next);
        while (!home.is_left) {
            switch_to(home.id);
        }
        std::construct_at(&thread_states[thread_index(home.id.raw)]); // for the next with this ID
        static_cast<void>(protocol::Task::Client{root()}.end_thread(home.id.raw));
        release(home.memory);
    }
}

[[noreturn]] void run(void* argument) {
    Start& start = *static_cast<Start*>(argument);
    const Start own = start;
    adopt_thread();
    ThreadState& self = own_state();
    Home& home = *own.home;
    self.unused_stack = home.unused_stack;
    home.id = l4::myself();
    l4::utcb().thread_word_0 =
        reinterpret_cast<l4::Word>(&home.library) - reinterpret_cast<l4::Word>(_impure_ptr);
    install_thread_block(home.block);
    {
        const Locked locked{threads_lock};
        self.posix = own.thread;
        own.thread->state = &self;
        self.blocked = own.blocked;
        self.takes_signals = true;
        ++running;
        std::atomic_ref(start.has_started) = 1;
        wake(start.has_started);
    }
    pthread_exit(own.function(own.argument));
}

void prepare_for_threads() {
    static bool is_prepared = false;
    if (!std::exchange(is_prepared, true)) {
        static_cast<void>(std::ferror(stdout)); // which sets the standard streams up
        std::atexit([] { own_state().is_exiting = true; });
        share_library();
    }
}

int create(pthread_t& id, const pthread_attr_t& attributes, void* (*function)(void*),
           void* argument) {
    if (!check_thread_locals_are_private()) {
        return ENOTSUP;
    }
    prepare_for_threads();
    const Hold hold;
    clear_homes();
    std::unique_ptr<PosixThread> thread(new (std::nothrow) PosixThread{
        .is_detached = attributes.__detach_state == PTHREAD_CREATE_DETACHED});
    Home* home = thread != nullptr ? make_home(attributes) : nullptr;
    if (home == nullptr) {
        return EAGAIN;
    }
    _REENT_INIT_PTR(&home->library);
    share_streams(home->library, true);
    id = reinterpret_cast<pthread_t>(thread.get());
    Start start{function, argument, thread.get(), home, own_state().blocked, 0};
    if (!start_thread(run, &start, home->stack)) {
        release(home->memory);
        return EAGAIN;
    }
    static_cast<void>(thread.release());
    while (std::atomic_ref(start.has_started) == 0) {
        sleep_on(start.has_started, 0);
    }
    return 0;
}

// Under threads_lock. The main thread's isn't from the heap.
void forget(PosixThread& thread) {
    if (thread_states[0].posix != &thread) {
        delete &thread;
    }
}

[[noreturn]] void end_own_thread(void* result) {
    ThreadState& self = own_state();
    PosixThread& thread = own_thread();
    self.defers_cancellation = true;
    abandon_locks();
    while (thread.cleanups != nullptr) {
        __pthread_cleanup_pop(1);
    }
    destroy_own_values();

    Hold::take(self);
    Home* home = _REENT != _impure_ptr ? reinterpret_cast<Home*>(_REENT) : nullptr;
    threads_lock.lock();
    if (--running == 0) {
        threads_lock.unlock();
        Hold::drop(self);
        std::exit(0);
    }
    self.takes_signals = false;
    signals::follow_masks();
    if (home != nullptr) {
        reclaim(home->library);
        home->next = std::exchange(left_homes, home);
    }
    thread.state = nullptr;
    thread.result = result;
    if (thread.is_detached) {
        forget(thread);
    } else {
        std::atomic_ref(thread.has_ended) = 1;
        wake(thread.has_ended);
    }
    threads_lock.unlock();
    if (home != nullptr) {
        home->is_left = true;
    }
    for (;;) {
        l4::sleep(l4::Time::never());
    }
}

int claim(PosixThread& thread, bool PosixThread::* as) {
    if (thread.is_detached || thread.has_joiner) {
        return EINVAL;
    }
    thread.*as = true;
    return 0;
}

} // namespace
} // namespace task::runtime

using namespace task::runtime;

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) {
    pthread_attr_t usual;
    pthread_attr_init(&usual);
    return create(*thread, attributes != nullptr ? *attributes : usual, function, argument);
}

void pthread_exit(void* result) {
    end_own_thread(result);
}

int pthread_join(pthread_t id, void** result) {
    PosixThread& thread = thread_at(id);
    if (id == pthread_self()) {
        return EDEADLK;
    }
    if (const Locked locked{threads_lock};
        const int error = claim(thread, &PosixThread::has_joiner)) {
        return error;
    }
    pthread_cleanup_push([](void* own) { static_cast<PosixThread*>(own)->has_joiner = false; },
                         &thread);
    for (attend(); std::atomic_ref(thread.has_ended) == 0; attend()) {
        sleep_on(thread.has_ended, 0, never, Alert::for_all);
    }
    pthread_cleanup_pop(0);
    if (result != nullptr) {
        *result = thread.result;
    }
    const Locked locked{threads_lock};
    forget(thread);
    clear_homes();
    return 0;
}

int pthread_detach(pthread_t id) {
    PosixThread& thread = thread_at(id);
    const Locked locked{threads_lock};
    const int error = claim(thread, &PosixThread::is_detached);
    if (error == 0 && thread.has_ended != 0) {
        forget(thread);
    }
    return error;
}

int pthread_cancel(pthread_t id) {
    share_library();
    end_cancelled = [] { end_own_thread(PTHREAD_CANCELED); };
    const Locked locked{threads_lock};
    if (ThreadState* thread = thread_at(id).state) {
        thread->is_cancelled = true;
        rouse(*thread);
    }
    return 0;
}
}
