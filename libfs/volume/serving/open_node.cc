#include "libfs/volume/serving/open_node.h"

#include <protocol/capability.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/common/creating.h"
#include "libfs/volume/in_place.h"
#include "libfs/volume/serving/host_appender.h"
#include "libfs/volume/serving/route_node.h"

namespace volume {

// Backwards, since each takes itself off the list.
void Serving::call_promises_in() const {
    for (std::size_t index = with_promises.size(); index-- != 0;) {
        with_promises[index]->end_trays();
    }
}

void Serving::stop_writers() {
    call_promises_in();
    volume.end_reserves();
    for (OpenNode* each : std::exchange(with_write_routes, {})) {
        each->listed_.reset();
        each->take_routes_back(whole_file);
    }
}

// All that tells of a lost append is in this server's memory, so its death must count as a loss.
void Serving::renew_unsynced() const {
    task::set_unsynced(!volume.settled() || has_lost_appends);
}

void Serving::doubt_all_names() const {
    for (RouteNode* route : directory_routes) {
        route->note_new_names();
    }
}

// The routes ended with the capabilities, so a removed file's storage can go.
OpenNode::~OpenNode() {
    if (listed_) {
        serving_.with_write_routes.erase(*listed_);
    }
    node_.presenter = nullptr;
    volume_.close(node_);
}

Result<Attributes> OpenNode::attributes() {
    return in_place([this] { return volume_.attributes(node_); });
}

void OpenNode::attributes_changed() {
    if (is_watched() && publishes()) {
        publish(volume_.describe(node_));
    }
    tell_trays();
    for (RouteNode* route : routes_) {
        route->note_new_names();
    }
}

void OpenNode::entry_may_change(const Place& entry) {
    for (RouteNode* route : routes_) {
        route->note_may_change(entry);
    }
}

void OpenNode::take_routes_back(Extent range) {
    end_trays();
    revoke_routes(range);
}

Result<fs::VolumeStatus> OpenNode::volume() {
    fs::VolumeStatus status = TRY(volume_.status());
    status.flags = volume_.features_at(node_);
    return status;
}

Result<bool> OpenNode::ignores_case() {
    return (volume_.features() & protocol::volume_ignores_case) != 0;
}

Result<void> OpenNode::flush() {
    if (node_.is_directory()) {
        serving_.call_promises_in();
        for (OpenNode* each : serving_.with_write_routes) {
            each->collect_written();
        }
    } else {
        if (has_writers()) {
            end_trays();
        }
        collect_written();
    }
    const bool cleans = serving_.clean_at_sync && node_.is_directory();
    const Result<void> synced = cleans ? volume_.make_clean() : volume_.sync();
    serving_.renew_unsynced();
    return synced;
}

Result<void> OpenNode::set_times(Time accessed, Time modified) {
    return volume_.set_times(node_, accessed, modified);
}

Result<void> OpenNode::perform(fs::Call& call, fs::Object& new_directory) {
    const Result<void> done =
        volume_.perform(call, node_, static_cast<OpenNode&>(new_directory).node_);
    task::set_stake(task::Stake::locks, !volume_.locks().empty());
    return done;
}

void OpenNode::opener_ended(std::uint64_t opener) {
    volume_.end_reserves(&node_);
    volume_.locks().drop(node_, opener);
    task::set_stake(task::Stake::locks, !volume_.locks().empty());
}

Result<std::size_t> OpenNode::read(Offset offset, Bytes buffer, fs::Mode mode) {
    block::HandleDevice through = serving_.device.in_mode(mode);
    return volume_.read(node_, offset, buffer, through);
}

Result<std::size_t> OpenNode::write(Offset offset, ConstBytes data, fs::Mode mode) {
    block::HandleDevice through = serving_.device.in_mode(mode);
    return volume_.write(node_, offset, data, through);
}

Result<void> OpenNode::resize(Offset size) {
    return volume_.resize(node_, size);
}

Result<Offset> OpenNode::size() {
    volume_.end_reserves(&node_);
    return volume_.format().size_of(node_);
}

Result<fs::Shortcut> OpenNode::shortcut(fs::Rights right, Offset offset) {
    if (!serving_.bypass || right == protocol::right_attributes || !node_.is_file()) {
        return fs::Shortcut::none();
    }
    const bool for_writing = right == protocol::right_write;
    Placement placement = TRY(volume_.place(node_, offset, for_writing, protocol::max_extents));
    const Offset end = placement.start + placement.length;
    // To a writer, all that it can't overwrite in place is like a hole.
    if (placement.kind == Piece::Kind::hole ||
        (for_writing && placement.kind == Piece::Kind::kept)) {
        return fs::Shortcut::hole(placement.start, end);
    }
    if (placement.kind == Piece::Kind::kept) {
        // Asking here is never wrong, so a file that grows needs no new route.
        return fs::Shortcut::base(placement.start, end == size() ? fs::max_offset : end);
    }
    if (for_writing && !listed_) {
        listed_ = serving_.with_write_routes.insert(serving_.with_write_routes.end(), this);
    }
    return fs::Shortcut::through(serving_.device.handle(), placement.start,
                                 std::move(placement.extents));
}

// A failure here stays with the volume, and the next change or flush reports it.
void OpenNode::note_written() {
    static_cast<void>(volume_.note_written(node_));
}

Result<Offset> OpenNode::promise_room(Offset bytes) {
    bytes = TRY(serving_.shares ? volume_.promise(node_, bytes) : fail(Error::not_supported));
    serving_.with_promises.push_back(this);
    return bytes;
}

void OpenNode::release_room(Offset bytes) {
    std::erase(serving_.with_promises, this);
    volume_.end_promise(bytes);
}

void OpenNode::note_lost_append() {
    if (!std::exchange(serving_.has_lost_appends, true)) {
        task::report("bytes that were appended to a file could not be stored");
    }
}

Result<std::uint64_t> OpenNode::reserve_for_host(Offset length) {
    if (!serving_.bypass || is_mounted()) {
        return fail(Error::not_supported);
    }
    std::uint64_t lease = 0;
    TRY(volume_.reserve(node_, length,
                        std::make_unique<HostAppender>(serving_.device.handle(), lease)));
    hide_attributes();
    return lease;
}

Result<fs::Entering> OpenNode::enter(std::string_view path, fs::Terms& terms) {
    return fs::Entering{.route = TRY(RouteNode::open_at(serving_, node_, path, terms))};
}

Result<fs::Opened> OpenNode::open(std::string_view path, fs::Rights rights, std::uint64_t flags) {
    Node& node = *TRY(volume_.open(node_, path, rights, flags, fs::Creating::wanted()));
    return in_place([&] { return fs::Opened{adopt(serving_, node), volume_.attributes(node)}; });
}

Result<fs::Found> OpenNode::lookup(std::string_view path) {
    fs::Found found;
    found.attributes = TRY(volume_.lookup(node_, path, found.canonical));
    return found;
}

Result<Attributes> OpenNode::status(std::string_view path) {
    return volume_.status(node_, path);
}

Result<void> OpenNode::list(std::uint64_t position, fs::Listing& listing) {
    return volume_.list(
        node_, position,
        [&listing](std::string_view name, const Attributes& attributes, std::uint64_t next) {
            return listing.add(name, attributes, next);
        });
}

Result<void> OpenNode::make_directory(std::string_view path) {
    return volume_.make_directory(node_, path, fs::Creating::wanted());
}

Result<void> OpenNode::remove(std::string_view path, std::uint64_t kind) {
    return volume_.remove(node_, path, kind);
}

Result<void> OpenNode::rename(std::string_view path, fs::Object& new_directory,
                              std::string_view new_path) {
    return volume_.rename(node_, path, static_cast<OpenNode&>(new_directory).node_, new_path);
}

} // namespace volume
