// The handles that the host has had opened, by the numbers that it chose.
#pragma once

#include <protocol/gateway.h>

#include <map>

#include "libfs/client/handle.h"

namespace gateway {

using fs::Result;

struct Numbered {
    fs::Handle handle;
    bool is_open_file = false; // else it was only entered, and has no rights of its own
    Result<void> entered;      // why there is no handle
};

// A handle's own file if `name` is empty.
struct Place {
    fs::Handle* handle = nullptr;
    std::string_view name;
    bool is_open_file = false;
};

class Handles {
public:
    explicit Handles(fs::Handle& root) : root(root) {}

    [[nodiscard]] Result<Place> place(std::uint64_t number, std::string_view name) {
        if (number == protocol::gateway_root || number == 0) {
            return Place{&root, name};
        }
        const auto found = numbered_.find(number);
        if (found == numbered_.end()) {
            return fs::fail(fs::Error::bad_capability);
        }
        TRY(found->second.entered);
        return Place{&found->second.handle, name, found->second.is_open_file && name.empty()};
    }

    // The host never uses a number twice.
    [[nodiscard]] Numbered& add(std::uint64_t number) { return numbered_[number]; }

    [[nodiscard]] Result<void> close(std::uint64_t number) {
        auto entry = numbered_.extract(number);
        const Result<void> closed = entry ? entry.mapped().handle.close() : Result<void>();
        has_lost = has_lost || !closed;
        return closed;
    }

    void close_all() {
        while (!numbered_.empty()) {
            static_cast<void>(close(numbered_.begin()->first));
        }
    }

    fs::Handle& root;
    bool has_lost = false; // the stack tells of a loss once, and no program may have heard

private:
    std::map<std::uint64_t, Numbered> numbered_;
};

} // namespace gateway
