#include "libfs/client/transfers/file_tray.h"

#include <algorithm>

#include "libfs/client/transfers/mapped_route.h"

namespace fs {
namespace {

// A tray takes one copy more than a route does. Beyond these sizes, that costs more than the calls
// that it saves, unless a file's pages turn out not to be mapped.
constexpr Offset max_file_to_read = 4 * protocol::tray_bytes;
constexpr std::size_t max_piece = protocol::tray_bytes / 2;

// A small file that needs more is not read from start to end, or keeps changing.
constexpr std::uint8_t max_refills = 8;

// A route through the layers costs about as much as this many appends do.
constexpr std::uint8_t appends_before_route = 2;
constexpr std::uint8_t max_patience = 64;

} // namespace

void FileTray::prepare(Use use) {
    use_ = use;
    appends_ = use == Use::write || use == Use::append_to;
    reads_ = has_attributes_ = false;
    target_ = {};
    limit_ = length_ = 0;
    waits_ = appends_before_route;
    refills_ = patience_ = 0;
}

FileTray::Wish FileTray::wish(const FileId& route, std::uint64_t flags) {
    const bool may_be_empty = (flags & (protocol::open_create | protocol::open_truncate)) != 0;
    if (use_ == Use::none || (use_ == Use::write && !may_be_empty) || !claim(route)) {
        return {};
    }
    if (use_ == Use::read) {
        return {number_, expected_length_, max_file_to_read};
    }
    return {number_, 0, use_ == Use::append_to ? max_offset : 0};
}

void FileTray::opened(const FileId& file, const Attributes& attributes) {
    target_ = file;
    waits_ = 0;
    read_to_ = 0;
    read_head();
    if (!is_in_use()) {
        let_go();
    } else {
        reads_ = use_ == Use::read;
        has_attributes_ = true;
        attributes_ = attributes;
    }
}

// The head shows the file that had the tray before, until a call that names the tray has succeeded.
Result<void> FileTray::claim(const FileId& capability) {
    Desk* desk = TRY(Desk::at(capability));
    if (desk != desk_ || head_ == &no_head) {
        let_go();
        number_ = desk->claim(*this, capability);
        if (number_ == protocol::max_trays) {
            return fail(Error::no_memory);
        }
        desk_ = desk;
        head_ = &desk->page().trays[number_];
        bytes_ = desk->bytes_of(number_);
    }
    return {};
}

void FileTray::let_go() {
    if (head_ != &no_head) {
        desk_->give_back(number_);
        head_ = &no_head;
    }
    has_attributes_ = false;
    length_ = 0;
}

// No number from the server may lead outside the tray.
void FileTray::read_head() {
    start_ = head_->start;
    limit_ = head_->limit;
    length_ = std::min(head_->length & ~protocol::tray_in_use, protocol::tray_bytes);
    if (appends_) {
        limit_ = std::clamp(limit_, length_, protocol::tray_bytes);
    }
}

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

Result<void> FileTray::close(Handle& file) {
    Result<void> closed;
    if (use_ == Use::read && target_.server != 0) {
        if (reads_ && limit_ != 0 && limit_ <= max_file_to_read) {
            expected_length_ = read_to_ == limit_ ? protocol::tray_bytes : read_to_;
        }
        const Provenance::State& state = file.anchor_.provenance().state;
        // Routes and delegations must end now, and not when the server next looks.
        const bool is_quiet = file.base() == target_ && desk_ != nullptr && !state.locked &&
                              !state.lent && !state.lost && file.reading_.current().route.empty();
        if (is_quiet && desk_->close_by_mark(target_)) {
            static_cast<void>(file.release());
        }
    }
    closed = file.close();
    if (const Result<void> stored = take_failure(); !stored) {
        closed = stored;
    }
    let_go();
    prepare(Use::none);
    return closed;
}

} // namespace fs
