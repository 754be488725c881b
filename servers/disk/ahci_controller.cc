#include "servers/disk/ahci_controller.h"

#include <task/restart.h>

#include <bit>

namespace disk::ahci {
namespace {

constexpr unsigned register_bar = 5;
constexpr Unit port_count = 32;
constexpr std::size_t first_port = 0x100;
constexpr std::size_t port_size = 0x80;

namespace host {
constexpr std::size_t capabilities = 0x00;
constexpr std::uint32_t wide_addresses = 1U << 31;
constexpr std::uint32_t queueing = 1U << 30;
constexpr std::uint32_t staggered_spin_up = 1U << 27;

constexpr std::size_t control = 0x04;
constexpr std::uint32_t ahci_enable = 1U << 31;
constexpr std::uint32_t interrupt_enable = 1U << 1;

constexpr std::size_t interrupt_status = 0x08;
constexpr std::size_t ports_implemented = 0x0C;
constexpr std::size_t version = 0x10;

constexpr std::size_t more_capabilities = 0x24; // from version 1.2
constexpr std::uint32_t has_handoff = 1U << 0;

constexpr std::size_t handoff = 0x28;
constexpr std::uint32_t firmware_owns = 1U << 0;
constexpr std::uint32_t system_owns = 1U << 1;
constexpr std::uint32_t firmware_busy = 1U << 4;
} // namespace host

constexpr std::size_t command_list_base = 0x00;
constexpr std::size_t frame_base = 0x08;
constexpr std::size_t interrupt_status = 0x10;
constexpr std::size_t interrupt_enable = 0x14;
constexpr std::uint32_t frame_arrived = 1U << 0 | 1U << 1 | 1U << 3; // DMA, PIO or queued

constexpr std::size_t command = 0x18;
constexpr std::uint32_t start = 1U << 0;
constexpr std::uint32_t spin_up = 1U << 1;
constexpr std::uint32_t power_on = 1U << 2;
constexpr std::uint32_t receive_enable = 1U << 4;
constexpr std::uint32_t receive_running = 1U << 14;
constexpr std::uint32_t list_running = 1U << 15;
constexpr std::uint32_t aggressive_power_saving = 3U << 26;

constexpr std::size_t task_file = 0x20;
constexpr std::uint32_t status_error = 0x01 | 0x20; // or a device fault
constexpr std::uint32_t status_busy = 0x80 | 0x08;  // or wanting data

constexpr std::size_t signature = 0x24;
constexpr std::size_t link_status = 0x28;
constexpr std::size_t link_control = 0x2C;
constexpr std::uint32_t detection = 0xF;
constexpr std::uint32_t device_present = 1;
constexpr std::uint32_t link_established = 3;
constexpr std::uint32_t send_reset = 1;
constexpr std::uint32_t no_power_saving = 3U << 8;

constexpr std::size_t link_error = 0x30;
constexpr std::uint32_t exchanged = 1U << 26;
constexpr std::size_t queue_active = 0x34;
constexpr std::size_t command_issue = 0x38;

constexpr Microseconds engine_limit = 500 * millisecond;
constexpr Microseconds presence_limit = 50 * millisecond;
constexpr Microseconds link_limit = 2 * second;
constexpr Microseconds spin_up_limit = 31 * second;

} // namespace

Port::Port(Registers controller, Unit number)
    : controller_(controller), port_(controller.from(first_port + number * port_size)),
      number_(number) {}

bool Port::has_disk() const {
    const auto present = [this] { return port_.any(link_status, device_present); };
    if (controller_.any(host::capabilities, host::staggered_spin_up) &&
        !port_.any(command, spin_up)) {
        port_.set(command, spin_up | power_on);
        static_cast<void>(poll(presence_limit, present));
    }
    if (!present()) {
        return false;
    }
    const auto kind = [this] { return port_.read(signature) >> 16; };
    if (kind() == 0xFFFF && poll(link_limit, [this] { return has_link(); })) {
        clear_errors(); // or the signature may never be taken in
        static_cast<void>(poll(spin_up_limit, [&] { return kind() != 0xFFFF || !is_busy(); }));
    }
    // What doesn't say counts as a disk, so that a broken one doesn't renumber the rest.
    constexpr std::uint32_t packet_device = 0xEB14, multiplier = 0x9669, enclosure = 0xC33C;
    return kind() != packet_device && kind() != multiplier && kind() != enclosure;
}

bool Port::is_empty() const {
    return (port_.read(link_status) & detection) == 0;
}

bool Port::has_new_disk() const {
    return port_.any(link_error, exchanged);
}

bool Port::stop_commands() const {
    port_.clear(command, start);
    return poll(engine_limit, [this] { return !port_.any(command, list_running); });
}

bool Port::make_idle() const {
    port_.write(interrupt_enable, 0);
    static_cast<void>(acknowledge());
    if (!stop_commands()) {
        return false;
    }
    port_.clear(command, receive_enable);
    return poll(engine_limit, [this] { return !port_.any(command, receive_running); });
}

Attempt<> Port::halt() const {
    if (!make_idle()) {
        reset_link();
        if (!make_idle()) {
            return problem("its port does not stop");
        }
    }
    return {};
}

// Sections 10.1.2 and 10.4.2.
Attempt<> Port::reset(std::uint64_t command_list, std::uint64_t received_frames) const {
    TRY(halt());
    port_.write_pair(command_list_base, command_list);
    port_.write_pair(frame_base, received_frames);
    port_.clear(command, aggressive_power_saving);
    port_.set(command, receive_enable | spin_up | power_on);
    reset_link();
    if (!poll(link_limit, [this] { return has_link(); })) {
        return problem("its link does not come up");
    }
    clear_errors(); // until then, the controller ignores the disk's first status
    if (!poll(spin_up_limit, [this] { return !is_busy(); })) {
        return problem("it stays busy after a reset");
    }
    clear_errors();
    port_.write(interrupt_enable, frame_arrived | device_error | link_faults);
    port_.set(command, start);
    return {};
}

// Section 6.2.2.1.
bool Port::restart() const {
    if (!stop_commands() || is_busy() || has_new_disk()) {
        return false;
    }
    clear_errors();
    port_.set(command, start);
    return true;
}

void Port::reset_link() const {
    const std::uint32_t control = (port_.read(link_control) & ~detection) | no_power_saving;
    port_.write(link_control, control | send_reset);
    static_cast<void>(port_.read(link_control)); // the write has arrived before the time counts
    sleep(4 * millisecond);                      // at least one, on a coarse clock
    port_.write(link_control, control);
}

void Port::clear_errors() const {
    port_.write(link_error, port_.read(link_error));
    static_cast<void>(acknowledge());
}

std::uint32_t Port::acknowledge() const {
    const std::uint32_t causes = port_.read(interrupt_status);
    port_.write(interrupt_status, causes);
    controller_.write(host::interrupt_status, 1U << number_);
    return causes;
}

unsigned Port::queue_depth() const {
    const std::uint32_t capabilities = controller_.read(host::capabilities);
    return (capabilities & host::queueing) != 0 ? (capabilities >> 8 & 31) + 1 : 1;
}

bool Port::has_wide_addresses() const {
    return controller_.any(host::capabilities, host::wide_addresses);
}

void Port::issue_queued(std::uint32_t slots) const {
    port_.write(queue_active, slots);
    port_.write(command_issue, slots);
}

std::uint32_t Port::active() const {
    return port_.read(queue_active);
}

void Port::issue() const {
    port_.write(command_issue, 1);
}

bool Port::is_issued() const {
    return port_.any(command_issue, 1);
}

bool Port::reports_error() const {
    return port_.any(task_file, status_error);
}

bool Port::has_link() const {
    return (port_.read(link_status) & detection) == link_established;
}

bool Port::is_busy() const {
    return port_.any(task_file, status_busy);
}

Attempt<Controller> Controller::open(const pci::Function& function) {
    // The BAR may end behind the last port that there is.
    const Registers head = TRY(function.map(register_bar, 0, first_port));
    head.set(host::control, host::ahci_enable);
    const std::size_t ports = std::bit_width(head.read(host::ports_implemented));
    const Controller controller{TRY(function.map(register_bar, 0, first_port + ports * port_size))};
    controller.take_from_firmware();
    return controller;
}

// The BIOS/OS handoff. Firmware that has not let go within these times has lost its claim.
void Controller::take_from_firmware() const {
    if (registers_.read(host::version) < 0x10200 ||
        !registers_.any(host::more_capabilities, host::has_handoff) ||
        registers_.any(host::handoff, host::system_owns)) {
        return;
    }
    registers_.set(host::handoff, host::system_owns);
    const auto released = [this] { return !registers_.any(host::handoff, host::firmware_owns); };
    if (!poll(25 * millisecond, released) && registers_.any(host::handoff, host::firmware_busy)) {
        static_cast<void>(poll(2 * second, released));
    }
    registers_.set(host::control, host::ahci_enable);
}

bool Controller::has_port(Unit number) const {
    return registers_.any(host::ports_implemented, 1U << number);
}

Unit Controller::count_ports() const {
    return std::bit_width(registers_.read(host::ports_implemented));
}

std::optional<Unit> Controller::next_disk(Unit from) const {
    for (Unit number = from; number < port_count; ++number) {
        if (has_port(number) && port(number).has_disk()) {
            return number;
        }
    }
    return std::nullopt;
}

bool Controller::reaches(const DmaMemory& memory) const {
    return registers_.any(host::capabilities, host::wide_addresses) ||
           memory.physical + memory.bytes.size() <= 1UL << 32;
}

Attempt<> Controller::start(const pci::Function& function, Unit own) const {
    if (task::is_restart()) { // the port points at its predecessor's memory
        TRY(port(own).halt());
    } else if (!task::hardware::is_pci_shared(function.address()).value_or(true)) {
        // A port that the firmware left running would write to what is no longer the firmware's.
        for (Unit number = 0; number < port_count; ++number) {
            if (has_port(number)) {
                static_cast<void>(port(number).make_idle());
            }
        }
    }
    function.enable();
    registers_.set(host::control, host::interrupt_enable);
    return {};
}

} // namespace disk::ahci
