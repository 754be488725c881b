// Many transfers at once. Those in lent pages go straight to the device. The others share the
// buffer, and when that is full, the device first works off what it has.
#include <array>
#include <cstring>

#include "libfs/common/pages.h"
#include "servers/disk/queue.h"
#include "servers/disk/store.h"

namespace disk {

using State = fs::Transfer::State;

struct Store::Wave {
    struct Member {
        fs::Transfer* transfer;
        const std::byte* bounced; // what is to be copied out after a read, or null
    };

    std::array<Job, QueuedDevice::max_depth> jobs;
    std::array<Member, QueuedDevice::max_depth> members;
    std::size_t count = 0;
    std::size_t buffer_used = 0;
};

bool Store::takes_loans() const {
    // A device that could not be reset may still use the addresses of earlier loans.
    return queued_ != nullptr && queued_->reaches_loans() && !needs_reset_;
}

void Store::run(std::span<fs::Transfer> transfers, const volatile unsigned& holes) {
    constexpr std::size_t address_unit = 512;
    const unsigned earlier_holes = holes;
    static_cast<void>(recover());
    const bool lends = takes_loans();
    const std::size_t unit = sector_size();
    const fs::Offset end = size();
    const fs::Bytes buffer = device_.buffer();
    const std::uint64_t buffer_address = queued_->buffer_address();
    Wave wave;
    for (fs::Transfer& transfer : transfers) {
        const std::size_t skip = transfer.offset & (unit - 1);
        const std::size_t span = (skip + transfer.length + unit - 1) & -unit;
        const bool whole = span == transfer.length;
        const bool in_place = lends && whole && transfer.device_address != 0 &&
                              transfer.device_address % address_unit == 0;
        if (transfer.offset >= end || transfer.length > end - transfer.offset ||
            (transfer.writes && (read_only_ || !whole)) ||
            (!in_place && (transfer.bytes == nullptr || span > buffer_size))) {
            continue;
        }
        if (wave.count == wave.jobs.size() ||
            (!in_place && span > buffer_size - wave.buffer_used)) {
            finish(wave);
        }
        if (needs_reset_) [[unlikely]] { // one try at a reset, which may be slow, is for them all
            transfer.state = State::failed;
            continue;
        }
        std::uint64_t address = transfer.device_address;
        const std::byte* bounced = nullptr;
        if (!in_place) {
            address = buffer_address + wave.buffer_used;
            if (!transfer.writes) {
                bounced = &buffer[wave.buffer_used + skip];
            } else {
                std::memcpy(&buffer[wave.buffer_used], transfer.bytes, span);
                fs::keep_order();
                if (holes != earlier_holes) {
                    return;
                }
            }
            wave.buffer_used += span;
        }
        if (transfer.writes) {
            note_writing(transfer.offset + span);
        }
        bytes_in_place_ += in_place ? span : 0;
        const Operation operation = transfer.writes ? Operation::write : Operation::read;
        wave.jobs[wave.count] = {{operation, transfer.offset / unit, span / unit}, address};
        wave.members[wave.count++] = {&transfer, bounced};
    }
    finish(wave);
}

void Store::finish(Wave& wave) {
    const std::span jobs = std::span(wave.jobs).first(wave.count);
    wave.count = wave.buffer_used = 0;
    queued_->execute_all(jobs);
    const Job* lost = nullptr;
    const Wave::Member* member = wave.members.data();
    for (const Job& job : jobs) {
        const auto [transfer, bounced] = *member++;
        transfer->state = job.outcome == Outcome::done ? State::done : State::failed;
        if (job.outcome == Outcome::lost) [[unlikely]] {
            lost = lost != nullptr ? lost : &job;
        } else if (job.outcome == Outcome::failed) [[unlikely]] {
            note_failure(job.command);
        } else if (transfer->writes) {
            note_written(job.command);
        } else if (bounced != nullptr) {
            std::memcpy(transfer->bytes, bounced, transfer->length);
        }
    }
    if (lost != nullptr) { // last, since the reset puts the writes that were done in doubt
        note_loss(lost->command);
    }
}

} // namespace disk
