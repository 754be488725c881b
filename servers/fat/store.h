// The parts of a mounted volume that its files and directories share.
#pragma once

#include "servers/fat/code_page.h"
#include "servers/fat/identities.h"
#include "servers/fat/ownership.h"
#include "servers/fat/write_back.h"

namespace fat {

struct Store {
    Store(Device& device, Environment& environment, const Geometry& layout, CodePage code_page,
          Cluster next_free)
        : device(device), geometry(layout), code_page(std::move(code_page)), health(environment),
          table(device, geometry, health, next_free),
          marks(device, environment.keepsake(), geometry, table),
          write_back(device, environment, geometry, table, marks, health),
          identities(environment.keepsake()) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    Device& device;
    const Geometry geometry;
    const CodePage code_page;
    Health health;
    Table table;
    Marks marks;
    WriteBack write_back;
    Identities identities;
    Ownership ownership;
    Offset old_name = 0;           // the short slot that a half-done rename left, which is no entry
    std::size_t indexed_slots = 0; // in all the directories that are in memory
};

} // namespace fat
