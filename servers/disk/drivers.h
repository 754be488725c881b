// The kinds of controller.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "libfs/driver/pci.h"
#include "libfs/driver/waiter.h"
#include "servers/disk/binding.h"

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

    // With the empty ones. Null if `next_disk` is.
    Attempt<Unit> (*count_units)(const pci::Function&) = nullptr;
};

extern const Driver virtio_driver;
extern const Driver ahci_driver;
extern const Driver nvme_driver;
extern const Driver sd_driver;

// A device's part of the keepsake: zero at first, and then as its predecessor left it.
inline constexpr std::size_t kept_by_device_size = 256;
[[nodiscard]] fs::Bytes kept_by_device();

template <typename Kept>
[[nodiscard]] Kept& kept_by_device() {
    static_assert(sizeof(Kept) <= kept_by_device_size);
    return *reinterpret_cast<Kept*>(kept_by_device().data());
}

struct Found {
    std::string place;
    std::unique_ptr<Device> device;
    Geometry geometry;
    std::uint64_t number; // unknown after a restart
};

// A disk's index counts the disks of its bus, and so changes as others come and go. Its number
// doesn't: that counts empty ports and slots too, and on USB it is the medium's serial number.
struct Wanted {
    std::uint64_t index;
    std::optional<std::uint64_t> number; // which overrules the index
};

// The numbers of that bus's disks. None of them gets a command.
[[nodiscard]] Attempt<std::vector<std::uint64_t>> list_disks(std::string_view bus);

// Claims and starts that disk.
[[nodiscard]] Attempt<Found> find_disk(std::string_view bus, Wanted wanted, Waiter& waiter);

} // namespace disk
