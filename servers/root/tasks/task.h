// One task: its address space and its threads.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/child.h>
#include <task/family.h>
#include <task/id.h>
#include <task/startup.h>

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "servers/root/crashes/symbols.h"
#include "servers/root/devices/entitlement.h"
#include "servers/root/loading/elf.h"
#include "servers/root/loading/program_file.h"
#include "servers/root/memory/address_space.h"

namespace root {

// A thread runs only while none of a higher priority can. The console is above all that write to
// it, and the director above the tasks, so a crash report precedes whatever follows from the crash.
namespace priority {
inline constexpr l4::Word task = 100;
inline constexpr l4::Word director = 150;
inline constexpr l4::Word driver = 200;
} // namespace priority

// The hardware that a driver gets.
struct Device {
    std::optional<Entitlement> entitlement; // only a driver has one
    std::optional<l4::Word> interrupt_line; // goes to the main thread
    task::Range memory{};                   // physical, and claimed
};

// What a program is started with.
struct Launch {
    task::Startup startup;    // but for its ranges, which load fills in
    std::string_view strings; // as in Startup
    std::string_view input;
    Device device;
};

struct LoadError {
    protocol::Error error;
    const char* reason; // completes "the program ..."
};

// Why a task is to end as crashed.
struct Crash {
    std::string cause; // completes "NAME crashed: "
    l4::Word ip;
    int signal;
    bool is_overdue = false; // the watchdog has seen it before
};

enum class Role : std::uint8_t { console, server, app, child };

class Task {
public:
    Task(task::Id id, Role role, std::string_view name) : id(id), role(role), name(name) {}

    // Fills the address space, or leaves it empty.
    [[nodiscard]] std::expected<void, LoadError> load(const ProgramFile& file,
                                                      const Launch& launch);

    // Between load and run.
    void set_root_directory(protocol::FileId directory);
    void update_time(); // after the time of day was corrected

    // Starts the main thread.
    [[nodiscard]] protocol::Result<void> run();

    [[nodiscard]] protocol::Result<l4::ThreadId> start_thread(l4::Word ip, l4::Word sp);
    [[nodiscard]] protocol::Result<void> end_thread(l4::ThreadId thread);

    // The answer to a page fault, which may grow the stack. None means that the task has crashed.
    [[nodiscard]] std::optional<l4::MapItem> resolve_fault(l4::Word address, l4::Word access);

    // Deletes the threads and frees the memory.
    void end(task::Ending how);

    // The same in two steps. With `keep_mappings`, others keep the pages that they got from the
    // task until the second. That may be repeated. For a successor it spares the keepsake, and the
    // parts of the program that the task could not write.
    void halt(task::Ending how, bool keep_mappings);
    void reclaim(bool for_successor);

    // Of a loaded task, which can write to it.
    [[nodiscard]] const task::Startup& startup() const;

    [[nodiscard]] bool running() const { return threads_.any(); }
    [[nodiscard]] std::size_t thread_count() const { return threads_.count(); }
    [[nodiscard]] bool is_driver() const { return device_.entitlement.has_value(); }

    const task::Id id;
    const Role role;
    std::string name;                                   // final once it is loaded
    task::Id app = role == Role::app ? id : task::Id{}; // whose quota it counts against
    AddressSpace memory;
    task::Range heap{};
    std::optional<task::Ending> ending;

    Landmarks landmarks;
    Symbols symbols;
    std::optional<Crash> crash; // while the root task waits for the thread's registers

    // Counts from 1 through the manifest's servers, then its apps. A child has its app's if it
    // may connect, and otherwise 0.
    l4::Word principal = 0;

    std::string_view built_in; // its program, if that is in the bundle
    int group = task::family::process_of(id);
    l4::Word sleepers = 0; // a bit for each thread that awaits the bell

    // Of an app. It has the pipes of its children too, and so outlasts the app's end.
    AddressSpace pipes;

    // Of a child.
    task::Id parent{};
    ProgramFile program;    // once it runs, only its symbols
    bool is_deputy = false; // an operator's copy of itself

private:
    [[nodiscard]] protocol::Result<void> fill(const ProgramFile& file, const Executable& executable,
                                              const Launch& launch);
    [[nodiscard]] protocol::Result<void> activate(unsigned index, l4::Word ip, l4::Word sp);
    [[nodiscard]] l4::ThreadId thread(unsigned index) const { return {task::thread_of(id, index)}; }

    std::bitset<task::max_threads> threads_;
    bool has_keeper_ = false; // a thread that never runs, and keeps the address space alive
    l4::Word entry_ = 0;
    Device device_;
};

} // namespace root
