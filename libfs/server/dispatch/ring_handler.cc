#include "libfs/server/dispatch/ring_handler.h"

#include <l4/syscalls.h>
#include <task/memory.h>

#include <bit>
#include <cstring>

#include "libfs/common/pages.h"

namespace fs {
namespace {

using protocol::ring_depth;
using protocol::ring_header_bytes;
using protocol::RingRequest;

static_assert(sizeof(RingRequest) * ring_depth <= ring_header_bytes);
static_assert(sizeof(protocol::RingCompletions) <= ring_header_bytes);

// Lent pages cost this server page tables, of the kernel's memory, which is the scarcer kind.
constexpr l4::Word region_bytes = 2 << 20;
constexpr std::size_t region_price = 256 << 10;
static_assert(protocol::ring_space_bytes / region_bytes <= 64);

bool fits(l4::Word position, l4::Word length, std::size_t size) {
    return position >= ring_header_bytes && position <= size && length <= size - position;
}

} // namespace

Result<protocol::Ring::OpenRingReply> RingHandler::open_ring(l4::ThreadId caller, Word id) {
    const Capability& capability = *TRY(exports_.authorize(caller, id, 0));
    const task::Id task = capability.holder;
    const auto first = rings_.lower_bound({task, 0});
    if (std::cmp_equal(std::distance(first, rings_.lower_bound({task, ~Word{0}})),
                       protocol::max_rings)) {
        return fail(Error::too_many_open);
    }
    Charge charge(exports_.accounts(), capability.account);
    TRY(charge.add_bytes(protocol::ring_part_bytes));
    const Bytes part = TRY(task::allocate(protocol::ring_part_bytes));
    const Bytes space = task::reserve_shared(protocol::ring_space_bytes);
    if (space.empty()) {
        task::release(part);
        return fail(Error::no_memory);
    }
    reinterpret_cast<protocol::RingCompletions*>(part.data())->is_open = 1;
    rings_.emplace(std::pair(task, ++last_number_), Ring{space, part, std::move(charge)});
    const auto pages =
        l4::Fpage::make(address_of(part), std::countr_zero(part.size()), l4::rights::read);
    return protocol::Ring::OpenRingReply{last_number_, l4::MapItem::map(pages)};
}

Result<RingHandler::Rings::iterator> RingHandler::find(l4::ThreadId caller, Word number) {
    const auto found = rings_.find({task::id_of(caller.raw), number});
    return found != rings_.end() ? Result<Rings::iterator>(found) : fail(Error::not_found);
}

Result<void> RingHandler::lend(l4::ThreadId caller, Word number, Word position, l4::MapItem pages) {
    Ring& ring = TRY(find(caller, number))->second;
    const Bytes space = ring.space;
    const Bytes lent = TRY(transfers_.borrowed(pages, pages.fpage.size()));
    if (position >= space.size() || position % lent.size() != 0) {
        return fail(Error::bad_address);
    }
    if (const Word region = Word{1} << position / region_bytes; (ring.regions & region) == 0) {
        TRY(ring.charge.add_bytes(region_price));
        ring.regions |= region;
    }
    // A claim to the write right is tried now. Without one, that right is given up after the move,
    // since Pistachio maps with the rights that an item names, whatever the sender has.
    const bool writable = (pages.fpage.rights() & l4::rights::write) != 0;
    if (writable) {
        touch_for_writing(lent);
        keep_order();
    }
    const Bytes place = space.subspan(position, lent.size());
    if (task::take_window_fault() || !task::keep_borrowed(place)) {
        return fail(Error::bad_address);
    }
    if (!writable) {
        l4::flush(l4::Fpage::make(address_of(place), pages.fpage.size_bits(), l4::rights::write));
    }
    return {};
}

Result<void> RingHandler::finish(l4::ThreadId caller, Word number, Word end) {
    const auto ring = TRY(find(caller, number));
    const auto result = run(caller, ring->second, end);
    if (!result) {
        destroy(ring);
    }
    return result;
}

Result<void> RingHandler::close_ring(l4::ThreadId caller, Word number) {
    destroy(TRY(find(caller, number)));
    return {};
}

void RingHandler::close_rings(task::Id task) {
    auto ring = rings_.lower_bound({task, 0});
    while (ring != rings_.end() && ring->first.first == task) {
        ring = destroy(ring);
    }
}

RingHandler::Rings::iterator RingHandler::destroy(Rings::iterator ring) {
    task::release(ring->second.space);
    task::release(ring->second.part);
    static_cast<void>(task::take_window_fault()); // wipes what went into a hole
    return rings_.erase(ring);
}

// These two go on across extents. An error after some bytes is left for the client's next request.
Result<Written> RingHandler::read(l4::ThreadId caller, Word id, Offset offset, Bytes buffer) {
    Capability& capability = *TRY(exports_.authorize_file(caller, id, protocol::right_read));
    std::size_t done = 0;
    do {
        const Bytes rest = buffer.subspan(done);
        const auto bytes = transfers_.read(capability, offset + done, rest, Mode::ring);
        if (!bytes && done == 0) [[unlikely]] {
            return fail(bytes.error());
        }
        if (!bytes || bytes->empty()) [[unlikely]] {
            break;
        }
        if (bytes->data() != rest.data()) {
            std::memcpy(rest.data(), bytes->data(), bytes->size());
        }
        done += bytes->size();
    } while (done < buffer.size());
    return Written{offset, done};
}

Result<Written> RingHandler::write(l4::ThreadId caller, Word id, Offset offset, ConstBytes data) {
    Written total = TRY(transfers_.write(caller, id, offset, data, Mode::ring));
    while (total.length < data.size() && !is_append(offset)) {
        const auto piece = transfers_.write(caller, id, offset + total.length,
                                            data.subspan(total.length), Mode::ring);
        if (!piece || piece->length == 0) {
            break;
        }
        total.length += piece->length;
    }
    return total;
}

Result<Written> RingHandler::perform(l4::ThreadId caller, const Ring& ring,
                                     const RingRequest& request, unsigned holes) {
    const bool staged = request.operation == protocol::ring_read_staged;
    const Bytes memory = staged ? ring.part : ring.space;
    if (!fits(request.position, request.length, memory.size())) [[unlikely]] {
        return fail(Error::bad_address);
    }
    const Bytes bytes = memory.subspan(request.position, request.length);
    if (staged || request.operation == protocol::ring_read) {
        return read(caller, request.capability, request.offset, bytes);
    }
    if (request.operation != protocol::ring_write) {
        return fail(Error::invalid_argument);
    }
    // A missing page reads as zeros, so look for one before the file changes.
    touch_for_reading(bytes);
    keep_order();
    if (task::shared_holes != holes) {
        return fail(Error::bad_address);
    }
    return write(caller, request.capability, request.offset, bytes);
}

// The short way for a run of reads through one capability, each of bytes that lie together in this
// server's memory. No capability changes meanwhile, so one check covers them. Gives the number of
// the first request that is of another kind, which perform() then reads afresh.
[[gnu::noinline]] l4::Word RingHandler::read_resident(l4::ThreadId caller, const Ring& ring,
                                                      Word next, Word end, unsigned holes) {
    const auto* requests = reinterpret_cast<const volatile RingRequest*>(ring.space.data());
    const Word id = requests[next % ring_depth].capability;
    const Capability* capability = exports_.table().find(task::id_of(caller.raw), id);
    if (capability == nullptr || !includes(capability->rights, protocol::right_read) ||
        capability->extents == nullptr || capability->object->resident().empty()) {
        return next;
    }
    const ExtentMap& extents = *capability->extents;
    const ConstBytes file = capability->object->resident();
    std::byte* const space = ring.space.data();
    auto& completions = *reinterpret_cast<protocol::RingCompletions*>(ring.part.data());
    const Word first = next;
    Word bytes = 0;
    for (; next != end; completions.count = ++next) {
        const volatile RingRequest& shared = requests[next % ring_depth];
        const Word position = shared.position;
        const Word length = shared.length;
        const auto extent = extents.locate(shared.offset);
        if (shared.operation != protocol::ring_read || shared.capability != id || !extent ||
            length > extent->length || extent->offset + length > file.size() ||
            !fits(position, length, protocol::ring_space_bytes)) {
            break;
        }
        completions.entries[next % ring_depth] = {shared.tag, 0, 0, length};
        std::memcpy(space + position, file.data() + extent->offset, length);
        keep_order();
        if (task::shared_holes != holes) [[unlikely]] {
            break;
        }
        bytes += length;
    }
    protocol::Statistics& statistics = exports_.statistics();
    statistics.requests += next - first;
    statistics.modes[std::to_underlying(Mode::ring)].requests += next - first;
    statistics.modes[std::to_underlying(Mode::ring)].bytes += bytes;
    return next;
}

Result<void> RingHandler::run(l4::ThreadId caller, Ring& ring, Word end) {
    if (end - ring.next > ring_depth) {
        return fail(Error::invalid_argument);
    }
    const auto* requests = reinterpret_cast<const volatile RingRequest*>(ring.space.data());
    auto& completions = *reinterpret_cast<protocol::RingCompletions*>(ring.part.data());
    const unsigned holes = task::shared_holes;
    for (Word next = std::exchange(ring.next, end); next != end;) {
        if (const Word after = read_resident(caller, ring, next, end, holes); after != next) {
            next = after;
            continue;
        }
        const volatile RingRequest& shared = requests[next % ring_depth];
        protocol::RingCompletion& completion = completions.entries[next % ring_depth];
        const RingRequest request{shared.tag,
                                  shared.operation,
                                  shared.capability,
                                  shared.offset,
                                  shared.position,
                                  shared.length,
                                  {}};
        completion.tag = request.tag;
        const auto moved = perform(caller, ring, request, holes);
        completion.error = moved ? 0 : std::to_underlying(moved.error());
        completion.offset = moved ? moved->offset : 0;
        completion.length = moved ? moved->length : 0;
        keep_order();
        if (task::shared_holes != holes) [[unlikely]] {
            return fail(Error::bad_address);
        }
        completions.count = ++next;
    }
    return {};
}

} // namespace fs
