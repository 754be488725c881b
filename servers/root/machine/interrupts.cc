#include "servers/root/machine/interrupts.h"

#include <l4/interrupt_routes.h>
#include <l4/ports.h>
#include <l4/syscalls.h>
#include <protocol/hardware.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "libfs/common/result.h"
#include "servers/root/machine/pci_interrupts.h"

namespace root::interrupts {
namespace {

using protocol::Error;

constexpr l4::Word timer_line = 0;
constexpr l4::Word cascade_line = 2;
constexpr l4::Word spurious_line = 15;
constexpr l4::Word longest_wait = 60'000'000;

struct Line {
    l4::ThreadId handler;
    bool masked = false;
    l4::Word times_fired = 0;
    bool is_allotted = false;
    void (*on_message)() = nullptr;
};

// A task that has waited for a shared line. A message leaves no trace on the line, so each must be
// told of those that came while it was busy.
struct Listener {
    task::Id task;
    l4::Word line;
    l4::Word times_heard;
};

struct Waiter {
    l4::ThreadId thread;
    l4::Word line;
    l4::Word deadline;
};

std::array<Line, 48> lines;
std::vector<Listener> listeners;
std::vector<Waiter> waiters;

void wake(bool fired, auto is_due) {
    std::erase_if(waiters, [&](const Waiter& waiter) {
        if (!is_due(waiter)) {
            return false;
        }
        static_cast<void>(
            protocol::Hardware::reply_await_interrupt(waiter.thread, fired ? 1U : 0U));
        return true;
    });
}

// Whether the line has fired since the task last asked.
bool catch_up(l4::ThreadId thread, l4::Word line) {
    const task::Id task = task::id_of(thread.raw);
    const l4::Word times = lines[line].times_fired;
    for (Listener& listener : listeners) {
        if (listener.task == task && listener.line == line) {
            return std::exchange(listener.times_heard, times) != times;
        }
    }
    listeners.push_back({task, line, times});
    return false;
}

void unmask(l4::Word line) {
    if (std::exchange(lines[line].masked, false)) {
        l4::ipc(l4::ThreadId::interrupt(line), l4::ThreadId::nil(), l4::Timeouts::never(),
                l4::Registers{});
    }
}

// If a driver quietens its device just as it interrupts, the second 8259 reports its last line
// instead. Pistachio ends that interrupt only if the line is unmasked, and otherwise loses its
// clock for good. So the line is kept open, unless it is level-triggered and could fire for ever.
bool absorbs_spurious_interrupts() {
    constexpr std::uint16_t second_trigger_modes = 0x4D1;
    static const bool absorbs = !l4::kip().has_feature(l4::feature::port_ranges) &&
                                (l4::read_port(second_trigger_modes) & 0x80) == 0 &&
                                attach(spurious_line, l4::myself());
    return absorbs;
}

protocol::Result<void> give(l4::Word line, l4::ThreadId handler) {
    if (lines[line].handler != handler && l4::attach_interrupt(line, handler) != l4::Error::none) {
        return std::unexpected(Error::invalid_argument);
    }
    lines[line].handler = handler;
    return {};
}

void detach(l4::Word line) {
    static_cast<void>(l4::detach_interrupt(line));
    lines[line].handler = l4::ThreadId::nil();
}

// Has the kernel send to `handler`, on behalf of `user`.
protocol::Result<void> listen(l4::Word line, l4::ThreadId user, l4::ThreadId handler) {
    const bool is_message = line >= l4::first_message_line;
    if (line == timer_line || line == cascade_line ||
        (is_message && !pci_interrupts::is_routed_to(task::id_of(user.raw), line))) {
        return std::unexpected(Error::invalid_argument);
    }
    if (lines[line].handler.is_nil() || lines[line].handler == handler) {
        return give(line, handler);
    }
    if (is_message) { // of a function with two drivers: the first finds out at its next time-out
        TRY(give(line, l4::myself()));
    }
    return lines[line].handler == handler ? protocol::Result<void>{} : std::unexpected(Error::busy);
}

} // namespace

std::optional<l4::Word> allot(void (*on_message)()) {
    const l4::Word end = l4::kip().has_feature(l4::feature::apic)
                             ? std::min(lines.size(), l4::kip().system_base())
                             : 0;
    for (l4::Word line = l4::first_message_line; line < end; ++line) {
        if (!lines[line].is_allotted && (on_message == nullptr || give(line, l4::myself()))) {
            lines[line].is_allotted = true;
            lines[line].on_message = on_message;
            return line;
        }
    }
    return std::nullopt;
}

void release(l4::Word line) {
    detach(line);
    lines[line] = {};
}

protocol::Result<void> attach(l4::Word line, l4::ThreadId handler) {
    return listen(line, handler, handler);
}

protocol::Result<void> await(l4::Word line, l4::ThreadId waiter, l4::Word microseconds) {
    absorbs_spurious_interrupts();
    TRY(listen(line, waiter, l4::myself()));
    std::erase_if(waiters, [waiter](const Waiter& other) { return other.thread == waiter; });
    if (catch_up(waiter, line)) {
        static_cast<void>(protocol::Hardware::reply_await_interrupt(waiter, 1U));
    } else {
        waiters.push_back(
            {waiter, line, l4::system_clock() + std::min(microseconds, longest_wait)});
        unmask(line);
    }
    return {};
}

bool is_waiting(l4::ThreadId thread) {
    return std::ranges::find(waiters, thread, &Waiter::thread) != waiters.end();
}

bool handle(l4::ThreadId sender) {
    const l4::Word line = sender.number();
    if (line >= lines.size() || sender != l4::ThreadId::interrupt(line)) {
        return false;
    }
    lines[line].masked = line < l4::first_message_line;
    ++lines[line].times_fired;
    wake(true, [line](const Waiter& waiter) {
        return waiter.line == line && catch_up(waiter.thread, line);
    });
    if (lines[line].on_message != nullptr) {
        lines[line].on_message();
    }
    if (line == spurious_line && absorbs_spurious_interrupts()) {
        unmask(line);
    }
    return true;
}

std::optional<l4::Word> expire() {
    if (waiters.empty()) [[likely]] {
        return std::nullopt;
    }
    const l4::Word now = l4::system_clock();
    wake(false, [now](const Waiter& waiter) { return waiter.deadline <= now; });
    if (waiters.empty()) {
        return std::nullopt;
    }
    return std::ranges::min(waiters, {}, &Waiter::deadline).deadline - now;
}

void forget(task::Id task) {
    std::erase_if(waiters,
                  [task](const Waiter& waiter) { return task::id_of(waiter.thread.raw) == task; });
    for (l4::Word line = 0; line < lines.size(); ++line) {
        if (task::id_of(lines[line].handler.raw) == task) {
            detach(line);
        }
    }
    std::erase_if(listeners, [task](const Listener& listener) { return listener.task == task; });
    pci_interrupts::forget(task);
}

} // namespace root::interrupts
