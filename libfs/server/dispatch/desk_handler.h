// idl/desk.idl
#pragma once

#include <protocol/desk.h>

#include "libfs/server/exports/exports.h"

namespace fs {

class DeskHandler {
public:
    using Word = l4::Word;

    explicit DeskHandler(Exports& exports) : exports_(exports) {}

    Result<l4::MapItem> desk_page(l4::ThreadId caller, CapabilityId id) {
        return exports_.desks().page(*TRY(exports_.authorize(caller, id, 0)));
    }

    Result<l4::MapItem> desk_tray(l4::ThreadId caller, CapabilityId id, Word tray) {
        return exports_.desks().tray_pages(*TRY(exports_.authorize(caller, id, 0)), tray);
    }

    // A capability with extents has neither right_attributes nor right_change.
    Result<void> fill_tray(l4::ThreadId caller, CapabilityId id, Word tray, Offset offset,
                           Offset length) {
        Capability& file = *TRY(exports_.authorize_file(caller, id, read_rights));
        Tray& freed = *TRY(exports_.desks().free_tray(file.holder, tray));
        return exports_.desks().fill(freed, file, TRY(file.object->size()), {offset, length});
    }

    Result<void> reserve_tray(l4::ThreadId caller, CapabilityId id, Word tray) {
        Capability& file = *TRY(exports_.authorize_file(caller, id, growth_rights));
        Tray& freed = *TRY(exports_.desks().free_tray(file.holder, tray));
        if (exports_.held_pages().holds_any_of(*file.object)) {
            return fail(Error::busy);
        }
        const bool is_route = !includes(file.rights, protocol::right_attributes);
        return is_route && exports_.table().has_seen_flush(file)
                   ? fail(Error::stale)
                   : exports_.desks().reserve(freed, file);
    }

private:
    Exports& exports_;
};

} // namespace fs
