// The least that a driver does: one command at a time, through one buffer. queue.h has more.
#pragma once

#include <cstdint>

#include "libfs/common/types.h"
#include "libfs/driver/attempt.h"

namespace disk {

using namespace driver;

// Holds the largest message of the file interface, wherever that starts in a sector.
inline constexpr std::size_t buffer_size = std::size_t{512} << 10;

struct Geometry {
    std::uint64_t sectors = 0;
    std::size_t sector_size = 0;
    std::size_t largest_transfer = buffer_size; // in bytes, of one command to the hardware
    bool read_only = false;

    friend bool operator==(const Geometry&, const Geometry&) = default;
};

enum class Operation : std::uint8_t { read, write, flush };

// Its data is at the start of the device's buffer.
struct Command {
    Operation operation;
    std::uint64_t sector = 0;
    std::size_t count = 0;
};

enum class Outcome : std::uint8_t {
    done,
    failed, // the device said so, and is ready for more
    lost,   // no answer, or a fault of the controller: it may still use the buffer, until a reset
};

class QueuedDevice;

class Device {
public:
    Device() = default;
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    virtual ~Device() = default;

    // From any state, abandons what is in flight and makes the device ready.
    [[nodiscard]] virtual Attempt<Geometry> reset() = 0;

    [[nodiscard]] virtual fs::Bytes buffer() = 0;
    [[nodiscard]] virtual Outcome execute(const Command& command) = 0;

    [[nodiscard]] virtual QueuedDevice* queued() { return nullptr; }

    // What the device called itself at its last reset, if anything, perhaps with spaces behind.
    [[nodiscard]] virtual std::string model() const { return {}; }

    // Prepares for the power to go.
    [[nodiscard]] virtual Attempt<> shut_down() = 0;

    // Ends all DMA, as that does, for a device that is likely to be used again soon.
    [[nodiscard]] virtual Attempt<> pause() { return shut_down(); }

    // Whether a reset has found that its medium was taken out.
    [[nodiscard]] virtual bool is_gone() const { return false; }
};

} // namespace disk
