// The media in USB sticks, disks and card readers, for `disk` servers: see idl/usb_media.idl.
//
//   main       requests, and who may make them
//   media      units and their media; what resets, changes and errors mean
//   bulk_only  one command, over `bus`; `scsi` has the commands and their answers
//
// It has no rights to hardware, and `usb` shows it nothing but mass storage. It holds no data, so
// its death loses none. One command is under way at a time, on all devices together.
#include <idl/serve.h>
#include <protocol/usb.h>
#include <protocol/usb_media.h>
#include <task/memory.h>
#include <task/stack.h>

#include <cstring>

#include "libfs/driver/link.h"
#include "libfs/driver/service.h"
#include "servers/usb-storage/media.h"

namespace usb_storage {
namespace {

using l4::Word;

class UsbServer final : public Bus {
public:
    Result<Listing> list() override {
        std::array<protocol::UsbInterface, protocol::max_usb_interfaces> buffer;
        const auto found = TRY(usb_.call([&](auto usb) { return usb.interfaces(buffer); }));
        Listing listing{{}, found.quiet};
        for (const protocol::UsbInterface& each : found.list) {
            listing.interfaces.emplace_back(
                each.handle, each.attachment, each.power_cuts, each.is_super_speed != 0,
                std::string{each.place, strnlen(each.place, sizeof each.place)});
        }
        return listing;
    }

    Result<std::uint8_t> ask_last_unit(Handle handle) override {
        constexpr Word get_max_lun = 0xFE;
        std::array<std::byte, 1> last{};
        TRY(usb_.call([&](auto usb) { return usb.request(handle, get_max_lun, 0, 1, {}, last); }));
        return std::to_integer<std::uint8_t>(last[0]);
    }

    Result<Moved> transfer(Handle handle, fs::ConstBytes out, fs::Bytes in,
                           Microseconds deadline) override {
        auto [ending, answer] =
            TRY(usb_.call([&](auto usb) { return usb.transfer(handle, in.size(), out, in); }));
        while (ending == protocol::usb_pending) {
            if (world::now() >= deadline) {
                return fail(Error::busy);
            }
            task::note_progress();
            const auto later = TRY(usb_.call([&](auto usb) { return usb.resume(handle, in); }));
            ending = later.ending;
            answer = later.answer;
        }
        task::note_progress();
        return Moved{ending == protocol::usb_stalled, answer.size()};
    }

    void reset(Handle handle) override {
        static_cast<void>(usb_.call([&](auto usb) { return usb.reset(handle); }));
    }

private:
    static_assert(largest_transfer == protocol::max_usb_transfer);

    Link<protocol::Usb> usb_{0};
};

Records& kept_records() {
    static_assert(sizeof(Records) <= 32 << 10);
    return *reinterpret_cast<Records*>(task::keepsake().data());
}

// An owner may have ended while this server was restarting, so the root task is asked.
bool is_open(const Medium& medium) {
    return medium.owner != 0 && task::name_of({medium.owner}).has_value();
}

protocol::UsbMedium record_of(const Media::Found& found) {
    const Medium& medium = *found.medium;
    protocol::UsbMedium record{};
    record.serial = medium.serial;
    record.sectors = medium.capacity.sectors;
    record.sector_size = medium.capacity.sector_size;
    record.largest_transfer = found.largest_transfer;
    record.read_only = medium.modes.is_write_protected ? 1 : 0;
    found.place.copy(record.place, sizeof record.place - 1);
    found.model.copy(record.model, sizeof record.model - 1);
    return record;
}

class Server final : public Service {
public:
    Result<protocol::UsbMedia::ListReply> list(l4::ThreadId caller) {
        TRY(admit(caller));
        const Media::Listing listing = TRY(media_.list());
        listed_.clear();
        for (const Media::Found& found : listing.media) {
            listed_.push_back(record_of(found));
        }
        for (const std::string& place : listing.starting) {
            if (listed_.size() < protocol::max_usb_media) {
                place.copy(listed_.emplace_back().place, sizeof protocol::UsbMedium::place - 1);
            }
        }
        return {{listing.is_settled ? 1U : 0U, listed_}};
    }

    Result<protocol::UsbMedium> open(l4::ThreadId caller, Word serial, Word seconds) {
        constexpr Word most_seconds = 3600;
        TRY(admit(caller));
        if (seconds == 0 || seconds > most_seconds) {
            return fail(Error::invalid_argument);
        }
        Medium& medium = *TRY(media_.find(serial));
        const Media::Found found = TRY(media_.describe(medium));
        if (medium.owner != task::id_of(caller.raw).raw && is_open(medium)) {
            return fail(Error::busy);
        }
        medium.owner = task::id_of(caller.raw).raw;
        medium.limit = seconds * second;
        return record_of(found);
    }

    Result<fs::ConstBytes> read(l4::ThreadId caller, Word serial, Word sector, Word count) {
        Medium& medium = *TRY(own(caller, serial));
        if (count > buffer_.size() / medium.capacity.sector_size) {
            return fail(Error::invalid_argument);
        }
        const fs::Bytes bytes = buffer_.first(count * medium.capacity.sector_size);
        TRY(media_.transfer(medium, sector, bytes, {}));
        return bytes;
    }

    Result<void> write(l4::ThreadId caller, Word serial, Word sector, fs::ConstBytes data) {
        return media_.transfer(*TRY(own(caller, serial)), sector, {}, data);
    }

    Result<void> flush(l4::ThreadId caller, Word serial) {
        return media_.flush(*TRY(own(caller, serial)));
    }

    Result<void> spin_down(l4::ThreadId caller, Word serial) {
        return media_.stop(*TRY(own(caller, serial)));
    }

private:
    Result<Medium*> own(l4::ThreadId caller, Word serial) {
        TRY(admit(caller));
        Medium* medium = TRY(media_.find(serial));
        if (medium->owner != task::id_of(caller.raw).raw) {
            return fail(Error::access_denied);
        }
        return medium;
    }

    UsbServer bus_;
    Media media_{bus_, kept_records()};
    fs::Bytes buffer_ = task::allocate(Media::largest_transfer).value();
    std::vector<protocol::UsbMedium> listed_;
};

} // namespace
} // namespace usb_storage

int main() {
    using namespace protocol;
    const auto buffers = task::allocate(idl::buffer_bytes<UsbMedia, Server, Inspect>).value();
    usb_storage::Server server;
    usb_storage::Server::announce_start();
    idl::serve<UsbMedia, Server, Inspect>(server, {.buffers = buffers});
}
