#pragma once

#include <sys/lock.h>

namespace task::runtime {

// A recursive lock for short stretches, of the kind that <sys/lock.h> describes.
class Lock {
public:
    void lock() { __lock_acquire(lock_); }
    void unlock() { __lock_release(lock_); }

private:
    _LOCK_T lock_{};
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
