// A built-in command is never cut off. Ctrl-C and the signals that ask for an end only leave a note
// here. Reading a file or reaching a name in a tree then fails with EINTR, so the command ends by
// the ways that it has for any error, and tidies up as it goes.
#pragma once

#include <atomic>

namespace shell::interruption {

inline std::atomic<int> cause;           // a signal's number, or 0
inline std::atomic<bool> is_insisted_on; // then nothing defers it
inline std::atomic<int> foreground;      // the process group that Ctrl-C goes to, or 0

// For work that would lose something if it stopped half way.
class Deferral {
public:
    Deferral() { ++count_; }
    Deferral(const Deferral&) = delete;
    Deferral& operator=(const Deferral&) = delete;
    ~Deferral() { --count_; }

    static bool exists() { return count_ != 0; }

private:
    static inline int count_ = 0;
};

inline bool is_due() {
    return cause != 0 && (!Deferral::exists() || is_insisted_on);
}

inline void forget() {
    cause = 0;
    is_insisted_on = false;
}

constexpr int status_of(int signal) {
    return 128 + signal;
}

// SIGINT, SIGTERM and SIGHUP leave their note from now on.
void catch_signals();

// Ends the shell by the signal that was noted, if any, so that its parent sees the cause.
void pass_on();

// For a person at a terminal.
void watch_keyboard();
bool has_keyboard();

// Ctrl-C interrupts between these. Otherwise it is a byte of input, for the line editor.
void begin_command();
void end_command();

// The shell is about to end. Ctrl-C then ends the run, which may be waiting for other apps.
void leave_keyboard();

} // namespace shell::interruption
