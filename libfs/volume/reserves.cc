// Reserves (reserve.h), and why nobody can tell that a file has one.
//
// What was appended is taken in before the file is moved, or its attributes are given or set. The
// reserve ends before any use of the file's bytes, and before the volume is synced or its free
// space is told. It also counts as a promise (promises.cc), so it ends before any change could miss
// its space.
#include <protocol/capability.h>

#include <algorithm>

#include "libfs/volume/volume.h"

namespace volume {

Result<void> Volume::reserve(Node& file, Offset length, std::unique_ptr<Appender> appender) {
    TRY(open_bytes(file));
    TRY(begin_change(file));
    // Most of the free space is left to other files, which would otherwise end this at once.
    const Offset free = TRY(format_->space()).free_blocks * format_->traits.block_size;
    const Offset promised = TRY(promise(file, std::min(length, free / 4)));
    const Offset start = format_->size_of(file);
    Result<std::unique_ptr<Reserve>> storage = format_->reserve(file, start + promised);
    if (!storage) {
        end_promise(promised);
        return fail(storage.error());
    }
    Placement room{.start = start};
    gather(file, room, start + promised, true, protocol::max_extents);
    const Result<void> begun = appender->begin(start, room.extents);
    reservations_.push_back({&file, *std::move(storage), begun ? std::move(appender) : nullptr,
                             start + room.length, promised});
    if (!begun) {
        end_reserves_of(&file);
    }
    return begun;
}

// The appender has been told that these bytes are written, so a failure is the volume's. Taking
// them in needs no space, and is allowed even if damage has been found meanwhile.
void Volume::take_in(const Reservation& reservation, bool stops) {
    Node& file = *reservation.file;
    static_cast<void>(mount_.health.vital([&]() -> Result<void> {
        const Offset size = TRY(reservation.appender->measure(stops));
        if (size < format_->size_of(file) || size > reservation.end) {
            return fail(Error::input_output);
        }
        if (size == format_->size_of(file)) {
            return {};
        }
        TRY(reservation.storage->take_in(size));
        return touch(file, mount_.environment.now());
    }()));
}

void Volume::take_in_appends_to(const Node& file) {
    const auto found = std::ranges::find(reservations_, &file, &Reservation::file);
    if (found != reservations_.end()) {
        take_in(*found, false);
    }
}

void Volume::end_reserves_of(const Node* file) {
    for (std::size_t index = reservations_.size(); index-- != 0;) {
        if (file != nullptr && reservations_[index].file != file) {
            continue;
        }
        Reservation ending = std::move(reservations_[index]);
        reservations_.erase(reservations_.begin() + static_cast<std::ptrdiff_t>(index));
        if (ending.appender != nullptr) {
            take_in(ending, true);
            ending.appender.reset();
        }
        static_cast<void>(mount_.health.vital(ending.storage->release()));
        end_promise(ending.promised);
        mount_.environment.commit_soon();
    }
}

bool Volume::has_reserve(const Node& file) const {
    return std::ranges::find(reservations_, &file, &Reservation::file) != reservations_.end();
}

} // namespace volume
