// For a file that gains from seeing many reads and writes at once, as a disk with a queue does.
#pragma once

#include <span>

#include "libfs/common/types.h"

namespace fs {

struct Transfer {
    enum class State : std::uint8_t {
        untouched, // the dispatcher does it afterwards, by the object's read() or write()
        done,      // all of it
        failed,    // with input_output
    };

    Offset offset;
    Bytes bytes; // never empty
    bool writes;
    State state = State::untouched;
};

class TransferQueue {
public:
    // Does those of a ring's requests that it likes, in any order, and none that grows the file.
    virtual void run(std::span<Transfer> transfers) = 0;

protected:
    ~TransferQueue() = default;
};

} // namespace fs
