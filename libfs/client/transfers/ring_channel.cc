#include "libfs/client/transfers/ring_channel.h"

#include <task/memory.h>

#include <bit>
#include <cstring>
#include <map>

#include "libfs/client/capability.h"
#include "libfs/client/token.h"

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

// Closing is a call too, and the handle goes by the error of the one before.
void drop_channel(const FileId& target) {
    const l4::Word error_code = l4::utcb().error_code;
    channels().erase(task::slot_of(target.server));
    l4::utcb().error_code = error_code;
}

Result<RingChannel*> channel_for(const FileId& target) {
    std::unique_ptr<RingChannel>& channel = channels()[task::slot_of(target.server)];
    if (channel == nullptr || channel->server() != server_of(target)) {
        channel = TRY(RingChannel::open(target));
    }
    return channel.get();
}

// A layer closes a ring when it meets a hole, even one that the death of a server below it left.
bool closed_the_ring(const Result<Written>& result) {
    return !result && result.error() == Error::bad_address;
}

Result<Written> run_alone(RingChannel& channel, l4::Word operation, const FileId& target,
                          Offset offset, std::size_t length) {
    channel.add() = {1, operation, target.local_id, offset, ring_header_bytes, length, {}};
    if (const auto finished = channel.finish(); !finished) {
        drop_channel(target);
        return fail(finished.error());
    }
    const protocol::RingCompletion completion = channel.take();
    keep_order();
    if (channel.is_closed()) { // the server died after its answer
        drop_channel(target);
        return fail(Error::bad_address);
    }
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

void RingChannel::lend_to_device(const FileId& target, ConstBytes pages, l4::Word position,
                                 bool writable) {
    auto loan = DeviceLoan::make(server(), pages, writable);
    if (loan && server_.add_loan(number_, position, target.local_id, loan->number())) {
        loans_.push_back(std::move(*loan));
    }
}

Result<void> RingChannel::begin() {
    return std::exchange(begun_, added_) == added_ ? Result<void>()
                                                   : server_.begin(number_, added_);
}

Result<void> RingChannel::finish() {
    begun_ = added_;
    TRY(server_.finish(number_, added_));
    if (ready() == outstanding()) [[likely]] {
        return {};
    }
    return fail(is_closed() ? Error::bad_address : Error::bad_message);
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
    const auto read = run_alone(channel, protocol::ring_read_staged, target, offset, wanted);
    if (!closed_the_ring(read)) {
        const std::size_t count = TRY(read).length;
        if (channel.unstage(ring_header_bytes, buffer.first(count))) {
            return count;
        }
        drop_channel(target);
    }
    return read_from(target, offset, buffer, Mode::string);
}

Result<Written> write_ring(const FileId& target, Offset offset, ConstBytes data) {
    RingChannel& channel = *TRY(channel_for(target));
    data = data.first(std::min(data.size(), RingChannel::staging_bytes));
    channel.stage(ring_header_bytes, data);
    const auto written = run_alone(channel, protocol::ring_write, target, offset, data.size());
    if (!closed_the_ring(written)) {
        return written;
    }
    const Token token = Token::in(offset);
    const auto again =
        write_to(target, token.empty() ? offset : token.as_retry().word(), data, Mode::string);
    if (!again && again.error() == Error::server_gone) { // which did take the first request
        l4::utcb().error_code = l4::IpcError::make(l4::IpcCode::no_partner, true).raw;
    }
    return again;
}

} // namespace fs
