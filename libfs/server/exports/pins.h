// Which capability holds which of an object's pins, so that they can end with it.
#pragma once

#include <algorithm>
#include <vector>

#include "libfs/common/types.h"

namespace fs {

class Pins {
public:
    [[nodiscard]] bool empty() const { return pins_.empty(); }
    [[nodiscard]] std::size_t count(std::uint64_t capability) const {
        return std::ranges::count(pins_, capability, &Pin::capability);
    }

    void add(std::uint64_t capability, Extent range) { pins_.push_back({capability, range}); }

    // False if `capability` has no pin of exactly that range.
    [[nodiscard]] bool remove(std::uint64_t capability, Extent range) {
        const auto found = std::ranges::find_if(pins_, [&](const Pin& pin) {
            return pin.capability == capability && pin.range == range;
        });
        if (found == pins_.end()) {
            return false;
        }
        pins_.erase(found);
        return true;
    }

    // Calls `removed` with the range of each.
    template <typename Removed>
    void remove_all(std::uint64_t capability, Removed removed) {
        std::erase_if(pins_, [&](const Pin& pin) {
            if (pin.capability == capability) {
                removed(pin.range);
            }
            return pin.capability == capability;
        });
    }

private:
    struct Pin {
        std::uint64_t capability;
        Extent range;
    };

    std::vector<Pin> pins_;
};

} // namespace fs
