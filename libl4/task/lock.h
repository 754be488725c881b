#pragma once

#include <l4/syscalls.h>

namespace task::runtime {

// A recursive lock for short stretches. A thread that finds it taken gives its time to the owner.
class Lock {
public:
    void lock() {
        const l4::Word self = l4::myself().raw;
        l4::Word owner = 0;
        while (!__atomic_compare_exchange_n(&owner_, &owner, self, false, __ATOMIC_ACQUIRE,
                                            __ATOMIC_RELAXED) &&
               owner != self) {
            l4::thread_switch({owner});
            owner = 0;
        }
        ++depth_;
    }

    void unlock() {
        if (--depth_ == 0) {
            __atomic_store_n(&owner_, 0, __ATOMIC_RELEASE);
        }
    }

private:
    l4::Word owner_ = 0;
    unsigned depth_ = 0;
};

class Locked {
public:
    explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked() { lock_.unlock(); }

private:
    Lock& lock_;
};

} // namespace task::runtime
