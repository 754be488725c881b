#include "libfs/client/ring_channel.h"

#include <task/memory.h>

#include <bit>
#include <cstring>
#include <map>

#include "libfs/client/capability.h"

namespace fs {
namespace {

using protocol::ring_header_bytes;
using protocol::ring_part_bytes;

using Channels = std::map<l4::Word, std::unique_ptr<RingChannel>>;

// Never destroyed, since stdio may flush through it after the static destructors have run.
Channels& channels() {
    static auto* all = new Channels;
    return *all;
}

Result<RingChannel*> channel_for(const FileId& target) {
    std::unique_ptr<RingChannel>& channel = channels()[target.server];
    if (channel == nullptr) {
        channel = TRY(RingChannel::open(target));
    }
    return channel.get();
}

Result<Written> run_alone(RingChannel& channel, l4::Word operation, const FileId& target,
                          Offset offset, std::size_t length) {
    channel.add() = {1, operation, target.local_id, offset, ring_header_bytes, length, {}};
    if (const auto finished = channel.finish(); !finished) {
        channels().erase(target.server);
        return fail(finished.error());
    }
    const protocol::RingCompletion completion = channel.take();
    if (completion.tag != 1 || completion.length > length) {
        return fail(Error::bad_message);
    }
    if (completion.error != 0) {
        return fail(error_of(completion));
    }
    return Written{completion.offset, completion.length};
}

} // namespace

Result<std::unique_ptr<RingChannel>> RingChannel::open(const FileId& target) {
    auto channel = std::make_unique<RingChannel>(server_of(target));
    channel->theirs_ = task::reserve_shared(ring_part_bytes);
    if (channel->theirs_.empty()) {
        return fail(Error::no_memory);
    }
    const auto place =
        l4::Fpage::make(address_of(channel->theirs_), std::countr_zero(ring_part_bytes));
    channel->number_ = TRY(channel->server_.open_ring(target.local_id, place)).ring;
    channel->own_ = TRY(task::allocate(ring_part_bytes));
    TRY(channel->lend(channel->own_, 0, l4::rights::read));
    return channel;
}

RingChannel::~RingChannel() {
    if (number_ != 0) {
        static_cast<void>(server_.close_ring(number_));
    }
    task::release(own_);
    task::release(theirs_);
}

Result<void> RingChannel::lend(ConstBytes pages, l4::Word position, l4::Word rights) {
    for (std::size_t done = 0; done < pages.size();) {
        const auto piece = l4::Fpage::largest(address_of(pages) + done, pages.size() - done,
                                              task::max_fpage_bits, rights);
        TRY(server_.lend(number_, position + done, l4::MapItem::map(piece)));
        done += piece.size();
    }
    return {};
}

Result<void> RingChannel::begin() {
    return std::exchange(begun_, added_) == added_ ? Result<void>()
                                                   : server_.begin(number_, added_);
}

Result<void> RingChannel::finish() {
    begun_ = added_;
    TRY(server_.finish(number_, added_));
    return ready() == outstanding() ? Result<void>() : fail(Error::bad_message);
}

void RingChannel::stage(l4::Word position, ConstBytes data) {
    std::memcpy(&own_[position], data.data(), data.size());
}

bool RingChannel::unstage(l4::Word position, Bytes buffer) {
    const unsigned holes = task::shared_holes;
    keep_order();
    std::memcpy(buffer.data(), &theirs_[position], buffer.size());
    keep_order();
    has_holes_ |= task::shared_holes != holes; // they stay filled, and are not counted again
    return !has_holes_;
}

Error error_of(const protocol::RingCompletion& completion) {
    return idl::travels(completion.error) ? static_cast<Error>(completion.error)
                                          : Error::input_output;
}

Result<std::size_t> read_ring(const FileId& target, Offset offset, Bytes buffer) {
    RingChannel& channel = *TRY(channel_for(target));
    const std::size_t wanted = std::min(buffer.size(), RingChannel::staging_bytes);
    const std::size_t count =
        TRY(run_alone(channel, protocol::ring_read_staged, target, offset, wanted)).length;
    if (!channel.unstage(ring_header_bytes, buffer.first(count))) {
        channels().erase(target.server);
        return fail(Error::server_gone);
    }
    return count;
}

Result<Written> write_ring(const FileId& target, Offset offset, ConstBytes data) {
    RingChannel& channel = *TRY(channel_for(target));
    data = data.first(std::min(data.size(), RingChannel::staging_bytes));
    channel.stage(ring_header_bytes, data);
    return run_alone(channel, protocol::ring_write, target, offset, data.size());
}

} // namespace fs
