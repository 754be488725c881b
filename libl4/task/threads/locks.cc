// The locks of <sys/lock.h>.
#include <l4/syscalls.h>

#include <cstdio>
#include <utility>

#include "libl4/task/threads/state.h"

namespace task::runtime {
namespace {

unsigned own_name() {
    return own_index() + 1;
}

void release(_LOCK_T& lock) {
    lock.__owner = 0;
    latch::give_back(lock.__state);
}

// At exit, a thread that waits for input may never give its stream back. It has left the stream in
// order, so the exiting thread uses it without the lock.
bool take_or_pass_over(_LOCK_T& lock) {
    constexpr std::int64_t pause = 1'000'000;
    while (!latch::wait_and_take(lock.__state, deadline_in(pause))) {
        const unsigned owner = std::atomic_ref(lock.__owner);
        if (owner != 0 && thread_states[owner - 1].asleep_on != 0 &&
            thread_states[owner - 1].is_interruptible) {
            return false;
        }
    }
    return true;
}

} // namespace

void share_library() {
    __libc_single_threaded = 0;
}

bool latch::wait_and_take(unsigned& word, std::int64_t deadline) {
    while (std::atomic_ref(word).exchange(wanted) != open) {
        if (!sleep_on(word, wanted, deadline)) {
            return false;
        }
    }
    return true;
}

// There is one processor. If the sleeper didn't get it now, a thread that takes the lock again and
// again would nearly always have it when the sleeper's turn came.
void latch::pass_on(const unsigned& word) {
    if (const ThreadState* sleeper = wake(word)) {
        l4::thread_switch(id_of(*sleeper));
    }
}

Unguarded::Unguarded() {
    if (library_lock.__owner == own_name()) {
        depth_ = std::exchange(library_lock.__depth, 0);
        release(library_lock);
    }
}

Unguarded::~Unguarded() {
    if (depth_ != 0) {
        latch::take(library_lock.__state);
        library_lock.__owner = own_name();
        library_lock.__depth = depth_;
    }
}

} // namespace task::runtime

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

void __libc_lock(_LOCK_T* lock) {
    using namespace task::runtime;
    Hold::take(own_state());
    if (lock->__owner != own_name()) {
        latch::take(lock->__state);
        lock->__owner = own_name();
    }
    ++lock->__depth;
}

// The caller isn't the owner if it took the lock before locks were real.
void __libc_unlock(_LOCK_T* lock) {
    using namespace task::runtime;
    if (lock->__owner == own_name()) {
        if (--lock->__depth == 0) {
            release(*lock);
        }
        Hold::drop(own_state());
    }
}

void __libc_lock_stream(FILE* stream) {
    using namespace task::runtime;
    if ((stream->_flags & __SSTR) != 0) {
        return;
    }
    ThreadState& self = own_state();
    _LOCK_T& lock = stream->_lock;
    if (self.is_exiting && lock.__owner != own_name()) {
        if (!take_or_pass_over(lock)) {
            return;
        }
        lock.__owner = own_name();
    }
    __libc_lock(&lock);
    if (self.stream == nullptr) {
        self.stream = &lock;
    }
}

void __libc_unlock_stream(FILE* stream) {
    using namespace task::runtime;
    if ((stream->_flags & __SSTR) != 0) {
        return;
    }
    ThreadState& self = own_state();
    if (self.stream == &stream->_lock && stream->_lock.__depth == 1) {
        self.stream = nullptr;
    }
    __libc_unlock(&stream->_lock);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
