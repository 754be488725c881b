// The kinds of controller.
#pragma once

#include <memory>
#include <string_view>

#include "libfs/driver/pci.h"
#include "libfs/driver/waiter.h"
#include "servers/disk/device.h"

namespace disk {

// A disk's place on its controller: an AHCI port, an SD slot, or else 0.
using Unit = unsigned;

struct Driver {
    std::string_view bus;
    bool (*drives)(const pci::Function&);

    // The first disk from a unit on, found without a command to any disk. Null if a controller
    // is one disk.
    Attempt<std::optional<Unit>> (*next_disk)(const pci::Function&, Unit);

    // The unit must be claimed. The device is yet to be reset.
    Attempt<std::unique_ptr<Device>> (*open)(const pci::Function&, Unit, Waiter&);
};

extern const Driver virtio_driver;
extern const Driver ahci_driver;
extern const Driver nvme_driver;
extern const Driver sd_driver;

// A device's part of the keepsake: zero at first, and then as its predecessor left it.
inline constexpr std::size_t kept_by_device_size = 256;
[[nodiscard]] fs::Bytes kept_by_device();

struct Found {
    std::string place;
    std::unique_ptr<Device> device;
    Geometry geometry;
    std::uint64_t medium = 0; // its serial number, on USB
};

// How many disks that bus has. None of them gets a command.
[[nodiscard]] Attempt<std::uint64_t> count_disks(std::string_view bus);

// Claims and starts disk number `index` of that bus.
[[nodiscard]] Attempt<Found> find_disk(std::string_view bus, std::uint64_t index, Waiter& waiter);

} // namespace disk
