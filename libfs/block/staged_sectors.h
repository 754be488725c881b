// Changed atoms of a device that wait in memory for a commit of two steps, with a barrier between.
//
// One atom can hold changes of both steps, so it may have two images: the device's with only the
// changes of the first step, and the latest.
//
// Changes come close together, so the device is read a window at a time, and the latest windows are
// kept. An atom that is to be staged must therefore have had its last write through this class.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "libfs/block/device.h"
#include "libfs/block/health.h"

namespace block {

class StagedSectors {
public:
    enum Step : std::uint8_t { first, second };

    using Atom = std::array<std::byte, atom_size>;

    struct Sector {
        explicit Sector(const Atom& stored) : latest(stored) {}

        Atom latest;                 // what the second step writes
        std::unique_ptr<Atom> early; // what the first does, once it was staged for that
        std::array<bool, 2> due{};   // by Step: whether that writes it
    };

    StagedSectors(Device& device, Observer& observer, Health& health)
        : device_(device), observer_(observer), health_(health) {}

    // The atom that has `position`. Failing to read it is vital.
    [[nodiscard]] fs::Result<Sector*> stage(fs::Offset position, Step step) {
        const fs::Offset start = position - position % atom_size;
        const bool is_ready = recent_ != nullptr && start == recent_start_ &&
                              (step == second || recent_->early != nullptr);
        return is_ready ? recent_ : prepare(start, step);
    }

    [[nodiscard]] std::size_t size() const { return sectors_.size(); }
    [[nodiscard]] bool is_due(Step step) const;
    // Neighbours go out as one write.
    [[nodiscard]] fs::Result<void> write(Step step);
    void clear() {
        sectors_.clear();
        recent_ = nullptr;
    }

    // For whole atoms that are not staged.
    [[nodiscard]] fs::Result<void> write_now(fs::Offset start, fs::ConstBytes bytes);

private:
    struct Window {
        fs::Extent extent{};
        std::array<Atom, 8> atoms{};
    };

    [[nodiscard]] fs::Result<Sector*> prepare(fs::Offset start, Step step);
    [[nodiscard]] fs::Result<const Atom*> stored(fs::Offset start);

    Device& device_;
    Observer& observer_;
    Health& health_;
    std::map<fs::Offset, Sector> sectors_;
    Sector* recent_ = nullptr;
    fs::Offset recent_start_ = 0;
    std::array<Window, 4> windows_;
    std::size_t oldest_ = 0;
};

} // namespace block
