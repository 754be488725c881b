// pthread_once, and the same for the first use of a C++ function's static variable.
#include <pthread.h>

#include "libl4/task/threads/state.h"

namespace task::runtime {
namespace {

// Compiled code tests a static's first byte, and calls only while that is 0.
enum : unsigned { not_begun = 0, done = 1, under_way = 0x100 }; // NOLINT(performance-enum-size)

// Whether it falls to the caller.
bool begin(unsigned& once) {
    for (;;) {
        unsigned found = not_begun;
        if (std::atomic_ref(once).compare_exchange_strong(found, under_way) || found == done) {
            return found == not_begun;
        }
        doze_on(once, under_way);
    }
}

void end(unsigned& once, unsigned as) {
    std::atomic_ref{once} = as;
    wake_all(once);
}

} // namespace
} // namespace task::runtime

using namespace task::runtime;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int pthread_once(pthread_once_t* once, void (*function)()) {
    if (std::atomic_ref(*once) != done && begin(*once)) {
        pthread_cleanup_push([](void* own) { end(*static_cast<unsigned*>(own), not_begun); }, once);
        function();
        pthread_cleanup_pop(0);
        end(*once, done);
    }
    return 0;
}

int __cxa_guard_acquire(unsigned* guard) {
    return begin(*guard) ? 1 : 0;
}

void __cxa_guard_release(unsigned* guard) {
    end(*guard, done);
}

void __cxa_guard_abort(unsigned* guard) {
    end(*guard, not_begun);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
