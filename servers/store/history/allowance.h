// The memory that one command may use for what grows with its job. Running out of memory would end
// the server, so a job that is too large is refused.
#pragma once

#include "servers/store/store.h"

namespace store {

class Allowance {
public:
    // A growing vector needs three times its size for a moment.
    explicit Allowance(Store& store)
        : environment_(store.environment()), left_(environment_.free_memory() / 4) {}

    [[nodiscard]] Result<void> take(std::size_t bytes) {
        environment_.note_progress();
        return std::exchange(left_, left_ - std::min(left_, bytes)) >= bytes
                   ? Result<void>()
                   : fail(Error::no_memory);
    }
    void give_back(std::size_t bytes) { left_ += bytes; }

private:
    volume::Environment& environment_;
    std::size_t left_;
};

} // namespace store
