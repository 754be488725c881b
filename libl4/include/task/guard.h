// How the client libraries are shared between threads and signal handlers. One lock covers all
// their state. Each C function of the POSIX library takes it, and lets go of it only to wait for
// something that may never come:
//
//     ssize_t read_pipe(int descriptor, ...) {
//         const task::Guard guard;
//         for (;;) {
//             ... look the descriptor up, and return if there are bytes ...
//             if (task::wait_in([&] { server.wait_until_readable(id); }) == Wait::interrupted) {
//                 return set_errno(EINTR);
//             }
//         }
//     }
#pragma once

#include <sys/lock.h>

#include <cstdint>

namespace task {

inline _LOCK_T library_lock{};

// Holds that lock, and puts this thread's signal handlers off until the last Guard has ended.
// Guards nest. In a program with one thread and no handler, a Guard only tests a flag.
class Guard {
public:
    Guard() { __lock_acquire(library_lock); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { __lock_release(library_lock); }
};

// The descriptors that may be used without a Guard: all, or none. read and write compare with this
// in place of the table's size, and so don't even pay for the flag.
inline constexpr unsigned all_descriptors = 1024;
inline unsigned unguarded_descriptors = all_descriptors;

// Ends the calling thread if it has been cancelled, and is in no other call of a library.
void cancellation_point();

enum class Wait : std::uint8_t {
    over,        // no handler cut it short
    restartable, // handlers did, all of them with SA_RESTART
    interrupted, // one without SA_RESTART did
};

// The waits let go of the lock, however many Guards hold it, and take it again. So anything may
// have changed when they return. Handlers run inside them, and the thread can be cancelled there,
// so they may not return at all: own nothing across one, and look descriptors up again afterwards.

[[nodiscard]] Wait wait_for(std::int64_t nanoseconds);

// `call` makes one IPC, uses nothing that the lock covers, and touches no absent page. A signal may
// abort that IPC or have it skipped, so it must be one that can be lost and repeated. Its result
// counts only if the wait is `over`.
[[nodiscard]] Wait wait_in(void (*call)(void*), void* argument);

template <typename Call>
[[nodiscard]] Wait wait_in(Call call) {
    return wait_in([](void* own) { (*static_cast<Call*>(own))(); }, &call);
}

} // namespace task
