// The machine's disks, and the volumes on them. Nothing here reads a disk: servers do, and tell.
//
// A volume is a partition, such as "usb1p2", or all of a disk, such as "usb1". A disk's server has
// the disk's name, and the servers for a volume have names such as "usb1p2.fat".
#pragma once

#include <optional>

#include "apps/shell/media/turn.h"

namespace shell::media {

struct Disk {
    std::string name;
    Recipe bus;
    std::string obstacle; // why it has no name yet
};

// The server that drives a disk.
struct Driver {
    std::string name;
    Fact fact;

    [[nodiscard]] bool is_added() const { return fact.flag("is_added"); }
};

// "usb1" and "usb1p2", of "usb1p2.fat".
[[nodiscard]] std::string disk_of(std::string_view name);
[[nodiscard]] std::string volume_of(std::string_view server);

// `volume` is one of the facts that survey() gives.
[[nodiscard]] std::string name_of(const Disk& disk, const Fact& volume);

[[nodiscard]] Attempt<std::vector<Disk>> disks_on(Turn& turn, const Recipe& bus);
[[nodiscard]] Attempt<Disk> find_disk(Turn& turn, const std::string& name);

[[nodiscard]] std::optional<Driver> driver_of(const Turn& turn, const std::string& disk);

enum class Use : std::uint8_t { looking, reading, writing };
[[nodiscard]] Attempt<Driver> start_driver(Turn& turn, const Disk& disk, Use use);

// The volumes in the file that a server exports.
[[nodiscard]] Attempt<std::vector<Fact>> survey(Turn& turn, const std::string& server);

// Gives the server that exports just that volume of the file `on`: `name`, or `on` itself.
[[nodiscard]] Attempt<std::string> isolate(Turn& turn, const std::string& name,
                                           const std::string& on, const Fact& volume,
                                           bool read_only);

// The one that is to open a volume. What nothing recognises is tried as the usual format.
[[nodiscard]] Attempt<Recipe> opener_of(const Turn& turn, const Fact& volume);

// Where this app sees it, if it does.
[[nodiscard]] std::optional<std::string> path_of(const Shown& shown);

inline std::string argument(std::string_view key, bool value) {
    return std::string(key) + (value ? "=true" : "=false");
}

} // namespace shell::media
