// idl/pages.idl
#pragma once

#include <protocol/pages.h>

#include "libfs/server/dispatch/mapping_handler.h"

namespace fs {

class PagesHandler {
public:
    using Word = l4::Word;

    PagesHandler(Exports& exports, MappingHandler& own_memory)
        : exports_(exports), own_memory_(own_memory) {}

    Result<FileId> enlist(l4::ThreadId caller, CapabilityId id, Word holder, Word writable) {
        const Rights rights = rights_for(writable);
        Capability& file = *TRY(exports_.authorize_file(caller, id, rights));
        if (holder != file.holder.raw && !task::is_server(file.holder)) {
            return fail(Error::access_denied);
        }
        if (file.extents != nullptr) {
            return fail(Error::not_supported);
        }
        const Result<Shortcut> reads = file.object->shortcut(protocol::right_read, 0);
        const bool reads_pass = reads && reads->whole;
        if (reads_pass && TRY(file.object->shortcut(protocol::right_write, 0)).whole) {
            return exports_.ways_down().enlist(file, *reads->below, {holder}, rights);
        }
        const CapabilityId child =
            TRY(exports_.derive(file, Origin::delegated,
                                {.holder = {holder}, .rights = rights, .object = file.object}));
        Capability& mapper = *exports_.table().find({holder}, child);
        if (const auto enlisted = exports_.held_pages().enlist(mapper, reads_pass); !enlisted) {
            static_cast<void>(exports_.close(mapper));
            return fail(enlisted.error());
        }
        return exported(child);
    }

    Result<l4::MapItem> hold(l4::ThreadId caller, CapabilityId id, Offset offset, Word address,
                             Word writable) {
        const Capability& mapper = *TRY(exports_.authorize_file(caller, id, rights_for(writable)));
        // Others map the whole pages of a ramdisk or a cache themselves, so none may have a double.
        if (Object& file = *mapper.object;
            file.block_bits() != 0 && offset < (TRY(file.size()) & -l4::page_size)) {
            return own_memory_.map(caller, id, offset, address, l4::page_bits, writable);
        }
        const Bytes page = TRY(exports_.held_pages().hold(mapper, offset, writable != 0));
        const Word rights = writable != 0 ? l4::rights::read_write : l4::rights::read;
        return l4::MapItem::map(l4::Fpage::make(address_of(page), l4::page_bits, rights), address);
    }

    Result<void> put_away(l4::ThreadId caller, CapabilityId id, Offset offset, Offset length) {
        return exports_.held_pages().put_away(*TRY(exports_.authorize_file(caller, id, 0)),
                                              {offset, length});
    }

private:
    static Rights rights_for(Word writable) {
        return protocol::right_read | (writable != 0 ? protocol::right_write : 0);
    }

    Exports& exports_;
    MappingHandler& own_memory_;
};

} // namespace fs
