// A task's end of a channel to the host. The task must be a driver, with the channel's memory as
// its device memory, and the arguments `doorbell_port` and `doorbell_line` naming a 16550 UART.
#pragma once

#include <l4/ports.h>
#include <l4/syscalls.h>
#include <task/hardware.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/channel/layouts.h"
#include "libfs/server/options.h"

namespace channel {

// Null, after a report, if the task has no channel that it can use.
template <typename Memory>
Memory* find_memory() {
    const fs::Bytes bytes = task::device_memory();
    auto* memory = reinterpret_cast<Memory*>(bytes.data());
    if (bytes.size() < sizeof(Memory) ||
        load(memory->host.header.version) != protocol::channel_version) {
        task::report("runs only under the `baklava mount` of its own release");
        return nullptr;
    }
    return memory;
}

template <typename Memory>
class GuestEnd : public Rings<decltype(Memory::guest), decltype(Memory::host)> {
public:
    // Tasks that share a doorbell can take each other's ring, and so need short naps.
    GuestEnd(Memory& memory, const fs::Options& options,
             std::uint64_t nap_microseconds = 10'000'000)
        : GuestEnd::Rings(memory.guest, memory.host), later_nap_microseconds_(nap_microseconds),
          port_(static_cast<std::uint16_t>(options.number("doorbell_port", 0))),
          line_(static_cast<unsigned>(options.number("doorbell_line", 0))) {
        l4::write_port(port_ + modem_control, interrupt_gate);
        l4::write_port(port_ + interrupt_enable, on_input);
    }

    void post(const typename decltype(Memory::guest)::Message& message) {
        if (this->send(message)) {
            l4::write_port(port_, 0);
        }
    }

    // Returns when a message is waiting.
    void await() {
        if (!poll()) {
            nap();
        }
    }

private:
    static constexpr std::uint16_t interrupt_enable = 1;
    static constexpr std::uint16_t modem_control = 4;
    static constexpr std::uint16_t line_status = 5;
    static constexpr std::uint8_t on_input = 0x01;
    static constexpr std::uint8_t interrupt_gate = 0x08;
    static constexpr std::uint8_t data_ready = 0x01;

    static constexpr unsigned looks_between_clock_readings = 2048;

    [[nodiscard]] bool poll() const {
        for (std::uint64_t deadline = 0;;) {
            for (unsigned look = 0; look < looks_between_clock_readings; ++look) {
                if (this->waiting() != 0) {
                    return true;
                }
            }
            const std::uint64_t now = l4::system_clock();
            deadline = deadline != 0 ? deadline : now + load(this->other_.header.poll_microseconds);
            if (now >= deadline) {
                return false;
            }
        }
    }

    void nap() {
        this->begin_nap();
        for (std::uint64_t time = first_nap_microseconds;; time = later_nap_microseconds_) {
            while ((l4::read_port(port_ + line_status) & data_ready) != 0) {
                l4::read_port(port_);
            }
            if (this->waiting() != 0) {
                break;
            }
            task::note_progress(); // a slow host is not a hung server
            task::hardware::await_interrupt(line_, time).value();
        }
        this->end_nap();
    }

    std::uint64_t later_nap_microseconds_;
    std::uint16_t port_;
    unsigned line_;
};

} // namespace channel
