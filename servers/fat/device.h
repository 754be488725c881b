// All that the FAT logic needs from the world around it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "libfs/common/types.h"

namespace fat {

using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;

// Nanoseconds since 1970, UTC.
using Time = std::int64_t;

// The file that holds a volume. A transfer moves all of its bytes or fails. Writes may become
// durable in any order, but each aligned run of `atom_size` bytes does so whole or not at all.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual Offset size() const = 0;
    [[nodiscard]] virtual Result<void> read(Offset offset, Bytes bytes) = 0;
    [[nodiscard]] virtual Result<void> write(Offset offset, ConstBytes bytes) = 0;
    // Returns once all earlier writes are durable.
    [[nodiscard]] virtual Result<void> flush() = 0;
};

constexpr std::uint32_t atom_size = 512;

// What a server leaves to its successor: see identities.h. All zeros at first. The server may die
// between any two stores to it.
struct Keepsake {
    struct Record {
        Offset position; // of the entry; 0 if the record is free, and set last
        std::uint64_t identity;
        std::uint64_t generation;
    };
    static constexpr std::size_t max_records = 1024;

    Time last_birth;
    std::uint64_t spares_given;
    std::array<Record, max_records> records;
    std::uint8_t state; // stands in for the boot sector's state byte, where it has none (marks.h)
};

class Environment {
public:
    virtual ~Environment() = default;

    [[nodiscard]] virtual Time now() = 0;
    // Tells the operator what an error code can't.
    virtual void warn(std::string_view message) = 0;
    // Asks for a call of Volume::come_to_rest before long.
    virtual void commit_soon() {}
    // Comes before memory takes on anything that the server's death would lose. Volume::settled
    // says when none of that is left.
    virtual void note_unsynced() {}
    // Tells of what a power cut or a restart left, and no more.
    virtual void note_leftovers(std::string_view message) { warn(message); }
    [[nodiscard]] virtual Keepsake& keepsake() { return own_keepsake_; }

private:
    Keepsake own_keepsake_{};
};

[[nodiscard]] Result<void> write_zeros(Device& device, Offset offset, Offset length);

} // namespace fat
