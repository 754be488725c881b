// The parts of a mounted volume that its files and directories share.
#pragma once

#include "servers/fat/code_page.h"
#include "servers/fat/identities.h"
#include "servers/fat/write_back.h"

namespace fat {

struct Store {
    Store(Device& device, Environment& environment, const Geometry& layout, CodePage code_page,
          Cluster next_free)
        : device(device), geometry(layout), code_page(code_page), health(environment),
          table(device, geometry, health, next_free),
          write_back(device, environment, geometry, table, health),
          identities(environment.keepsake()) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    Device& device;
    const Geometry geometry;
    const CodePage code_page;
    Health health;
    Table table;
    WriteBack write_back;
    Identities identities;
    Offset old_name = 0;      // the short slot that a half-done rename left, which counts as litter
    std::vector<bool> shared; // by cluster number: two own it. Empty until such a one is found
    std::size_t indexed_slots = 0; // in all the directories that are in memory
};

} // namespace fat
