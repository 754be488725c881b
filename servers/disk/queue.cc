#include "servers/disk/queue.h"

#include <algorithm>
#include <array>
#include <bit>

namespace disk {

void QueuedDevice::set_limits(const Geometry& geometry, unsigned depth, bool has_cache) {
    sector_size_ = std::max<std::size_t>(geometry.sector_size, 1); // it is yet to be checked
    most_sectors_ = std::min(geometry.largest_transfer, buffer_size) / sector_size_;
    depth_ = std::min(depth, max_depth);
    has_cache_ = has_cache;
}

Outcome QueuedDevice::execute(const Command& command) {
    Job job{command, buffer_address()};
    if (command.operation != Operation::flush || has_cache_) {
        execute_all({&job, 1});
    }
    return job.outcome;
}

void QueuedDevice::execute_all(std::span<Job> jobs) {
    std::array<Job*, max_depth> owners; // of the busy slots
    const auto end_with = [&](Slots slots, Outcome outcome) {
        for (; slots != 0; slots &= slots - 1) {
            owners[std::countr_zero(slots)]->outcome = outcome;
        }
    };
    Slots busy = 0;
    std::size_t sent = 0; // sectors, of the first of `jobs`
    while (!jobs.empty() || busy != 0) {
        const Slots earlier = busy;
        for (unsigned slot = 0; !jobs.empty() && (slot = std::countr_one(busy)) < depth_;) {
            Job& job = jobs.front();
            const std::size_t count = std::min(job.command.count - sent, most_sectors_);
            prepare(slot, {job.command.operation, job.command.sector + sent, count},
                    job.address + sent * sector_size_);
            owners[slot] = &job;
            busy |= Slots{1} << slot;
            most_in_flight_ = std::max(most_in_flight_, slot + 1); // it is the lowest free one
            sent += count;
            if (sent == job.command.count) {
                jobs = jobs.subspan(1);
                sent = 0;
            }
        }
        const Ended ended = advance(busy & ~earlier, busy);
        end_with(ended.failed, Outcome::failed);
        busy &= ~(ended.done | ended.failed);
        if (ended.rest_lost) {
            end_with(busy, Outcome::lost);
            std::ranges::for_each(jobs, [](Job& job) { job.outcome = Outcome::lost; });
            return;
        }
    }
}

} // namespace disk
