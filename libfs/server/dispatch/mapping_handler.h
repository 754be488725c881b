// idl/mapping.idl
#pragma once

#include <protocol/mapping.h>
#include <protocol/transfer.h>

#include <bit>

#include "libfs/common/pages.h"
#include "libfs/server/exports/exports.h"

namespace fs {

class MappingHandler {
public:
    using Word = l4::Word;

    explicit MappingHandler(Exports& exports) : exports_(exports) {}

    Result<protocol::Mapping::DescribeReply> describe(l4::ThreadId caller, CapabilityId id,
                                                      Word writable) {
        const Capability& capability = *TRY(authorize(caller, id, protocol::right_read));
        const ExtentMap* map = capability.extents.get();
        extents_ = map != nullptr ? map->extents()
                                  : std::vector<Extent>{{0, TRY(capability.object->size())}};
        return protocol::Mapping::DescribeReply{map != nullptr ? map->start() : 0,
                                                block_bits(*capability.object, writable), extents_};
    }

    Result<l4::MapItem> map(l4::ThreadId caller, CapabilityId id, Offset offset, Word address,
                            Word size_bits, Word writable) {
        const Rights needed = protocol::right_read | (writable != 0 ? protocol::right_write : 0);
        Capability& capability = *TRY(authorize(caller, id, needed));
        Object& object = *capability.object;
        const auto [run, page] = TRY(surroundings(capability, offset));

        // An fpage must be aligned both where it comes from and where it lands.
        const Word congruent = std::countr_zero(address - page);
        unsigned bits = std::min({size_bits, congruent, block_bits(object, writable)});
        while (bits >= l4::page_bits && !lies_in(block_around(page, bits), run)) {
            --bits;
        }
        if (bits < l4::page_bits || page % l4::page_size != 0) {
            return fail(Error::out_of_range);
        }
        // An object that has only a part of the block at hand says out_of_range.
        Result<Bytes> found = object.map(block_around(page, bits), writable != 0);
        while (!found && found.error() == Error::out_of_range && bits > l4::page_bits) {
            found = object.map(block_around(page, --bits), writable != 0);
        }
        const Bytes memory = TRY(found);
        const auto pages = l4::Fpage::make(
            address_of(memory), bits, writable != 0 ? l4::rights::read_write : l4::rights::read);
        exports_.mappings().add(capability, pages);
        if (writable != 0) {
            exports_.table().mark_written(capability);
        }
        protocol::ModeCount& total = exports_.statistics().modes[std::to_underlying(Mode::mapped)];
        ++total.requests;
        total.bytes += memory.size();
        return l4::MapItem::map(pages, address);
    }

private:
    Result<Capability*> authorize(l4::ThreadId caller, CapabilityId id, Rights needed) {
        Capability* capability = TRY(exports_.authorize_file(caller, id, needed));
        return capability->object->block_bits() != 0 ? Result<Capability*>(capability)
                                                     : fail(Error::not_supported);
    }

    // A writable page counts as written, which costs an object that is not resident a write below.
    static Word block_bits(const Object& object, Word writable) {
        return writable != 0 && object.resident().empty() ? l4::page_bits : object.block_bits();
    }

    // The whole run of the object's bytes that `offset` is in, and its place there.
    static Result<std::pair<Extent, Offset>> surroundings(const Capability& capability,
                                                          Offset offset) {
        if (capability.extents == nullptr) {
            return std::pair(Extent{0, TRY(capability.object->size())}, offset);
        }
        const auto rest = capability.extents->locate(offset);
        if (!rest) {
            return fail(Error::out_of_range);
        }
        const Offset before = offset - capability.extents->piece_start(offset);
        return std::pair(Extent{rest->offset - before, before + rest->length}, rest->offset);
    }

    static Extent block_around(Offset offset, unsigned bits) {
        return {offset >> bits << bits, Offset{1} << bits};
    }

    static bool lies_in(Extent inner, Extent outer) {
        return inner.offset >= outer.offset && inner.length <= outer.length &&
               inner.offset - outer.offset <= outer.length - inner.length;
    }

    Exports& exports_;
    std::vector<Extent> extents_; // a reply points into it until it is sent
};

} // namespace fs
