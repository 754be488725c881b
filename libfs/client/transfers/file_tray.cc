#include "libfs/client/transfers/file_tray.h"

#include <algorithm>

#include "libfs/client/transfers/mapped_route.h"

namespace fs {
namespace {

// A small file that needs more is not read from start to end, or keeps changing.
constexpr std::uint8_t max_refills = 8;

constexpr std::uint8_t max_patience = 64;

} // namespace

bool FileTray::refill(Handle& file, Offset offset, Bytes buffer, std::size_t& count) {
    bool pays = false;
    if (limit_ <= max_file_to_read) {
        pays = count <= protocol::tray_bytes && offset >= start_ && refills_++ < max_refills;
    } else {
        const Lane::Way& way = file.reading_.current();
        pays = way.pages == nullptr || !way.pages->has_large_blocks();
        const bool follows = std::exchange(read_to_, offset + count) == offset;
        if (pays && !(way.tried && follows && count < max_piece)) {
            return false;
        }
    }
    has_attributes_ = false;
    if (pays && claim(target_) &&
        protocol::Desk::Client{server_of(target_)}.fill_tray(target_.local_id, number_, offset,
                                                             protocol::tray_bytes)) {
        read_head();
        count = std::min<Offset>(buffer.size(), limit_ - std::min(limit_, offset));
        if ((count == 0 || (offset == start_ && count <= length_)) &&
            copy_out(offset, buffer.first(count))) {
            return true;
        }
    }
    let_go();
    reads_ = false;
    return false;
}

Result<void> FileTray::reserve(Handle& file) {
    if (target_.server == 0) {
        target_ = TRY(file.route(protocol::right_change, 0)).target;
    }
    TRY(claim(target_));
    limit_ = length_ = 0;
    has_attributes_ = false;
    TRY(protocol::Desk::Client{server_of(target_)}.reserve_tray(target_.local_id, number_));
    read_head();
    return {};
}

Result<bool> FileTray::renew(Handle& file, Offset& position, bool at_end, ConstBytes data) {
    TRY(take_failure());
    if (data.empty() || data.size() >= max_piece) {
        return false;
    }
    if (waits_ != 0) {
        --waits_;
        return false;
    }
    const Result<void> reserved = reserve(file);
    TRY(take_failure());
    if (reserved && copy_in(file, position, at_end, data)) {
        patience_ = 0;
        return true;
    }
    if (reserved == fail(Error::not_supported) || reserved == fail(Error::access_denied)) {
        appends_ = false;
        let_go();
    } else if (!reserved && (is_end(reserved.error()) || reserved.error() == Error::stale)) {
        target_ = {};
        waits_ = appends_before_route;
    } else {
        waits_ = patience_;
        patience_ = std::min<unsigned>(2 * patience_ + 1, max_patience);
    }
    return false;
}

Result<void> FileTray::take_failure() {
    if (!appends_ || head_->failed == 0) [[likely]] {
        return {};
    }
    const unsigned holes = task::shared_holes;
    head_->failed = 0;
    static_cast<void>(desk_->was_reached(holes));
    return fail(Error::input_output);
}

Result<void> FileTray::close_by_call(Handle& file) {
    const Result<void> closed = file.close();
    TRY(take_failure());
    return closed;
}

} // namespace fs
