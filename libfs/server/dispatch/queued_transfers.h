// One client's requests on their way to a TransferQueue. Each is checked as in TransferHandler, but
// one that fails a check is only left out, for that handler to answer.
#pragma once

#include <protocol/ring.h>

#include <array>

#include "libfs/server/exports/exports.h"
#include "libfs/server/transfer_queue.h"

namespace fs {

class QueuedTransfers {
public:
    static constexpr std::size_t capacity = protocol::ring_depth;

    QueuedTransfers(Exports& exports, l4::ThreadId caller, TransferQueue& queue)
        : exports_(exports), holder_(task::id_of(caller.raw)), queue_(queue) {
        exports.catch_up(); // now, since it can end capabilities
    }

    // `wanted` has the capability's offset. Null if it is left out, as when it spans two extents.
    [[nodiscard]] const Transfer* add(CapabilityId id, Transfer wanted) {
        if ((capability_ == nullptr || id != id_) && !choose(id)) {
            return nullptr;
        }
        const Rights needed = wanted.writes ? protocol::right_write : protocol::right_read;
        if (!includes(capability_->rights, needed) || wanted.length == 0 ||
            wanted.offset >= max_offset || count_ == capacity) {
            return nullptr;
        }
        if (capability_->extents != nullptr) {
            const auto extent = capability_->extents->locate(wanted.offset);
            if (!extent || extent->length < wanted.length) {
                return nullptr;
            }
            wanted.offset = extent->offset;
        }
        Object& object = *capability_->object;
        if (!wanted.writes) {
            exports_.held_pages().before_read(object, {wanted.offset, wanted.length});
        } else if (capability_->enclosing_detour() != nullptr) { // whose end a write may bring
            return nullptr;
        } else {
            object.end_trays();
            exports_.held_pages().before_change(object, {wanted.offset, wanted.length});
        }
        through_[count_] = capability_;
        return &(transfers_[count_++] = wanted);
    }

    std::span<const Transfer> run(Mode mode) {
        const std::span transfers = std::span(transfers_).first(count_);
        queue_.run(transfers);
        protocol::ModeCount& total = exports_.statistics().modes[std::to_underlying(mode)];
        for (std::size_t index = 0; index < count_; ++index) {
            const Transfer& transfer = transfers_[index];
            if (transfer.state == Transfer::State::done) {
                ++total.requests;
                total.bytes += transfer.length;
                if (transfer.writes) {
                    exports_.table().mark_written(*through_[index]);
                }
            }
        }
        return transfers;
    }

private:
    bool choose(CapabilityId id) {
        Capability* found = exports_.table().find(holder_, id);
        if (found == nullptr || found->object == nullptr || found->directory ||
            found->object->transfer_queue() != &queue_) {
            return false;
        }
        id_ = id;
        capability_ = found;
        return true;
    }

    Exports& exports_;
    task::Id holder_;
    TransferQueue& queue_;
    CapabilityId id_ = 0; // the last request's, which the next is likely to share
    Capability* capability_ = nullptr;
    std::array<Transfer, capacity> transfers_;
    std::array<Capability*, capacity> through_;
    std::size_t count_ = 0;
};

} // namespace fs
