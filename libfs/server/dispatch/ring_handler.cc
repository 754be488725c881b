#include "libfs/server/dispatch/ring_handler.h"

#include <l4/syscalls.h>
#include <task/memory.h>

#include <array>
#include <bit>
#include <cstring>

#include "libfs/common/pages.h"
#include "libfs/server/dispatch/queued_transfers.h"

namespace fs {
namespace {

using protocol::ring_depth;
using protocol::ring_header_bytes;
using protocol::RingCompletion;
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

RingRequest copy_of_request(Bytes space, l4::Word number) {
    const auto& shared =
        reinterpret_cast<const volatile RingRequest*>(space.data())[number % ring_depth];
    return {shared.tag,
            shared.operation,
            shared.capability,
            shared.offset,
            shared.position,
            shared.length,
            {}};
}

protocol::RingCompletions& completions_in(Bytes part) {
    return *reinterpret_cast<protocol::RingCompletions*>(part.data());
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
    completions_in(part).is_open = 1;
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

Result<void> RingHandler::add_loan(l4::ThreadId caller, Word number, Word position, Word id,
                                   Word loan) {
    Ring& ring = TRY(find(caller, number))->second;
    Object& object = *TRY(exports_.authorize_file(caller, id, 0))->object;
    ring.loans.push_back({position, TRY(OpenLoan::open(object, caller, loan))});
    return {};
}

std::uint64_t RingHandler::Ring::device_address(const RingRequest& request) const {
    for (const auto& [position, pages] : loans) {
        if (const auto address = pages.address_of({request.position - position, request.length},
                                                  request.operation == protocol::ring_read)) {
            // Pages that the client has released have left the loan too, and only this shows it.
            touch_for_reading(space.subspan(request.position, request.length));
            return address;
        }
    }
    return 0;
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
[[gnu::noinline]] l4::Word RingHandler::read_resident(const Ring& ring,
                                                      const Capability& capability, Word id,
                                                      Word next, Word end, unsigned holes) {
    const ConstBytes file = capability.object->resident();
    if (file.empty() || !includes(capability.rights, protocol::right_read) ||
        capability.extents == nullptr) {
        return next;
    }
    const auto* requests = reinterpret_cast<const volatile RingRequest*>(ring.space.data());
    const ExtentMap& extents = *capability.extents;
    std::byte* const space = ring.space.data();
    auto& completions = completions_in(ring.part);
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

void RingHandler::complete(Ring& ring, const RingCompletion& completion) {
    protocol::RingCompletions& completions = completions_in(ring.part);
    completions.entries[ring.completed % ring_depth] = completion;
    keep_order();
    completions.count = ++ring.completed;
}

Result<void> RingHandler::run_one(l4::ThreadId caller, Ring& ring, Word number, unsigned holes) {
    const RingRequest request = copy_of_request(ring.space, number);
    const auto moved = perform(caller, ring, request, holes);
    keep_order();
    if (task::shared_holes != holes) [[unlikely]] {
        return fail(Error::bad_address);
    }
    complete(ring, moved ? RingCompletion{request.tag, 0, moved->offset, moved->length}
                         : RingCompletion{request.tag, Word(moved.error()), 0, 0});
    return {};
}

// Offers the queue all the requests that are left. What it doesn't do is read afresh by run_one().
[[gnu::noinline]] Result<void> RingHandler::run_queued(l4::ThreadId caller, Ring& ring, Word end,
                                                       TransferQueue& queue, unsigned holes) {
    struct Offer {
        Word tag;
        Offset offset;
        const Transfer* transfer; // null if it was not offered
    };
    std::array<Offer, ring_depth> offers;
    const Word next = ring.completed;
    QueuedTransfers transfers(exports_, caller, queue);
    for (Word number = next; number != end; ++number) {
        const RingRequest request = copy_of_request(ring.space, number);
        const bool writes = request.operation == protocol::ring_write;
        const bool staged = request.operation == protocol::ring_read_staged;
        const Bytes memory = staged ? ring.part : ring.space;
        Offer& offer = offers[number - next] = {request.tag, request.offset, nullptr};
        if ((writes || staged || request.operation == protocol::ring_read) &&
            fits(request.position, request.length, memory.size())) {
            const std::uint64_t address = staged ? 0 : ring.device_address(request);
            offer.transfer = transfers.add(request.capability, {request.offset,
                                                                request.length,
                                                                memory.data() + request.position,
                                                                address,
                                                                writes,
                                                                {}});
        }
    }
    keep_order();
    if (task::shared_holes == holes) [[likely]] {
        transfers.run(Mode::ring);
        keep_order();
    }
    if (task::shared_holes != holes) [[unlikely]] {
        return fail(Error::bad_address);
    }
    Word left = 0; // a bit for each
    for (Word index = 0; index != end - next; ++index) {
        const auto [tag, offset, transfer] = offers[index];
        if (transfer == nullptr || transfer->state == Transfer::State::untouched) {
            left |= Word{1} << index;
        } else if (transfer->state == Transfer::State::done) {
            complete(ring, {tag, 0, offset, transfer->length});
        } else {
            complete(ring, {tag, Word(Error::input_output), 0, 0});
        }
    }
    exports_.statistics().requests += ring.completed - next;
    for (; left != 0; left &= left - 1) {
        TRY(run_one(caller, ring, next + std::countr_zero(left), holes));
    }
    return {};
}

Result<void> RingHandler::run(l4::ThreadId caller, Ring& ring, Word end) {
    if (end - ring.completed > ring_depth) {
        return fail(Error::invalid_argument);
    }
    const unsigned holes = task::shared_holes;
    for (Word next = 0; (next = ring.completed) != end;) {
        const Word id = copy_of_request(ring.space, next).capability;
        const Capability* capability = exports_.table().find(task::id_of(caller.raw), id);
        if (capability != nullptr && capability->object != nullptr) {
            ring.completed = read_resident(ring, *capability, id, next, end, holes);
            if (ring.completed != next) {
                continue;
            }
            if (TransferQueue* queue = capability->object->transfer_queue()) {
                return run_queued(caller, ring, end, *queue, holes);
            }
        }
        TRY(run_one(caller, ring, next, holes));
    }
    return {};
}

} // namespace fs
