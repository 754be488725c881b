#include "servers/usb-storage/media.h"

#include <algorithm>
#include <utility>

#include "servers/usb-storage/attending.h"

namespace usb_storage {
namespace {

using scsi::Cause;

// Many card readers fail a command of several sectors that comes this near to a card's end.
constexpr std::uint64_t touchy_sectors = 8;

void doubt_writes(Medium& medium) {
    medium.has_lost_writes =
        medium.has_lost_writes || (medium.is_unflushed && medium.modes.may_cache);
    in_order();
}

// Units tell of a reset, and some of a change of medium, after every reset.
void take_news(Medium& medium, Cause cause, Handle handle) {
    const bool is_expected = medium.handle != handle;
    if (cause == Cause::no_medium || (cause == Cause::medium_changed && !is_expected)) {
        medium.serial = 0;
    } else if (cause == Cause::earlier_write) {
        medium.has_lost_writes = true;
    } else if (cause == Cause::was_reset && !is_expected) {
        doubt_writes(medium);
    }
    if (cause == Cause::was_reset || cause == Cause::other_news) {
        medium.is_in_doubt = true;
    }
}

} // namespace

Media::Media(Bus& bus, Records& records) : bus_(bus), records_(records) {
    if (records_.busy != 0) {
        bus_.reset(records_.busy);
        records_.busy = 0;
    }
}

Result<void> Media::refresh() {
    Bus::Listing listing = TRY(bus_.list());
    quiet_ = listing.quiet;
    std::vector<Drive> drives;
    for (Interface& interface : listing.interfaces) {
        const Drive* known = drive_of(interface.attachment);
        drives.push_back(known != nullptr ? *known : Drive{});
        drives.back().interface = std::move(interface);
    }
    drives_ = std::move(drives);
    for (Medium& medium : records_.media) {
        if (const Drive* drive = drive_of(medium.attachment); drive == nullptr) {
            medium.serial = 0;
        } else if (medium.power_cuts != drive->interface.power_cuts) {
            doubt_writes(medium);
            medium.power_cuts = drive->interface.power_cuts;
        }
    }
    return {};
}

Media::Drive* Media::drive_of(std::uint64_t attachment) {
    const auto found = std::ranges::find(
        drives_, attachment, [](const Drive& drive) { return drive.interface.attachment; });
    return found == drives_.end() ? nullptr : &*found;
}

Medium* Media::medium_in(const Drive& drive, std::uint8_t unit) {
    const auto found = std::ranges::find_if(records_.media, [&](const Medium& each) {
        return each.serial != 0 && each.attachment == drive.interface.attachment &&
               each.unit == unit;
    });
    return found == records_.media.end() ? nullptr : &*found;
}

// A unit tells its news only once, in answer to whatever command comes next.
Result<Reply> Media::ask(Drive& drive, std::uint8_t unit, const Job& job, Microseconds limit) {
    const Reply reply = TRY(carry_out(bus_, drive.interface.handle, unit, job, limit));
    if (Medium* medium = reply.failure ? medium_in(drive, unit) : nullptr) {
        take_news(*medium, *reply.failure, drive.interface.handle);
    }
    return reply;
}

// Units fail their first commands for no lasting reason, and some tell their news even to an
// inquiry.
Result<Reply> Media::insist(Drive& drive, std::uint8_t unit, const Job& job) {
    for (unsigned tries = 1;; ++tries) {
        const Reply reply = TRY(ask(drive, unit, job, usual_limit));
        if (!reply.failure || tries == most_tries) {
            // These answers have a fixed size, so one that is whole leaves nothing over.
            drive.miscounts = drive.miscounts || (!reply.failure && reply.moved == job.in.size() &&
                                                  reply.residue != 0);
            return reply;
        }
    }
}

// Also hears all the unit's news.
Result<Media::Readiness> Media::test(Drive& drive, std::uint8_t unit) {
    bool was_started = false;
    unsigned errors = 0;
    for (unsigned round = 0; round < most_rounds; ++round) {
        const auto cause = TRY(ask(drive, unit, {scsi::test_unit_ready}, usual_limit)).failure;
        if (!cause || cause == Cause::unknown_command) {
            return Readiness::ready;
        }
        if (cause == Cause::stopped && !std::exchange(was_started, true)) {
            TRY(ask(drive, unit, {scsi::start_unit}, usual_limit));
        } else if (cause == Cause::starting || cause == Cause::stopped) {
            break;
        } else if (cause == Cause::no_medium || (cause == Cause::error && ++errors == most_tries)) {
            return Readiness::not_ready;
        }
    }
    return Readiness::starting; // Slow sticks tell of a new medium over and over until they are
                                // ready.
}

Result<std::optional<scsi::Capacity>> Media::measure(Drive& drive, std::uint8_t unit) {
    std::array<std::byte, scsi::long_capacity_size> answer;
    const fs::Bytes brief = std::span(answer).first(scsi::capacity_size);
    Reply reply = TRY(insist(drive, unit, {scsi::read_capacity, brief}));
    const auto capacity = scsi::parse_capacity(brief.first(reply.failure ? 0 : reply.moved));
    if (!capacity || capacity->sectors != scsi::most_short_sectors) {
        return capacity;
    }
    reply = TRY(ask(drive, unit, {scsi::read_long_capacity, answer}, usual_limit));
    const bool is_whole = !reply.failure && reply.moved > scsi::capacity_size;
    return scsi::parse_capacity(std::span(answer).first(is_whole ? reply.moved : 0));
}

// False if the medium has ended, or can't be told yet from another.
Result<bool> Media::confirm(Drive& drive, Medium& medium) {
    if (medium.handle == drive.interface.handle && !medium.is_in_doubt) [[likely]] {
        return true;
    }
    const Microseconds deadline = world::now() + medium.limit;
    Readiness readiness{};
    while ((readiness = TRY(test(drive, medium.unit))) == Readiness::starting &&
           world::now() < deadline) {
        world::pause(100 * millisecond);
    }
    const auto capacity = TRY(measure(drive, medium.unit));
    if (!capacity || medium.serial == 0) {
        return false;
    }
    bool is_same = capacity == medium.capacity;
    for (const auto& [sector, digest] : medium.witnesses.all()) {
        if (digest != 0 && is_same) {
            std::array<std::byte, 4096> buffer;
            const fs::Bytes bytes = std::span(buffer).first(capacity->sector_size);
            const auto reply =
                ask(drive, medium.unit, {scsi::transfer(*capacity, false, sector, 1), bytes},
                    medium.limit);
            // A failing medium is just the one that gets resets, and the rest of it must stay
            // readable.
            const bool is_bad =
                reply ? reply->failure == Cause::error : reply.error() == Error::busy;
            if (is_bad && readiness == Readiness::ready && medium.witnesses.excuse(sector) &&
                reply) {
                continue;
            }
            if (TRY(reply).failure || reply->moved != bytes.size()) {
                return false;
            }
            is_same = Witnesses::digest_of(bytes) == digest;
        }
    }
    if (is_same) {
        medium.handle = drive.interface.handle;
        medium.is_in_doubt = false;
    } else {
        medium.serial = 0;
    }
    return is_same;
}

Result<Medium*> Media::find(std::uint64_t serial) {
    const auto found = std::ranges::find(records_.media, serial, &Medium::serial);
    if (serial == 0 || found == records_.media.end()) {
        return fail(Error::stale);
    }
    return &*found;
}

// A command that the transport has garbled is given once more. One that took too long is not, since
// a failing medium would take as long again. NotSupported if the unit doesn't know it.
Result<void> Media::perform(Medium& medium, const Job& job, std::uint64_t sector) {
    bool was_garbled = false;
    for (unsigned round = 0; round < most_rounds; ++round) {
        if ((drives_.empty() && !refresh()) || medium.serial == 0) {
            return fail(Error::stale);
        }
        Drive& drive = *drive_of(medium.attachment);
        bool has_worked = false;
        Cause failure = Cause::error;
        const auto done = attend(drive, [&]() -> Result<void> {
            if (!TRY(confirm(drive, medium))) {
                return {};
            }
            medium.witnesses.forget(sector, job.out.size() / medium.capacity.sector_size);
            const Reply reply = TRY(ask(drive, medium.unit, job, medium.limit));
            failure = reply.failure.value_or(Cause::error);
            const std::size_t size = job.in.size() + job.out.size();
            has_worked = !reply.failure && reply.moved == size &&
                         (reply.residue == 0 || size == 0 || medium.miscounts);
            return {};
        });
        if (medium.serial == 0 || (!done && done.error() == Error::stale)) {
            return fail(Error::stale);
        }
        if (!done) {
            if (done.error() == Error::busy ||
                (done.error() == Error::input_output && std::exchange(was_garbled, true))) {
                return fail(Error::busy);
            }
        } else if (has_worked) {
            return {};
        } else if (failure == Cause::error || failure == Cause::unknown_command) {
            return fail(failure == Cause::error ? Error::input_output : Error::not_supported);
        } else if (failure == Cause::starting || failure == Cause::stopped) {
            medium.is_in_doubt = true; // so that it is started, and waited for
        }
    }
    return fail(Error::input_output);
}

Result<void> Media::transfer(Medium& medium, std::uint64_t sector, fs::Bytes in,
                             fs::ConstBytes out) {
    const auto [sectors, sector_size] = medium.capacity;
    const fs::ConstBytes data = out.empty() ? in : out;
    const std::size_t count = data.size() / sector_size;
    if (count == 0 || data.size() % sector_size != 0 || data.size() > largest_transfer ||
        sector >= sectors || count > sectors - sector) {
        return fail(Error::invalid_argument);
    }
    const bool writes = !out.empty();
    const std::uint64_t edge = sectors - std::min(sectors, touchy_sectors);
    for (std::size_t at = 0; at < data.size();) {
        const std::size_t left = (data.size() - at) / sector_size;
        const auto piece = std::uint16_t(sector < edge ? std::min(left, edge - sector) : 1);
        const std::size_t size = std::size_t{piece} * sector_size;
        const Job job{scsi::transfer(medium.capacity, writes, sector, piece),
                      writes ? in : in.subspan(at, size), writes ? out.subspan(at, size) : out};
        if (const auto done = perform(medium, job, sector); !done) {
            return fail(done.error() == Error::not_supported ? Error::input_output : done.error());
        }
        medium.is_unflushed = medium.is_unflushed || writes;
        medium.witnesses.note(writes, sector, data.subspan(at, size), sector_size);
        sector += piece;
        at += size;
    }
    return {};
}

Result<void> Media::flush(Medium& medium) {
    // Without a cache it is enough that the medium is still there.
    auto done =
        perform(medium, {medium.modes.may_cache ? scsi::synchronize_cache : scsi::test_unit_ready});
    if (!done && done.error() == Error::not_supported) {
        medium.modes.may_cache = false;
        done = {};
    }
    TRY(std::move(done));
    medium.is_unflushed = false;
    if (std::exchange(medium.has_lost_writes, false)) {
        world::report("a medium has lost power or failed, with writes that were not yet flushed");
        return fail(Error::input_output);
    }
    return {};
}

// Sticks and card readers, whose media are removable, have no motor, and may take it for an
// ejection.
Result<void> Media::stop(Medium& medium) {
    if (!refresh() || medium.serial == 0) {
        return fail(Error::stale);
    }
    Drive& drive = *drive_of(medium.attachment);
    return attend(drive, [&]() -> Result<void> {
        TRY(identify(drive));
        if ((drive.fixed_units >> medium.unit & 1) != 0) {
            TRY(ask(drive, medium.unit, {scsi::stop_unit}, medium.limit)); // it may refuse
        }
        return {};
    });
}

} // namespace usb_storage
