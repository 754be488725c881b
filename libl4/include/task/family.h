// A task among its parent and children: process IDs, signals, and the bell by which it waits.
#pragma once

#include <protocol/errors.h>
#include <task/id.h>
#include <task/startup.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

namespace task::family {

inline constexpr int signal_count = 32;

// A set of signals has bit N for signal N.
constexpr std::uint64_t bit_of(int signal) {
    return std::uint64_t{1} << signal;
}

// These end no program. Since none is ever stopped, that includes a terminal's three.
inline constexpr std::uint64_t harmless_signals =
    bit_of(SIGCHLD) | bit_of(SIGURG) | bit_of(SIGWINCH) | bit_of(SIGCONT) | bit_of(SIGTSTP) |
    bit_of(SIGTTIN) | bit_of(SIGTTOU);

// Unique among the tasks that are there, and the same again only after four million in one slot.
constexpr int process_of(Id task) {
    constexpr std::uint64_t slots = 256;
    constexpr std::uint64_t generations = 1 << 22;
    return static_cast<int>(((task.raw - 1) % generations + 1) * slots + slot_of(task.raw) % slots);
}

// The end of the startup page, which the task and the root task both write. A task that spoils its
// mailbox misleads only itself.
struct Mailbox {
    // From the root task.
    std::uint64_t bell;    // counts the rings
    std::uint64_t pending; // signals, which the task clears as it takes them
    std::array<int, signal_count> senders;
    int parent; // these two are 0 in an app
    int group;
    Range legacy;                 // what the parent bequeathed
    std::uint64_t childrens_time; // microseconds, of those that have ended and their own children

    // From the task. The root task itself acts on a signal that is in neither set.
    std::uint64_t caught; // or blocked
    std::uint64_t ignored;
};

inline constexpr std::uint64_t mailbox_address = layout::startup.end() - sizeof(Mailbox);
inline constexpr std::uint64_t legacy_address = layout::texts.end() - layout::mib;
static_assert(layout::startup.start + sizeof(Startup) <= mailbox_address);

inline Mailbox& mailbox() {
    return *reinterpret_cast<Mailbox*>(mailbox_address);
}

// To wait for something: read the bell, ask, and if the answer is "not yet", await the bell. No
// ring is missed that way. A ring says only that it is worth asking again.
inline std::uint64_t bell() {
    return __atomic_load_n(&mailbox().bell, __ATOMIC_ACQUIRE);
}

// Also returns after that many microseconds, or when another thread aborts the call.
void await_bell(std::uint64_t seen, std::optional<std::uint64_t> microseconds = {});

// idl/family.idl explains these.
[[nodiscard]] protocol::Result<bool> send_signal(int whom, int signal);
[[noreturn]] void die_of(int signal);

} // namespace task::family
