// A device that has many commands in flight, and moves bytes at any address that it is given.
//
// Each command in flight has a slot. A driver only fills slots and says which have ended. Nothing
// stays in flight between two calls, so a flush or a revocation never has to wait for a command.
#pragma once

#include <span>

#include "servers/disk/device.h"

namespace disk {

// A command of any length.
struct Job {
    Command command;
    std::uint64_t address = 0; // as the device sees it; a multiple of 512
    Outcome outcome = Outcome::done;
};

class QueuedDevice : public Device {
public:
    static constexpr unsigned max_depth = 64;

    QueuedDevice* queued() final { return this; }

    // In any order, so a flush must be alone. Once one is lost, so are all that have not ended.
    void execute_all(std::span<Job> jobs);
    Outcome execute(const Command& command) final;

    [[nodiscard]] virtual std::uint64_t buffer_address() const = 0;
    // Whether it goes through an IOMMU if there is one, and can name addresses above 4 GiB.
    [[nodiscard]] virtual bool reaches_loans() const = 0;

    [[nodiscard]] unsigned most_in_flight() const { return most_in_flight_; }

protected:
    using Slots = std::uint64_t; // a bit for each

    struct Ended {
        Slots done = 0;
        Slots failed = 0;
        bool rest_lost = false;
    };

    // For reset() to call. A device without a write cache gets no flush.
    void set_limits(const Geometry& geometry, unsigned depth, bool has_cache);

    // The command is within the geometry's largest_transfer.
    virtual void prepare(unsigned slot, const Command& command, std::uint64_t address) = 0;

    // Starts the `fresh` ones among the `busy` slots, and waits until some have ended or are lost.
    [[nodiscard]] virtual Ended advance(Slots fresh, Slots busy) = 0;

private:
    std::size_t sector_size_ = 0;
    std::size_t most_sectors_ = 0;
    unsigned depth_ = 0;
    unsigned most_in_flight_ = 0;
    bool has_cache_ = true;
};

} // namespace disk
