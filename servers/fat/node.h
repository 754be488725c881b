// A file or directory, as it is known in memory. This copy is the truth; the device catches up.
#pragma once

#include <string>

#include "servers/fat/chain.h"
#include "servers/fat/slot_map.h"

namespace fat {

class Directory;

// Whoever lets others reach a file's bytes on the device directly.
class RouteGiver {
public:
    // Comes before any byte stops being the file's.
    virtual void take_routes_back() = 0;
    // Comes before the file's time is used. It answers with Volume::note_written.
    virtual void report_writes() = 0;
    // Comes after each change of the size or the times.
    virtual void attributes_changed() {}
    // Whether a server stands on the file, and counts on its bytes staying its own.
    [[nodiscard]] virtual bool bears_server() const { return false; }

protected:
    ~RouteGiver() = default;
};

struct Node {
    std::string name;
    ShortSlot entry{};
    Directory* parent = nullptr; // none for the root, and after removal
    SlotRange slots;
    std::uint32_t name_hash = 0;
    std::uint32_t alias_hash = 0;
    std::uint64_t identity = 0;
    Chain chain;                 // read at first use
    Directory* index = nullptr;  // a directory's entries, while they are in memory
    RouteGiver* giver = nullptr; // of an open file
    std::uint32_t holds = 0;     // by those who opened it, and by `index`
    bool removed = false;
    bool out_of_place = false; // its identity is not that of its entry's place

    [[nodiscard]] bool is_directory() const {
        return (entry.attributes & attribute_directory) != 0;
    }
    [[nodiscard]] bool is_mounted() const { return giver != nullptr && giver->bears_server(); }
    [[nodiscard]] bool is_root() const { return parent == nullptr && !removed; }
};

} // namespace fat
