// pthread_once, and the same for the first use of a C++ function's static variable.
#include <pthread.h>

#include "libl4/task/threads/state.h"

// Only a program that can throw links these, and only such a one needs them.
asm(".weak __gxx_personality_v0, _Unwind_Resume");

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

// If the function throws, or its thread is cancelled, it falls to the next caller.
class Attempt {
public:
    explicit Attempt(unsigned& once) : once_(once) {
        const auto give_up = [](void* own) { end(*static_cast<unsigned*>(own), not_begun); };
        __pthread_cleanup_push(&cleanup_, give_up, &once);
    }
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt() {
        __pthread_cleanup_pop(0);
        end(once_, outcome_);
    }

    void run(void (*function)()) {
        function();
        outcome_ = done;
    }

private:
    unsigned& once_;
    unsigned outcome_ = not_begun;
    __pthread_cleanup cleanup_{};
};

} // namespace
} // namespace task::runtime

using namespace task::runtime;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int pthread_once(pthread_once_t* once, void (*function)()) {
    if (std::atomic_ref(*once) != done && begin(*once)) {
        Attempt(*once).run(function);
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
