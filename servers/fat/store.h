// The parts of a mounted volume that its files and directories share.
#pragma once

#include "libfs/volume/format.h"
#include "libfs/volume/identities.h"
#include "servers/fat/layout/code_page.h"
#include "servers/fat/recovery/ownership.h"
#include "servers/fat/write_back.h"

namespace fat {

// What a server leaves to its successor.
struct Keepsake {
    volume::Identities::Memory identities;
    Time last_birth;
    std::uint8_t state; // stands in for the boot sector's state byte, where it has none (marks.h)
};
static_assert(sizeof(Keepsake) <= volume::keepsake_size);

struct Store {
    Store(volume::Mount& mount, const Geometry& layout, CodePage code_page, Cluster next_free)
        : device(mount.device), health(mount.health), cache(mount.cache),
          keepsake(*reinterpret_cast<Keepsake*>(mount.environment.keepsake().data())),
          geometry(layout), code_page(std::move(code_page)),
          table(device, geometry, health, next_free, mount.environment.free_memory() / 32),
          marks(device, keepsake.state, geometry, table),
          write_back(device, mount.environment, geometry, table, marks, health),
          identities(keepsake.identities) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    Device& device;
    Health& health;
    volume::Cache& cache; // it weighs the directories that are in memory
    Keepsake& keepsake;
    const Geometry geometry;
    const CodePage code_page;
    Table table;
    Marks marks;
    WriteBack write_back;
    volume::Identities identities;
    Ownership ownership;
    Offset old_name = 0; // the short slot that a half-done rename left, which is no entry
};

} // namespace fat
