// Changed atoms of a device that wait in memory for a commit of two steps, with a barrier between.
//
// One atom can hold changes of both steps, so each has two images: the device's with only the
// changes of the first step, and the latest.
#pragma once

#include <array>
#include <map>

#include "libfs/block/device.h"
#include "libfs/block/health.h"

namespace block {

class StagedSectors {
public:
    enum Step : std::uint8_t { first, second };

    struct Sector {
        std::array<std::array<std::byte, atom_size>, 2> image; // by Step
        std::array<bool, 2> due{};                             // whether that step writes it
    };

    StagedSectors(Device& device, Observer& observer, Health& health)
        : device_(device), observer_(observer), health_(health) {}

    // The atom that has `position`. Failing to read it is vital.
    [[nodiscard]] fs::Result<Sector*> stage(fs::Offset position);

    [[nodiscard]] std::size_t size() const { return sectors_.size(); }
    [[nodiscard]] bool is_due(Step step) const;
    // Neighbours go out as one write.
    [[nodiscard]] fs::Result<void> write(Step step);
    void clear() { sectors_.clear(); }

private:
    Device& device_;
    Observer& observer_;
    Health& health_;
    std::map<fs::Offset, Sector> sectors_;
};

} // namespace block
