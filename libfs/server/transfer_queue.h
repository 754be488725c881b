// For a file that gains from seeing many reads and writes at once, as a disk with a queue does.
#pragma once

#include <span>

#include "libfs/common/types.h"

namespace fs {

struct Transfer {
    enum class State : std::uint8_t {
        untouched, // it is done afterwards, by the object's read() or write()
        done,      // all of it
        failed,    // with input_output
    };

    Offset offset;
    std::size_t length;           // never 0
    std::byte* bytes;             // null if only the server's device can reach them
    std::uint64_t device_address; // 0 if that can't
    bool writes;
    State state;
};

class TransferQueue {
public:
    // Does those that it likes, in any order, and none that grows the file. The bytes are a
    // client's: once task::shared_holes has moved, what was copied from them must not be stored.
    virtual void run(std::span<Transfer> transfers) = 0;

    // Whether it can use a device_address just now.
    [[nodiscard]] virtual bool takes_loans() const = 0;

protected:
    ~TransferQueue() = default;
};

} // namespace fs
