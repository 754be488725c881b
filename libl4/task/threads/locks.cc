// The locks of <sys/lock.h>.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "libl4/task/runtime.h"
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
            thread_states[owner - 1].alert != Alert::no) {
            return false;
        }
    }
    return true;
}

// It leaves no hole, since no server waits for a fault on a buffer in the stack.
bool grow(Range& unused, l4::Word address) {
    const l4::Word start = std::max(address & ~(stack_step - 1), unused.start);
    if (!commit(bytes_of({start, unused.end() - start}))) {
        return false;
    }
    unused.size = start - unused.start;
    return true;
}

} // namespace

void share_library() {
    __libc_single_threaded = 0;
    unguarded_descriptors = 0;
}

bool latch::wait_and_take(unsigned& word, std::int64_t deadline, bool runs_handlers) {
    while (std::atomic_ref(word).exchange(wanted) != open) {
        if (runs_handlers ? !doze_on(word, wanted, deadline)
                          : sleep_on(word, wanted, deadline) == Woken::overdue) {
            return false;
        }
    }
    return true;
}

// A region's code is the client library's, so it needs the library's lock. The thread that faulted
// may hold that. If another does, the pager can't wait long, since that one may need it next.
std::optional<PagedRegion::Answer> answer_in_arena(l4::ThreadId faulter, l4::Word address,
                                                   l4::Word access) {
    constexpr std::int64_t patience = 1'000'000;
    const PagedRegion::Answer try_again{.resolved = true};
    if (__libc_single_threaded != 0 || !layout::arena.contains(address)) {
        return PagedRegion::dispatch(address, access);
    }
    for (ThreadState& thread : thread_states) {
        if (thread.unused_stack.contains(address)) {
            return grow(thread.unused_stack, address) ? std::optional(try_again) : std::nullopt;
        }
    }
    const unsigned lender = thread_index(l4::global_id_of(faulter).raw) + 1;
    const bool is_lent = library_lock.__owner == lender;
    if (!is_lent && !latch::try_take(library_lock.__state) &&
        !latch::wait_and_take(library_lock.__state, deadline_in(patience))) {
        return try_again;
    }
    library_lock.__owner = own_name();
    ++library_lock.__depth;
    const auto answer = PagedRegion::dispatch(address, access);
    --library_lock.__depth;
    if (is_lent) {
        library_lock.__owner = lender;
    } else {
        release(library_lock);
    }
    return answer;
}

void abandon_locks() {
    ThreadState& self = own_state();
    if (_LOCK_T* lock = std::exchange(self.stream, nullptr)) {
        lock->__depth = 0;
        release(*lock);
    }
    self.holds = 0;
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
    // Its owner may be waiting for input, so handlers run meanwhile if nothing else is held.
    const bool runs_handlers = self.holds == 0;
    const Hold hold;
    if (lock.__owner != own_name() && !latch::try_take(lock.__state) &&
        !(self.is_exiting ? take_or_pass_over(lock)
                          : latch::wait_and_take(lock.__state, never, runs_handlers))) {
        return;
    }
    lock.__owner = own_name();
    __libc_lock(&lock);
    if (self.stream == nullptr && lock.__depth == 1) {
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

// These lock even with one thread, since another may start meanwhile, and put no handler off.
void flockfile(FILE* stream) {
    using namespace task::runtime;
    _LOCK_T& lock = stream->_lock;
    if (ftrylockfile(stream) != 0) {
        const Hold hold;
        latch::wait_and_take(lock.__state, never, true);
        lock.__owner = own_name();
        lock.__depth = 1;
    }
}

int ftrylockfile(FILE* stream) {
    using namespace task::runtime;
    if (__libc_single_threaded != 0) {
        static_cast<void>(
            std::ferror(stream)); // stdio's first call resets the standard streams' locks
    }
    const Hold hold;
    _LOCK_T& lock = stream->_lock;
    if (lock.__owner != own_name() && !latch::try_take(lock.__state)) {
        return -1;
    }
    lock.__owner = own_name();
    ++lock.__depth;
    return 0;
}

void funlockfile(FILE* stream) {
    using namespace task::runtime;
    const Hold hold;
    if (stream->_lock.__owner == own_name() && --stream->_lock.__depth == 0) {
        release(stream->_lock);
    }
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
