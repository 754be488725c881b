// Keeps a program whose locks were lost with a server from going on as if it had them.
//
// When locks are lost, the root task also restarts every server above (docs/internals/restart.md).
// So all that the program has open ends at once, before anybody else can take those locks, and each
// handle must be opened again at a new top server. That is what the lockout refuses, with no_locks:
// a program such as SQLite takes input_output from a read for a sign that its file is damaged.
//
// The pager thread uses it too, so it takes no lock and allocates nothing.
#pragma once

#include <l4/types.h>

namespace fs {

class Lockout {
public:
    // The POSIX library arms it before it takes a lock, and disarms it once it has none left.
    static void arm() { is_armed_ = true; }
    static void disarm() {
        const bool was_on = is_on_;
        is_armed_ = is_on_ = false;
        top_ = 0;
        if (was_on && after_lifting != nullptr) {
            after_lifting();
        }
    }
    static inline void (*after_lifting)() = nullptr;

    // A handle that was opened through `top` has taken a lock.
    static void note_lock(l4::ThreadId top) {
        if (is_armed_ && top_ == 0) {
            top_ = top.raw;
        }
    }
    static void note_lost_lock() { is_on_ = top_ != 0; }

    // Whether a handle may be opened again through `top`.
    [[nodiscard]] static bool lets_pass(l4::ThreadId top) {
        if (top.raw != top_) {
            note_lost_lock();
        }
        return !is_on_;
    }
    [[nodiscard]] static bool is_on() { return is_on_; }

private:
    static inline bool is_armed_ = false;
    static inline bool is_on_ = false;
    static inline l4::Word top_ = 0;
};

} // namespace fs
