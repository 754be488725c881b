#include "servers/root/tasks/task.h"

#include <l4/kernel_memory.h>
#include <l4/syscalls.h>
#include <task/version_note.h>

#include <bit>
#include <utility>

#include "libfs/common/result.h"
#include "servers/root/devices/drivers.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/machine/real_time_clock.h"

namespace root {
namespace {

namespace layout = task::layout;

constexpr unsigned keeper = task::max_threads - 1;

constexpr l4::Fpage fpage_of(task::Range range) {
    return l4::Fpage::make(range.start, unsigned(std::countr_zero(range.size)));
}

protocol::Result<void> checked(l4::Error error) {
    if (error == l4::Error::none) {
        return {};
    }
    return std::unexpected(error == l4::Error::no_memory ? protocol::Error::no_memory
                                                         : protocol::Error::invalid_argument);
}

// An app shares its quota of the kernel's memory with its children. A server has no `app`.
protocol::Result<void> create_space(l4::ThreadId main, task::Id app) {
    l4::Word control = 0;
    if (l4::kip().has_feature(l4::feature::kernel_memory)) {
        control |= app == task::Id{} ? l4::space_control_reserve
                                     : l4::space_control_account(task::slot_of(app.raw));
    }
    TRY(checked(l4::thread_control(main, main, l4::myself(), l4::ThreadId::nil())));
    return checked(
        l4::space_control(main, control, fpage_of(layout::kip), fpage_of(layout::utcbs)));
}

// The note starts a page of the file, so it is never in two pieces.
bool is_for_this_interface(const ProgramFile& file, const Executable& executable) {
    static constexpr task::VersionNote ours;
    return executable.version_note &&
           file.at(*executable.version_note)
               .starts_with({reinterpret_cast<const char*>(&ours), sizeof(ours)});
}

// An unused page lies between the two.
task::Range heap_behind(const Executable& executable) {
    const l4::Word program_end = executable.segments.back().pages.end();
    const l4::Word start = task::round_up(program_end + l4::page_size, 64 * layout::kib);
    return {start, layout::heap_end - start};
}

} // namespace

std::expected<void, LoadError> Task::load(const ProgramFile& file, const Launch& launch) {
    const auto executable = parse_elf(file.at(0), file.size());
    if (!executable) {
        return std::unexpected(LoadError{protocol::Error::not_executable, executable.error()});
    }
    if (!is_for_this_interface(file, *executable)) {
        return std::unexpected(LoadError{protocol::Error::bad_message,
                                         "was built for another version of Baklava; rebuild it"});
    }
    if (const auto filled = fill(file, *executable, launch); !filled) {
        memory.clear();
        return std::unexpected(LoadError{filled.error(), "doesn't fit in the free memory"});
    }
    entry_ = executable->entry;
    landmarks = executable->landmarks;
    symbols = Symbols::find([&file](l4::Word offset) { return file.at(offset); });
    device_ = launch.device;
    return {};
}

protocol::Result<void> Task::fill(const ProgramFile& file, const Executable& executable,
                                  const Launch& launch) {
    task::Startup startup = launch.startup;
    startup.time_at_clock_zero = time_at_clock_zero();
    auto* listed = startup.segments.begin();
    for (const Segment& segment : executable.segments) {
        *listed++ = segment.pages;
        if (!memory.bytes_at(segment.pages.start).empty()) { // inherited
            continue;
        }
        TRY(memory.allocate(segment.pages, segment.rights));
        for (l4::Word done = 0; done < segment.bytes.size;) {
            const auto piece =
                file.at(segment.file_offset + done).substr(0, segment.bytes.size - done);
            memory.write(segment.bytes.start + done, piece);
            done += piece.size();
        }
    }
    TRY(memory.allocate(layout::first_stack, l4::rights::read_write));

    if (role == Role::server) {
        startup.keepsake = layout::keepsake;
        if (memory.bytes_at(layout::keepsake.start).empty()) { // else it is inherited
            TRY(memory.allocate(layout::keepsake, l4::rights::read_write));
        }
    }

    startup.name = {layout::texts.start, name.size()};
    startup.strings = {startup.name.end(), launch.strings.size()};
    startup.input = {startup.strings.end(), launch.input.size()};
    const l4::Word text_bytes = startup.input.end() - layout::texts.start;
    if (text_bytes > layout::texts.size) {
        return std::unexpected(protocol::Error::no_memory);
    }
    TRY(memory.allocate({layout::texts.start, task::round_up(text_bytes, l4::page_size)},
                        l4::rights::read_write));
    startup.heap = heap = heap_behind(executable);
    startup.device_memory = memory.attach(launch.device.memory);
    if (memory.bytes_at(layout::startup.start).empty()) { // else it has the parent's bequest
        TRY(memory.allocate(layout::startup, l4::rights::read_write));
    }
    memory.write(layout::startup.start, {reinterpret_cast<const char*>(&startup), sizeof(startup)});
    memory.write(startup.name.start, name);
    memory.write(startup.strings.start, launch.strings);
    memory.write(startup.input.start, launch.input);
    return {};
}

void Task::set_root_directory(protocol::FileId directory) {
    memory.write(layout::startup.start + offsetof(task::Startup, root_directory),
                 {reinterpret_cast<const char*>(&directory), sizeof(directory)});
}

void Task::update_time() {
    if (!memory.bytes_at(layout::startup.start).empty()) {
        const std::int64_t time = time_at_clock_zero();
        memory.write(layout::startup.start + offsetof(task::Startup, time_at_clock_zero),
                     {reinterpret_cast<const char*>(&time), sizeof(time)});
    }
}

protocol::Result<void> Task::run() {
    l4::name_in_traces(thread(0), name.data(), name.size());
    auto result = create_space(thread(0), app);
    if (result && device_.entitlement) {
        result = devices::admit(id, name, *device_.entitlement, memory);
    }
    if (!result) {
        static_cast<void>(l4::delete_thread(thread(0)));
        return result;
    }
    TRY(activate(0, entry_, layout::stack.end()));
    if (device_.interrupt_line) {
        return interrupts::attach(*device_.interrupt_line, thread(0));
    }
    return {};
}

protocol::Result<void> Task::activate(unsigned index, l4::Word ip, l4::Word sp) {
    const l4::Word utcb = layout::utcbs.start + index * l4::utcb_size;
    const auto made =
        checked(l4::thread_control(thread(index), thread(0), l4::myself(), l4::myself(), utcb));
    if (!made) {
        static_cast<void>(l4::delete_thread(thread(index)));
        return made;
    }
    threads_[index] = true;
    l4::schedule(thread(index), device_.interrupt_line ? priority::driver : priority::task);
    l4::ipc(thread(index), l4::ThreadId::nil(), l4::Timeouts::zero(),
            {{l4::Tag::make(0, 2).raw, ip, sp}});
    return {};
}

protocol::Result<l4::ThreadId> Task::start_thread(l4::Word ip, l4::Word sp) {
    if (ip >= layout::device.end() || sp >= layout::device.end()) {
        return std::unexpected(protocol::Error::invalid_argument);
    }
    for (unsigned index = 1; index < task::max_threads; ++index) {
        if (!threads_[index]) {
            TRY(activate(index, ip, sp));
            return thread(index);
        }
    }
    return std::unexpected(protocol::Error::no_memory);
}

protocol::Result<void> Task::end_thread(l4::ThreadId thread) {
    const unsigned index = task::thread_index(thread.raw);
    if (task::id_of(thread.raw) != id || index == 0 || !threads_[index]) {
        return std::unexpected(protocol::Error::invalid_argument);
    }
    threads_[index] = false;
    return checked(l4::delete_thread(thread));
}

std::optional<l4::MapItem> Task::resolve_fault(l4::Word address, l4::Word access) {
    if (layout::stack.contains(address) && memory.bytes_at(address).empty()) {
        constexpr l4::Word step = 64 * layout::kib;
        static_cast<void>(memory.allocate({address & ~(step - 1), step}, l4::rights::read_write));
    }
    return memory.mapping(address, access);
}

const task::Startup& Task::startup() const {
    return *reinterpret_cast<const task::Startup*>(memory.bytes_at(layout::startup.start).data());
}

void Task::end(task::Ending how) {
    halt(how, false);
    reclaim(false);
}

void Task::halt(task::Ending how, bool keep_mappings) {
    if (is_driver()) {
        interrupts::forget(id);
        devices::ended(id);
    }
    for (unsigned index = task::max_threads; index-- > 0;) {
        if (index == 0 && threads_[0] && keep_mappings) {
            has_keeper_ = l4::thread_control(thread(keeper), thread(0), l4::myself(),
                                             l4::ThreadId::nil()) == l4::Error::none;
        }
        if (threads_[index]) {
            static_cast<void>(l4::delete_thread(thread(index)));
        }
    }
    threads_.reset();
    ending = how;
}

void Task::reclaim(bool for_successor) {
    if (std::exchange(has_keeper_, false)) {
        static_cast<void>(l4::delete_thread(thread(keeper)));
    }
    if (for_successor) {
        memory.clear_writable_but(layout::keepsake);
    } else {
        memory.clear();
    }
    program.clear();
}

} // namespace root
