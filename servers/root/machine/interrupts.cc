#include "servers/root/machine/interrupts.h"

#include <l4/ports.h>
#include <l4/syscalls.h>
#include <protocol/hardware.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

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
    bool missed = false; // it fired while nobody waited
};

struct Waiter {
    l4::ThreadId thread;
    l4::Word line;
    l4::Word deadline;
};

std::array<Line, 16> lines;
std::vector<Waiter> waiters;

bool wake(bool fired, auto is_due) {
    return 0 != std::erase_if(waiters, [&](const Waiter& waiter) {
               if (!is_due(waiter)) {
                   return false;
               }
               static_cast<void>(
                   protocol::Hardware::reply_await_interrupt(waiter.thread, fired ? 1U : 0U));
               return true;
           });
}

bool wake_line(l4::Word line) {
    return wake(true, [line](const Waiter& waiter) { return waiter.line == line; });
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
    static const bool absorbs = !l4::kip().has_feature(l4::feature::io_port_control) &&
                                (l4::read_port(second_trigger_modes) & 0x80) == 0 &&
                                attach(spurious_line, l4::myself());
    return absorbs;
}

} // namespace

protocol::Result<void> attach(l4::Word line, l4::ThreadId handler) {
    if (line >= lines.size() || line == timer_line || line == cascade_line) {
        return std::unexpected(Error::invalid_argument);
    }
    if (lines[line].handler == handler) {
        return {};
    }
    if (!lines[line].handler.is_nil()) {
        return std::unexpected(Error::busy);
    }
    if (l4::attach_interrupt(line, handler) != l4::Error::none) {
        return std::unexpected(Error::invalid_argument);
    }
    lines[line] = {.handler = handler};
    return {};
}

protocol::Result<void> await(l4::Word line, l4::ThreadId waiter, l4::Word microseconds) {
    absorbs_spurious_interrupts();
    if (const auto attached = attach(line, l4::myself()); !attached) {
        return attached;
    }
    std::erase_if(waiters, [waiter](const Waiter& other) { return other.thread == waiter; });
    waiters.push_back({waiter, line, l4::system_clock() + std::min(microseconds, longest_wait)});
    if (std::exchange(lines[line].missed, false)) {
        wake_line(line);
    } else {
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
    lines[line].masked = true;
    lines[line].missed = !wake_line(line);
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
            static_cast<void>(l4::detach_interrupt(line));
            lines[line] = {};
        }
    }
}

} // namespace root::interrupts
