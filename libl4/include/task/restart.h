// Finding the servers below, before and after they restart, and what a server tells the root task
// so that its own restart is safe. docs/internals/restart.md has the story.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <protocol/file_types.h>
#include <task/id.h>
#include <task/startup.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace task {

// The counts are sums over the server and all below it. They never go back.
struct Location {
    l4::ThreadId thread;
    std::uint64_t losses;  // deaths with unsynced state
    std::uint64_t crashes; // crashes and hangs, but not kills
};

// The app or server for which a connection is made, and whose label it carries.
enum class Principal : std::uint64_t { own = 0 };

struct Connection {
    protocol::FileId id; // perhaps handed over, and so at a lower server than `location`
    Location location;
};

// How many `on` the task has. An app's root, if any, is its only one.
inline std::size_t dependency_count() {
    return own_startup().dependency_count;
}

// The server that an `on` names. Waits while it is starting; InputOutput once it is given up.
// AccessDenied in a child that was started without `may_connect`.
[[nodiscard]] protocol::Result<Location> locate(std::size_t on);

// A new capability to what an `on` names, from whichever task now serves that.
[[nodiscard]] protocol::Result<Connection> connect(std::size_t on,
                                                   Principal principal = Principal::own);

// What locate(0) would have said when this app or child started.
inline Location first_location() {
    const Startup& startup = own_startup();
    return {{startup.root_directory.server}, startup.losses, startup.crashes};
}

// Whether `task` is or was a server of the stack.
inline bool is_server(Id task) {
    return own_startup().server_slots.contains(slot_of(task.raw));
}

// Whether this server has taken the place of one that died.
inline bool is_restart() {
    return own_startup().is_restart != 0;
}

// What would die with a server. Each has its own keeper, and so its own byte of Startup::unsynced.
enum class Stake : std::uint8_t { changes, mapped_pages, locks };

inline void set_stake(Stake stake, bool held) {
    auto* flags = reinterpret_cast<volatile std::uint8_t*>(&own_startup().unsynced);
    asm volatile("movb %1, %0" : "=m"(flags[static_cast<int>(stake)]) : "qi"(held) : "memory");
}

inline bool has_stake(const Startup& server, Stake stake) {
    return (server.unsynced >> 8 * static_cast<int>(stake) & 0xff) != 0;
}

// Set it before taking on a change that would die with this server, and clear it once none is left.
inline void set_unsynced(bool unsynced) {
    set_stake(Stake::changes, unsynced);
}

// Tells the watchdog that a server is at work. libfs does so at every request and transfer.
inline void note_progress() {
    asm volatile("incq %0" : "+m"(own_startup().progress));
}

// 32 KiB that outlive the server, for its successors. Zeroed at first; empty in an app.
inline std::span<std::byte> keepsake() {
    const Range all = own_startup().keepsake;
    return {reinterpret_cast<std::byte*>(all.start), all.size == 0 ? 0 : 32 * layout::kib};
}

// The same for libfs: 64 KiB.
inline std::span<std::byte> library_keepsake() {
    const Range all = own_startup().keepsake;
    return std::span{reinterpret_cast<std::byte*>(all.start), all.size}.subspan(keepsake().size());
}

} // namespace task
