#include "servers/gateway/job.h"

#include <protocol/capability.h>
#include <protocol/lease.h>
#include <protocol/subtree.h>
#include <task/task.h>

#include <algorithm>

#include "libfs/common/creating.h"

namespace gateway {
namespace {

using fs::Error;
using fs::fail;

constexpr unsigned owner_writes = 0200;

std::uint64_t server_at(const Place& place) {
    return place.handle != nullptr ? place.handle->base().server : 0;
}

// All that a volume without modes keeps of one.
Result<void> set_read_only(const fs::Handle& file, bool read_only) {
    TRY(file.ask(
        fs::call::SetAttributes{protocol::field_mode, {.mode = read_only ? 0444U : 0644U}}));
    return {};
}

// A file that was opened for writing can still be cut after it has been made read-only.
Result<void> resize_open_file(fs::Handle& file, fs::Offset size) {
    const Result<void> resized = file.resize(size);
    if (resized != fail(Error::access_denied)) {
        return resized;
    }
    const fs::Attributes now = TRY(file.attributes());
    if (!fs::is_read_only(now) || (now.known & protocol::field_mode) != 0) {
        return resized;
    }
    TRY(set_read_only(file, false));
    const Result<void> again = file.resize(size);
    TRY(set_read_only(file, true));
    return again;
}

// The host remembers what the volume can't store.
Result<void> store_attributes(fs::Handle& file, std::uint64_t mask, const fs::Attributes& values) {
    const fs::Attributes now = TRY(file.attributes());
    if ((mask & now.known) != 0) {
        TRY(file.ask(fs::call::SetAttributes{mask & now.known, values}));
    }
    const bool read_only = (values.mode & owner_writes) == 0;
    if ((mask & ~now.known & protocol::field_mode) != 0 && now.kind == protocol::kind_file &&
        read_only != fs::is_read_only(now)) {
        return set_read_only(file, read_only);
    }
    return {};
}

} // namespace

protocol::GatewayReply Job::run() {
    fs::Handle& root = handles_.root;
    const std::uint64_t server = root.base().server;
    Result<void> done = dispatch();
    handles_.has_lost = !opened_.close() || handles_.has_lost;
    // Under a mount, flushing a directory also has the volume marked clean.
    if (request_.settle != 0 && !root.flush()) {
        handles_.has_lost = true;
        done = fail(done ? Error::input_output : done.error());
    }
    // A restart may have undone changes. One that loses any replaces the top server too.
    if (root.base().server != server || place_server_ != server_at(place_) ||
        request_.label == Gateway::label_of(fs::call::CarryOut{}) ||
        done == fail(Error::input_output) || done == fail(Error::stale)) {
        slots_.clear();
    }
    if (!done) {
        return {.tag = request_.tag, .error = std::to_underlying(done.error())};
    }
    if (reply_.attributes.kind != protocol::kind_absent) {
        slots_.publish(reply_.attributes);
    }
    reply_.tag = request_.tag;
    return reply_;
}

Result<void> Job::dispatch() {
    return Gateway::dispatch(request_.label, [this]<typename Body>(Body body) -> Result<void> {
        const Result<void> found = find_places();
        TRY(Gateway::inputs(body, channel::Unpacker(request_.inputs, input_)));
        if constexpr (requires { perform(body, found); }) {
            TRY(perform(body, found));
        } else if constexpr (requires { Body::operation; }) {
            TRY(found ? relay(fs::Call::of(body)) : found);
        } else {
            TRY(found ? perform(body) : found);
        }
        return Gateway::outputs(body, channel::Packer(reply_.outputs, output_));
    });
}

Result<Place> Job::take_place(const protocol::GatewayPlace& place) {
    if (place.name_length > input_.size()) {
        return fail(Error::bad_message);
    }
    const std::string_view name(reinterpret_cast<const char*>(input_.data()), place.name_length);
    input_ = input_.subspan(name.size());
    return handles_.place(place.handle, name);
}

Result<void> Job::find_places() {
    const Result<Place> place = take_place(request_.place);
    new_place_ = TRY(take_place(request_.new_place));
    place_ = TRY(place);
    place_server_ = server_at(place_);
    return {};
}

Result<fs::Handle*> Job::target(fs::Rights rights) {
    if (place_.is_open_file || (rights == 0 && place_.name.empty())) {
        return place_.handle;
    }
    TRY(opened_.open_in(*place_.handle, place_.name, rights | protocol::right_attributes,
                        protocol::open_itself));
    return &opened_;
}

Result<void> Job::give_status(const Place& place) {
    reply_.attributes =
        TRY(place.is_open_file ? place.handle->attributes() : place.handle->status(place.name));
    return reply_.attributes.kind != protocol::kind_absent ? Result<void>()
                                                           : fail(Error::not_found);
}

Result<void> Job::relay(const fs::Call& call) {
    if (call.operation.paths != 0) {
        TRY(place_.handle->perform(call.at(place_.name, new_place_.name), *new_place_.handle));
        if (call.operation.effect == protocol::links_name) {
            return give_status(new_place_);
        }
        return call.operation.effect == protocol::adds_name ? give_status(place_) : Result<void>();
    }
    fs::Handle& file = *TRY(target(call.rights()));
    TRY(file.perform(call, file));
    if (call.changes()) {
        reply_.attributes = TRY(file.attributes());
    }
    return {};
}

Result<void> Job::perform(const Gateway::Enter& enter, const Result<void>& found) {
    Numbered& entry = handles_.add(enter.handle);
    entry.entered = [&]() -> Result<void> {
        TRY(found);
        TRY(entry.handle.open_in(*place_.handle, place_.name, protocol::right_attributes,
                                 protocol::open_directory));
        return {};
    }();
    return entry.entered;
}

Result<void> Job::perform(const Gateway::Close& /*close*/, const Result<void>& /*found*/) {
    place_ = {};
    place_server_ = 0;
    return handles_.close(request_.place.handle);
}

Result<void> Job::perform(const Gateway::Open& open) {
    const fs::Creating creating(open.made);
    fs::Handle file;
    fs::Attributes& opened = reply_.attributes;
    opened = TRY(file.open_in(*place_.handle, place_.name, open.rights, open.flags));
    if ((open.made.given & ~opened.known & protocol::field_mode) != 0 &&
        (open.made.mode & owner_writes) == 0 && !fs::is_read_only(opened) &&
        set_read_only(file, true)) {
        opened.flags |= protocol::attribute_read_only;
    }
    handles_.add(open.handle) = {std::move(file), true};
    return {};
}

// A directory opens with the right to change it even on a read-only volume.
Result<void> Job::perform(const Gateway::Access& access) const {
    const auto opened = place_.handle->open(place_.name, access.rights, access.flags);
    if (!opened) { // a file that another app has locked is not forbidden
        return opened.error() == Error::busy ? Result<void>() : fail(opened.error());
    }
    if (opened->attributes.kind == protocol::kind_directory &&
        fs::includes(access.rights, protocol::right_change) &&
        (TRY(opened->handle.volume()).flags & protocol::volume_read_only) != 0) {
        return fail(Error::read_only);
    }
    return {};
}

Result<void> Job::perform(Gateway::Lookup& lookup) {
    fs::Found found = TRY(place_.handle->lookup(place_.name));
    lookup.canonical = std::move(found.canonical);
    reply_.attributes = found.attributes;
    return {};
}

Result<void> Job::perform(const Gateway::Status& /*status*/) {
    return give_status(place_);
}

Result<void> Job::perform(const Gateway::Change& change) {
    fs::Handle& file = *TRY(target(protocol::right_change));
    const fs::Attributes& values = change.values;
    if (change.resizes != 0) {
        TRY(place_.is_open_file ? resize_open_file(file, values.size) : file.resize(values.size));
    }
    if (change.mask != 0) {
        TRY(store_attributes(file, change.mask, values));
    }
    if (values.accessed != protocol::time_keep || values.modified != protocol::time_keep) {
        TRY(file.set_times(values.accessed, values.modified));
    }
    reply_.attributes = TRY(file.attributes());
    return {};
}

Result<void> Job::perform(Gateway::List& list) {
    static_assert(sizeof(fs::Listing) <= protocol::gateway_buffer_bytes);
    const auto listing = std::make_unique_for_overwrite<fs::Listing>();
    TRY(place_.handle->list(list.position, *listing));
    for (const protocol::Entry& entry : listing->entries()) {
        slots_.publish(entry.attributes);
    }
    list.found.assign(listing->entries().begin(), listing->entries().end());
    list.names.assign(listing->names().begin(), listing->names().end());
    // Asking here spares the host a round trip for the empty listing that ends a directory.
    if (!list.found.empty() && list.found.size() < protocol::max_entries) {
        list.ends =
            place_.handle->list(list.found.back().next, *listing) && listing->empty() ? 1 : 0;
    }
    return {};
}

Result<void> Job::perform(const Gateway::MakeDirectory& make) {
    const fs::Creating creating(make.made);
    TRY(place_.handle->make_directory(place_.name));
    return give_status(place_);
}

Result<void> Job::perform(const Gateway::Remove& remove) const {
    return place_.handle->remove(place_.name, remove.kind);
}

// A file that replaces another takes over its name as that was spelled, so it is renamed again.
Result<void> Job::perform(Gateway::Rename& rename) const {
    const fs::Handle& directory = *new_place_.handle;
    const std::string_view name = new_place_.name;
    TRY(place_.handle->rename(place_.name, directory, name));
    if (rename.respells != 0) {
        static_cast<void>(directory.rename(name, directory, name)); // it has moved in any case
        rename.canonical = TRY(directory.lookup(name)).canonical;
    }
    return {};
}

// To the host a short read is the end of the file, so an error midway must come out.
Result<void> Job::perform(Gateway::Read& read) const {
    const fs::Bytes buffer = output_.first(std::min(read.size, output_.size()));
    std::size_t done = 0;
    for (std::size_t count = 1; count != 0 && done < buffer.size(); done += count) {
        count = TRY(place_.handle->read(read.offset + done, buffer.subspan(done)));
    }
    read.data = buffer.first(done);
    return {};
}

Result<void> Job::perform(Gateway::Write& write) {
    write.count = TRY(place_.handle->write(write.offset, write.data));
    return give_status(place_);
}

// The host asks when its lease has ended or falls short, and the handle's route is no better.
Result<void> Job::perform(Gateway::Lease& lease) {
    fs::Handle& file = *place_.handle;
    const fs::Rights right =
        lease.right == protocol::right_write ? protocol::right_write : protocol::right_read;
    file.forget_route(right);
    const fs::Route route = TRY(file.route(right, lease.offset));
    if (route.hole || route.target == file.base()) { // no server below has those bytes to lease
        lease.unleased = {route.start, route.end - route.start};
    } else if (route.covers(lease.offset)) {
        const Result<std::uint64_t> number = fs::lease(route.target);
        lease.number = number.value_or(0);
        if (number == fail(Error::not_supported)) {
            lease.unleased = {route.start, route.end - route.start};
        }
    }
    return give_status(place_);
}

Result<void> Job::perform(Gateway::Reserve& reserve) const {
    const fs::FileId file = TRY(place_.handle->route(protocol::right_change, 0)).target;
    reserve.number =
        TRY(protocol::Lease::Client{fs::server_of(file)}.reserve(file.local_id, reserve.length));
    return {};
}

// Only a directory route tells of names that nobody has asked for, if the layers give one.
Result<void> Job::perform(Gateway::Filter& filter) const {
    static_assert(protocol::max_filter_words * sizeof(l4::Word) <= protocol::gateway_buffer_bytes);
    const fs::FileId directory = place_.handle->base();
    const fs::FileId route = TRY(protocol::Subtree::Client{fs::server_of(directory)}.enter(
                                     directory.local_id, task::self().raw, fs::read_rights,
                                     protocol::use_list_itself, {}, ""))
                                 .route;
    filter.filter.resize(protocol::max_filter_words);
    const auto words = protocol::Subtree::Client{fs::server_of(route)}.filter_names(
        route.local_id, 0, filter.filter);
    static_cast<void>(protocol::Capability::Client{fs::server_of(route)}.close(route.local_id));
    filter.filter.resize(TRY(words).size());
    return {};
}

Result<void> Job::perform(const Gateway::Flush& /*flush*/) const {
    return place_.handle->flush();
}

Result<void> Job::perform(Gateway::Volume& volume) {
    volume.figures = TRY(TRY(target(0))->volume());
    return {};
}

Result<void> Job::perform(const Gateway::Idle& /*idle*/) const {
    return {};
}

Result<void> Job::perform(const Gateway::Stop& /*stop*/) {
    handles_.close_all();
    if (!handles_.root.flush() || handles_.has_lost) {
        task::report("some changes could not be stored");
        return fail(Error::input_output);
    }
    return {};
}

} // namespace gateway
