// The media in all sticks and readers, and whether each is still the one that it was.
//
// A medium ends when its device is pulled, or when its unit says that it is empty or changed. When
// the device has been reset, by this server, by `usb` or by itself, the medium is in doubt, and
// gets no write until its size and its witnesses have proved to be the same.
//
// What is known of the media lies in the keepsake. A successor that finds a command unfinished
// resets the device, so a death at any point leaves at worst a medium in doubt.
#pragma once

#include "servers/usb-storage/bulk_only.h"
#include "servers/usb-storage/witnesses.h"

namespace usb_storage {

struct Medium {
    std::uint64_t serial; // 0 if the record is free
    std::uint64_t attachment;
    std::uint8_t unit;
    scsi::Capacity capacity;
    scsi::Modes modes;
    bool miscounts; // its device's residues mean nothing
    Handle handle;  // under which it was last known to be the same
    bool is_in_doubt;
    std::uint64_t power_cuts;
    bool is_unflushed;
    bool has_lost_writes;
    Witnesses witnesses;
    std::uint64_t owner;
    Microseconds limit; // of a command
};

// All zeros at first.
struct Records {
    std::uint64_t last_serial;
    Handle busy;
    std::array<Medium, 64> media;
};

class Media {
public:
    static constexpr std::size_t largest_transfer = 512 << 10;

    struct Found {
        Medium* medium;
        std::string place;
        std::string model;
        std::size_t largest_transfer;
    };

    struct Listing {
        std::vector<Found> media;
        bool is_settled;
        std::vector<std::string> starting{}; // the places of disks that are spinning up
    };

    Media(Bus& bus, Records& records);

    // The errors are those of idl/usb_media.idl.
    [[nodiscard]] Result<Listing> list();
    [[nodiscard]] Result<Medium*> find(std::uint64_t serial);
    [[nodiscard]] Result<Found> describe(Medium& medium);
    // Writes `out`, or else reads into `in`.
    [[nodiscard]] Result<void> transfer(Medium& medium, std::uint64_t sector, fs::Bytes in,
                                        fs::ConstBytes out);
    [[nodiscard]] Result<void> flush(Medium& medium);
    [[nodiscard]] Result<void> stop(Medium& medium);

private:
    struct Drive {
        Interface interface;
        std::vector<std::optional<std::string>> models{}; // by unit, of disks; none until asked
        unsigned fixed_units = 0; // a bit for each whose medium is not removable
        bool miscounts = false;
        bool was_refused = false; // a medium of its
        unsigned failures = 0;    // of listings, in a row
    };

    enum class Readiness : std::uint8_t { ready, starting, not_ready };

    [[nodiscard]] Result<void> refresh();
    [[nodiscard]] Drive* drive_of(std::uint64_t attachment);
    [[nodiscard]] Medium* medium_in(const Drive& drive, std::uint8_t unit);
    [[nodiscard]] bool is_settled(bool is_starting);
    [[nodiscard]] static std::string place_of(const Drive& drive, std::uint8_t unit);
    [[nodiscard]] static Found found(const Drive& drive, Medium& medium);
    [[nodiscard]] Result<void> attend(Drive& drive, auto work);

    [[nodiscard]] Result<Reply> ask(Drive& drive, std::uint8_t unit, const Job& job,
                                    Microseconds limit);
    [[nodiscard]] Result<Reply> insist(Drive& drive, std::uint8_t unit, const Job& job);
    [[nodiscard]] Result<void> identify(Drive& drive);
    [[nodiscard]] Result<void> survey(Drive& drive, std::uint8_t unit, Listing& listing);
    [[nodiscard]] Result<Readiness> test(Drive& drive, std::uint8_t unit);
    [[nodiscard]] Result<std::optional<scsi::Capacity>> measure(Drive& drive, std::uint8_t unit);
    [[nodiscard]] Result<std::optional<scsi::Modes>> ask_modes(Drive& drive, std::uint8_t unit,
                                                               const scsi::Capacity& capacity);
    [[nodiscard]] Result<Medium*> admit(Drive& drive, std::uint8_t unit);
    [[nodiscard]] Result<bool> confirm(Drive& drive, Medium& medium);
    [[nodiscard]] Result<void> perform(Medium& medium, const Job& job, std::uint64_t sector = 0);

    Bus& bus_;
    Records& records_;
    std::vector<Drive> drives_; // in the order of their places
    Microseconds quiet_ = 0;
    Microseconds unsettled_since_ = world::never;
};

} // namespace usb_storage
