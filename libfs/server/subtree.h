// A server's part in directory routes: idl/subtree.idl.
#pragma once

#include <protocol/subtree.h>

#include <memory>
#include <string>
#include <vector>

#include "libfs/client/handle.h"

namespace fs {

class Object;

// What a route may do. A layer only ever takes away from it.
struct Terms {
    Rights rights;
    std::uint64_t uses;
    std::vector<std::uint32_t> fences;
};

// Where a request for a route leads.
struct Entering {
    // From a layer: to `path` of a directory below, whose handle outlives the object.
    const Handle* below = nullptr;
    std::string path{};

    // From a format: the route's object, which has a Subtree.
    std::shared_ptr<Object> route = nullptr;
};

// What the object of a route does beyond an Object's operations.
class Subtree {
public:
    struct Inner {
        std::shared_ptr<Object> route;
        std::uint64_t uses;
        std::uint64_t identity;
        std::uint64_t generation;
        std::uint64_t parent;
    };

    [[nodiscard]] virtual Result<Inner> descend(std::string_view path) = 0;
    // Whether that many lookups justify reading the directory ahead.
    [[nodiscard]] virtual bool repays_listing(std::uint64_t lookups) = 0;
    // Says whether the directory ends with these entries.
    [[nodiscard]] virtual Result<bool> list_and_look_ahead(std::uint64_t position,
                                                           Listing& listing) = 0;
    [[nodiscard]] virtual Result<std::vector<std::uint32_t>> name_hashes() = 0;
    // The memory that the route takes beyond what any open directory does.
    [[nodiscard]] virtual std::size_t extra_bytes() const = 0;

    // The counter lies in the desk of that capability's holder, and is given up when that ends.
    void count_in(std::uint64_t& counter, std::uint64_t capability) {
        counter_ = &counter;
        capability_ = capability;
        note_change();
    }
    void note_end_of(std::uint64_t capability) {
        if (capability == capability_) {
            stop_counting();
        }
    }

protected:
    ~Subtree() = default;

    // The values are the route's own, so they say nothing of what happens elsewhere.
    void note_change() {
        if (counter_ != nullptr) {
            *counter_ = ++changes_;
        }
    }
    void stop_counting() {
        if (counter_ != nullptr) {
            *std::exchange(counter_, nullptr) = 0;
        }
    }

private:
    std::uint64_t* counter_ = nullptr;
    std::uint64_t capability_ = 0;
    std::uint64_t changes_ = 0;
};

} // namespace fs
