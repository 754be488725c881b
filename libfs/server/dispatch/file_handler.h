// idl/file.idl and idl/attributes.idl
#pragma once

#include <protocol/file.h>

#include "libfs/server/exports/exports.h"

namespace fs {

class FileHandler {
public:
    explicit FileHandler(Exports& exports) : exports_(exports) {}

    Result<Attributes> attributes(l4::ThreadId caller, CapabilityId id) {
        return TRY(exports_.authorize(caller, id, protocol::right_attributes))
            ->object->attributes();
    }

    Result<l4::Word> watch(l4::ThreadId caller, CapabilityId id) {
        return exports_.watch(*TRY(exports_.authorize(caller, id, protocol::right_attributes)));
    }

    Result<l4::MapItem> board_page(l4::ThreadId caller, CapabilityId id, l4::Word number) {
        return exports_.boards().page(TRY(exports_.authorize(caller, id, 0))->holder, number);
    }

    Result<void> resize(l4::ThreadId caller, CapabilityId id, Offset size) {
        const Capability& file = *TRY(exports_.authorize_file(caller, id, protocol::right_change));
        if (size >= max_offset) {
            return fail(Error::file_too_large);
        }
        exports_.held_pages().before_change(*file.object, {size, max_offset});
        return Exports::resize(file, size);
    }

    Result<void> set_times(l4::ThreadId caller, CapabilityId id, std::int64_t accessed,
                           std::int64_t modified) {
        Object& object = *TRY(exports_.authorize(caller, id, protocol::right_change))->object;
        exports_.held_pages().before_read(object, HeldPages::everything); // which sets the time
        return object.set_times(accessed, modified);
    }

    Result<void> flush(l4::ThreadId caller, CapabilityId id) {
        return exports_.flush(*TRY(exports_.authorize(caller, id, 0)));
    }

    Result<VolumeStatus> volume(l4::ThreadId caller, CapabilityId id) {
        const Capability& held = *TRY(exports_.authorize(caller, id, protocol::right_attributes));
        VolumeStatus status = TRY(held.object->volume());
        // So that a server which may only read its file mounts it read-only.
        if (held.mounted && !includes(held.rights, protocol::right_write)) {
            status.flags |= protocol::volume_read_only;
        }
        return status;
    }

    Result<protocol::Route> route(l4::ThreadId caller, CapabilityId id, Rights right,
                                  Offset offset) {
        const bool for_bytes = right == protocol::right_read || right == protocol::right_write ||
                               right == protocol::right_change;
        const Rights needed = rights_of_route(right);
        Capability& capability = *TRY(for_bytes ? exports_.authorize_file(caller, id, needed)
                                                : exports_.authorize(caller, id, needed));
        if ((!for_bytes && right != protocol::right_attributes) || offset >= max_offset) {
            return fail(Error::invalid_argument);
        }
        const Route route = TRY(exports_.route(capability, right, offset));
        return protocol::Route{route.target, route.start, route.end, route.hole ? 1U : 0U};
    }

    Result<void> pin(l4::ThreadId caller, CapabilityId id, Offset offset, Offset length) {
        Capability& capability = *TRY(exports_.authorize_file(caller, id, growth_rights));
        if (length == 0) {
            return fail(Error::invalid_argument);
        }
        if (offset >= max_offset || length >= max_offset) {
            return fail(Error::out_of_range);
        }
        return Exports::pin(capability, {offset, length});
    }

    Result<void> unpin(l4::ThreadId caller, CapabilityId id, Offset offset, Offset length) {
        return Exports::unpin(*TRY(exports_.authorize(caller, id, 0)), {offset, length});
    }

private:
    Exports& exports_;
};

} // namespace fs
