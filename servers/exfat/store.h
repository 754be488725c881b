// The parts of a mounted volume that its files and directories share.
#pragma once

#include "libfs/volume/dos/salvage.h"
#include "libfs/volume/identities.h"
#include "servers/exfat/recovery/ownership.h"
#include "servers/exfat/write_back.h"

namespace exfat {

// What a server leaves to its successor.
struct Keepsake {
    volume::Identities::Memory identities;
    Time last_birth;
};
static_assert(sizeof(Keepsake) <= volume::keepsake_size);

struct Store {
    Store(volume::Mount& mount, const Geometry& layout)
        : device(mount.device), environment(mount.environment), health(mount.health),
          cache(mount.cache), keepsake(*reinterpret_cast<Keepsake*>(environment.keepsake().data())),
          geometry(layout), table(device, geometry, health, environment.free_memory() / 32),
          bitmap(device, geometry), marks(device, geometry),
          write_back(device, environment, geometry, table, bitmap, marks, health),
          identities(keepsake.identities) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    // Reads the up-case table, and finds the bitmap. What it misses is damage.
    void read_root();
    // Only the first call reads anything.
    [[nodiscard]] Result<void> load_bitmap();
    [[nodiscard]] Result<std::string> read_label();

    // Anything but the whole allocation is damage.
    [[nodiscard]] Result<Chain> chain_of(const Allocation& allocation, std::string_view owner);
    [[nodiscard]] std::unexpected<Error> damage(std::string_view owner, std::string_view what) {
        return report_damage(health, '"' + std::string(owner) + "\" " + std::string(what));
    }

    Device& device;
    Environment& environment;
    Health& health;
    volume::Cache& cache; // it weighs the directories that are in memory
    Keepsake& keepsake;
    const Geometry geometry;
    Table table;
    Bitmap bitmap;
    Marks marks;
    WriteBack write_back;
    volume::Identities identities;
    UpCase up_case{{}};
    Ownership ownership;
    bool root_has_gap = false; // it lacks an entry that every root has
    Set scratch;               // spares each write an allocation

private:
    [[nodiscard]] Result<void> read_up_case(const Slot& slot);

    std::optional<Allocation> bitmap_place_; // until it is read
};

} // namespace exfat
