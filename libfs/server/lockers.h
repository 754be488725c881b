// Passes locks on to the file below, where each open of a client must be an open of its own.
//
// A layer has one for each open file anyway. But when a client opens a directory again by the empty
// path, the dispatcher answers, and both opens reach the same object.
#pragma once

#include <map>
#include <memory>

#include "libfs/client/handle.h"

namespace fs {

class Lockers {
public:
    [[nodiscard]] Result<void> perform(const Handle& below, const Call& call);
    void opener_ended(const Handle& below, std::uint64_t opener);

private:
    struct Discard {
        void operator()(std::map<std::uint64_t, Handle>* opens) const;
    };

    // By opener, and closed for a file. Few objects ever meet a lock.
    std::unique_ptr<std::map<std::uint64_t, Handle>, Discard> opens_;
};

} // namespace fs
