#include "servers/usb-storage/bulk_only.h"

#include <algorithm>
#include <cstring>

namespace usb_storage {
namespace {

struct [[gnu::packed]] CommandWrapper {
    std::uint32_t signature = 0x43425355;
    std::uint32_t tag;
    std::uint32_t length;
    std::uint8_t direction;
    std::uint8_t unit;
    std::uint8_t size;
    std::array<std::uint8_t, 16> command;
};

struct [[gnu::packed]] StatusWrapper {
    std::uint32_t signature;
    std::uint32_t tag;
    std::uint32_t residue;
    std::uint8_t status; // 0 passed, 1 failed, 2 a phase error
};

std::optional<StatusWrapper> status_in(fs::ConstBytes bytes, std::uint32_t tag) {
    StatusWrapper wrapper{};
    if (bytes.size() == sizeof wrapper) {
        std::memcpy(&wrapper, bytes.data(), sizeof wrapper);
    }
    return wrapper.signature == 0x53425355 && wrapper.tag == tag ? std::optional(wrapper)
                                                                 : std::nullopt;
}

// A failure's cause is left as `error`.
Result<Reply> exchange(Bus& bus, Handle handle, std::uint8_t unit, const Job& job,
                       Microseconds deadline) {
    static std::uint32_t last_tag = 0;
    const std::size_t length = job.in.size() + job.out.size();
    const CommandWrapper wrapper{.tag = ++last_tag,
                                 .length = std::uint32_t(length),
                                 .direction = std::uint8_t(job.in.empty() ? 0 : 0x80),
                                 .unit = unit,
                                 .size = job.command.size,
                                 .command = job.command.bytes};
    if (TRY(bus.transfer(handle, std::as_bytes(std::span(&wrapper, 1)), {}, deadline))
            .has_stalled) {
        return fail(Error::input_output);
    }

    std::size_t moved = 0;
    std::optional<StatusWrapper> status;
    for (bool is_over = false; !is_over && moved < length;) {
        const std::size_t size = std::min(length - moved, Bus::largest_transfer);
        const fs::Bytes in = job.in.empty() ? job.in : job.in.subspan(moved, size);
        const fs::ConstBytes out = job.out.empty() ? job.out : job.out.subspan(moved, size);
        const Bus::Moved piece = TRY(bus.transfer(handle, out, in, deadline));
        // Some devices that have no data to give go straight on to the status.
        status = status_in(in.first(piece.length), wrapper.tag);
        const std::size_t done = piece.has_stalled || status ? 0 : piece.length + out.size();
        moved += done;
        is_over = done < size;
    }

    // The status may follow a stall (6.7.2), and on some devices an empty packet.
    for (unsigned tries = 0; !status && tries < 2; ++tries) {
        std::array<std::byte, sizeof(StatusWrapper)> bytes;
        const Bus::Moved piece = TRY(bus.transfer(handle, {}, bytes, deadline));
        status = status_in(std::span(bytes).first(piece.length), wrapper.tag);
        if (piece.length != 0) {
            break;
        }
    }
    if (!status || status->status > 1) {
        return fail(Error::input_output);
    }
    return Reply{status->status == 0 ? std::nullopt : std::optional(scsi::Cause::error), moved,
                 status->residue};
}

} // namespace

Result<Reply> carry_out(Bus& bus, Handle handle, std::uint8_t unit, const Job& job,
                        Microseconds limit) {
    Reply reply = TRY(exchange(bus, handle, unit, job, world::now() + limit));
    if (reply.failure) {
        std::array<std::byte, scsi::sense_size> sense;
        const Reply why =
            TRY(exchange(bus, handle, unit, {scsi::request_sense, sense}, world::now() + limit));
        reply.failure = scsi::parse_sense(std::span(sense).first(why.failure ? 0 : why.moved));
    }
    if (reply.failure == scsi::Cause::recovered) {
        reply.failure.reset();
    }
    return reply;
}

} // namespace usb_storage
