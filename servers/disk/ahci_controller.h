// An AHCI 1.3.1 controller and its ports. Each port may have a server of its own, so nobody resets
// the controller, and after start-up a server writes only its own port's registers and its own bit.
#pragma once

#include "servers/disk/drivers.h"

namespace disk::ahci {

class Port {
public:
    // Interrupt causes.
    static constexpr std::uint32_t device_error = 1U << 30;
    static constexpr std::uint32_t link_faults = // host bus, interface, overflow, a new device
        1U << 29 | 1U << 28 | 1U << 27 | 1U << 24 | 1U << 6;

    Port(Registers controller, Unit number);

    // Spins up what is there, if that is left to software, and says if it is a disk.
    [[nodiscard]] bool has_disk() const;

    [[nodiscard]] bool is_empty() const;
    // Whether a disk has announced itself since the last reset() that worked. It does so when it
    // gets power or is plugged in, and in answer to a reset of the link.
    [[nodiscard]] bool has_new_disk() const;

    // Stops all DMA and interrupts. False if the controller doesn't comply.
    [[nodiscard]] bool make_idle() const;
    // The same, with a reset of the link if need be.
    [[nodiscard]] Attempt<> halt() const;

    // From any state to one that takes commands, by way of a reset of the link and the disk.
    [[nodiscard]] Attempt<> reset(std::uint64_t command_list, std::uint64_t received_frames) const;

    // After a device error. False if it takes a reset.
    [[nodiscard]] bool restart() const;

    // How many queued commands the controller takes; 1 if none.
    [[nodiscard]] unsigned queue_depth() const;
    [[nodiscard]] bool has_wide_addresses() const;

    // A command that is not queued uses slot 0, and is alone.
    void issue() const;
    [[nodiscard]] bool is_issued() const;
    // These have a bit for each slot. A queued command that fails stays active.
    void issue_queued(std::uint32_t slots) const;
    [[nodiscard]] std::uint32_t active() const;
    [[nodiscard]] bool reports_error() const;

    // Gives the interrupt causes, and clears them.
    [[nodiscard]] std::uint32_t acknowledge() const;

private:
    [[nodiscard]] bool stop_commands() const;
    [[nodiscard]] bool has_link() const;
    [[nodiscard]] bool is_busy() const;
    void reset_link() const;
    void clear_errors() const;

    Registers controller_;
    Registers port_;
    Unit number_;
};

class Controller {
public:
    // Takes it over from the firmware, and puts it in AHCI mode.
    [[nodiscard]] static Attempt<Controller> open(const pci::Function& function);

    [[nodiscard]] Port port(Unit number) const { return {registers_, number}; }
    [[nodiscard]] Unit count_ports() const; // up to the last that there is
    [[nodiscard]] std::optional<Unit> next_disk(Unit from) const;
    [[nodiscard]] bool reaches(const DmaMemory& memory) const;

    // Turns on DMA and interrupts, unless another server has. `own` is the caller's port.
    [[nodiscard]] Attempt<> start(const pci::Function& function, Unit own) const;

private:
    explicit Controller(Registers registers) : registers_(registers) {}

    void take_from_firmware() const;
    [[nodiscard]] bool has_port(Unit number) const;

    Registers registers_;
};

} // namespace disk::ahci
