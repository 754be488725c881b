// Finding the media: which units each drive has, and what is in them.
#include <algorithm>
#include <utility>

#include "servers/usb-storage/attending.h"

namespace usb_storage {
namespace {

constexpr Microseconds quiet_time = second;
constexpr unsigned most_failures = 2;

// Many devices that are older than USB 3 fail with more.
constexpr std::size_t largest_slow_transfer = 120 << 10;

} // namespace

Result<Media::Listing> Media::list() {
    for (unsigned round = 0; round < most_rounds; ++round) {
        TRY(refresh());
        Listing listing{{}, true};
        const bool is_whole = std::ranges::all_of(drives_, [&](Drive& drive) {
            const std::uint64_t attachment = drive.interface.attachment;
            const auto done = attend(drive, [&]() -> Result<void> {
                if (drive.failures < most_failures) {
                    TRY(identify(drive));
                    for (std::size_t unit = 0; unit < drive.models.size(); ++unit) {
                        TRY(survey(drive, std::uint8_t(unit), listing));
                    }
                    drive.failures = 0;
                }
                return {};
            });
            if (Drive* same = drive_of(attachment); !done && is_out_of_step(done.error()) &&
                                                    same != nullptr &&
                                                    ++same->failures == most_failures) {
                world::report("the drive at " + same->interface.place +
                              " does not answer sensibly");
            }
            return done.has_value();
        });
        if (is_whole) {
            listing.is_settled = is_settled(!listing.is_settled);
            return listing;
        }
    }
    return fail(Error::input_output);
}

// A loose plug, or a disk that never gets ready, must not hold every listing up for long.
bool Media::is_settled(bool is_starting) {
    const Microseconds now = world::now();
    const Microseconds patience = is_starting ? usual_limit : quiet_ < quiet_time ? 5 * second : 0;
    unsettled_since_ = std::min(unsettled_since_, now);
    if (now - unsettled_since_ < patience) {
        return false;
    }
    unsettled_since_ = world::never;
    return true;
}

Result<void> Media::identify(Drive& drive) {
    constexpr unsigned most_units = 16;
    if (!drive.models.empty()) {
        return {};
    }
    if (drive.failures != 0) {
        world::pause(second); // Some hang if they are asked sooner after a reset.
    }
    const unsigned last = bus_.ask_last_unit(drive.interface.handle).value_or(0);
    std::vector<std::optional<std::string>> models(last < most_units ? last + 1 : 1);
    for (std::size_t unit = 0; unit < models.size(); ++unit) {
        std::array<std::byte, scsi::inquiry_size> answer;
        const auto asked = insist(drive, std::uint8_t(unit), {scsi::inquiry, answer});
        // Some claim units that they don't have, and choke on a command for one.
        if (!asked && is_out_of_step(asked.error()) && unit > 0 && drive.failures != 0) {
            world::report("the drive at " + drive.interface.place +
                          format(" does not answer for unit %lu; using those before it", unit));
            models.resize(unit);
            drive.models = models;
            drive.failures = 0;
        }
        const Reply reply = TRY(asked);
        models[unit] =
            scsi::parse_inquiry(std::span(answer).first(reply.failure ? 0 : reply.moved));
        drive.fixed_units |= models[unit] && !scsi::has_removable_medium(answer) ? 1U << unit : 0;
    }
    drive.models = std::move(models);
    return {};
}

Result<void> Media::survey(Drive& drive, std::uint8_t unit, Listing& listing) {
    if (!drive.models[unit]) {
        return {};
    }
    const Readiness readiness = TRY(test(drive, unit));
    Medium* medium = medium_in(drive, unit);
    listing.is_settled = listing.is_settled && readiness != Readiness::starting;
    if (readiness == Readiness::ready && medium != nullptr) {
        TRY(confirm(drive, *medium));
    }
    if (medium == nullptr || medium->serial == 0) {
        medium = readiness == Readiness::ready ? TRY(admit(drive, unit)) : nullptr;
    }
    if (medium != nullptr) {
        listing.media.push_back(found(drive, *medium));
    } else if (readiness == Readiness::starting) {
        listing.starting.push_back(place_of(drive, unit));
    }
    return {};
}

// Some devices tell of a default lock and cache until the medium has been read. Nothing if there
// turns out to be no medium.
Result<std::optional<scsi::Modes>> Media::ask_modes(Drive& drive, std::uint8_t unit,
                                                    const scsi::Capacity& capacity) {
    std::array<std::byte, 4096> buffer;
    const fs::Bytes bytes = buffer;
    Reply reply{};
    for (const Job& job :
         {Job{scsi::transfer(capacity, false, 0, 1), bytes.first(capacity.sector_size)},
          Job{scsi::sense_all_modes, bytes.first(scsi::modes_size)}}) {
        reply = TRY(ask(drive, unit, job, usual_limit));
        if (reply.failure == scsi::Cause::no_medium) {
            return std::nullopt;
        }
        if (reply.failure == scsi::Cause::medium_changed) {
            return fail(Error::not_found); // The size was another's, so the listing begins again.
        }
    }
    return scsi::parse_modes(bytes.first(reply.failure ? 0 : reply.moved));
}

Result<Medium*> Media::admit(Drive& drive, std::uint8_t unit) {
    const auto capacity = TRY(measure(drive, unit));
    const auto free = std::ranges::find(records_.media, 0U, &Medium::serial);
    if (!capacity || free == records_.media.end()) {
        if (!std::exchange(drive.was_refused, true)) {
            world::report(
                "cannot use the medium at " + drive.interface.place + ": " +
                (capacity ? "there are too many" : "it tells no size that a disk could have"));
        }
        return nullptr;
    }
    std::optional<scsi::Modes> modes = scsi::Modes{};
    if (drive.failures == 0) { // It is what devices most often choke on.
        modes = TRY(ask_modes(drive, unit, *capacity));
    }
    if (!modes) {
        return nullptr;
    }
    *free = {};
    free->attachment = drive.interface.attachment;
    free->unit = unit;
    free->capacity = *capacity;
    free->modes = *modes;
    free->miscounts = drive.miscounts;
    free->handle = drive.interface.handle;
    free->power_cuts = drive.interface.power_cuts;
    free->limit = usual_limit;
    const std::uint64_t serial = ++records_.last_serial;
    in_order();
    free->serial = serial;
    return &*free;
}

std::string Media::place_of(const Drive& drive, std::uint8_t unit) {
    return drive.interface.place + (drive.models.size() > 1 ? format(" unit %u", unit) : "");
}

Media::Found Media::found(const Drive& drive, Medium& medium) {
    return {&medium, place_of(drive, medium.unit),
            medium.unit < drive.models.size() ? drive.models[medium.unit].value_or("") : "",
            drive.interface.is_super_speed ? largest_transfer : largest_slow_transfer};
}

Result<Media::Found> Media::describe(Medium& medium) {
    if (!refresh() || medium.serial == 0) {
        return fail(Error::stale);
    }
    return found(*drive_of(medium.attachment), medium);
}

} // namespace usb_storage
