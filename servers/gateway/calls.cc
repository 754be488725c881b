#include "servers/gateway/calls.h"

#include <task/task.h>

#include <algorithm>

namespace gateway {
namespace {

using fs::Error;
using fs::fail;

std::size_t put(fs::ConstBytes bytes, fs::Bytes output) {
    std::memcpy(output.data(), bytes.data(), bytes.size());
    return bytes.size();
}

Result<Reply> nothing_from(const Result<void>& result) {
    TRY(result);
    return Reply{};
}

fs::Result<void> set_read_only(const fs::Handle& file, bool read_only) {
    TRY(file.ask(
        fs::call::SetAttributes{protocol::field_mode, {.mode = read_only ? 0444U : 0644U}}));
    return {};
}

// A file that was opened for writing can still be cut after it has been made read-only.
Result<void> resize_open_file(fs::Handle& file, fs::Offset size) {
    const Result<void> resized = file.resize(size);
    if (resized != fail(Error::access_denied) || !fs::is_read_only(TRY(file.attributes()))) {
        return resized;
    }
    TRY(set_read_only(file, false));
    const Result<void> again = file.resize(size);
    TRY(set_read_only(file, true));
    return again;
}

Result<Reply> apply_change(const Request& request, fs::Handle& target) {
    const auto has = [&](std::uint64_t flags) { return (request.flags & flags) != 0; };
    if (has(protocol::change_size)) {
        TRY(request.file != 0 ? resize_open_file(target, request.size)
                              : target.resize(request.size));
    }
    if (has(protocol::change_to_read_only | protocol::change_to_writable) &&
        has(protocol::change_to_read_only) != fs::is_read_only(TRY(target.attributes()))) {
        TRY(set_read_only(target, has(protocol::change_to_read_only)));
    }
    if (request.accessed != protocol::time_keep || request.modified != protocol::time_keep) {
        TRY(target.set_times(request.accessed, request.modified));
    }
    return Reply{.attributes = TRY(target.attributes())};
}

} // namespace

Result<Reply> Calls::make(const Request& request, fs::ConstBytes input, fs::Bytes output) {
    if (std::max(request.path_length, request.new_path_length) >= protocol::max_path ||
        request.length > input.size() - request.path_length - request.new_path_length) {
        return fail(Error::bad_message);
    }
    const auto* text = reinterpret_cast<const char*>(input.data());
    const Arguments in{
        {text, request.path_length},
        {text + request.path_length, request.new_path_length},
        input.subspan(request.path_length + request.new_path_length, request.length)};

    const std::uint64_t server = root_.base().server;
    auto reply = dispatch(request, in, output);
    // Under a mount, flushing a directory also has the volume marked clean.
    if (request.settle != 0 && !root_.flush()) {
        has_lost_ = true;
        reply = fail(reply ? Error::input_output : reply.error());
    }
    // A restart may have undone changes. One that loses any replaces the top server too.
    if (root_.base().server != server || reply == fail(Error::input_output) ||
        reply == fail(Error::stale)) {
        slots_.clear();
    }
    if (reply && reply->attributes.kind != protocol::kind_absent) {
        slots_.publish(reply->attributes);
    }
    return reply;
}

Result<Reply> Calls::dispatch(const Request& request, const Arguments& in, fs::Bytes output) {
    switch (request.operation) {
    case protocol::gateway_lookup:
        return lookup(in.path, output);
    case protocol::gateway_status:
        return status(request, in.path);
    case protocol::gateway_open:
        return open(request, in.path);
    case protocol::gateway_close:
        return close(request);
    case protocol::gateway_list:
        return list(request, output);
    case protocol::gateway_make_directory:
        TRY(root_.make_directory(in.path));
        return status(request, in.path);
    case protocol::gateway_remove:
        return nothing_from(root_.remove(in.path, request.flags));
    case protocol::gateway_rename:
        return rename(request, in, output);
    case protocol::gateway_read:
        return read(request, output);
    case protocol::gateway_write:
        return write(request, in.data);
    case protocol::gateway_change:
        return change(request, in.path);
    case protocol::gateway_flush:
        return nothing_from(TRY(file(request))->flush());
    case protocol::gateway_volume:
        return volume(output);
    case protocol::gateway_lease:
        return lease(request);
    case protocol::gateway_stop:
        return stop();
    case protocol::gateway_settle:
        return Reply{};
    case protocol::gateway_access:
        return access(request, in.path);
    default:
        return fail(Error::bad_message);
    }
}

Result<fs::Handle*> Calls::file(const Request& request) {
    const auto found = files_.find(request.file);
    return found != files_.end() ? Result<fs::Handle*>(&found->second)
                                 : fail(Error::bad_capability);
}

Result<Reply> Calls::lookup(std::string_view path, fs::Bytes output) const {
    const fs::Found found = TRY(root_.lookup(path));
    const auto name = std::string_view(found.canonical).substr(found.canonical.rfind('/') + 1);
    return Reply{.length = put(std::as_bytes(std::span(name)), output),
                 .attributes = found.attributes};
}

Result<Reply> Calls::status(const Request& request, std::string_view path) {
    const fs::Attributes attributes =
        TRY(request.file != 0 ? TRY(file(request))->attributes() : root_.status(path));
    return attributes.kind != protocol::kind_absent ? Result<Reply>({.attributes = attributes})
                                                    : fail(Error::not_found);
}

Result<Reply> Calls::open(const Request& request, std::string_view path) {
    const auto entry = files_.try_emplace(files_.end(), ++last_file_);
    auto attributes = entry->second.open_in(root_, path, request.rights,
                                            request.flags & ~protocol::create_read_only);
    if (!attributes) {
        files_.erase(entry);
        return fail(attributes.error());
    }
    if ((request.flags & protocol::create_read_only) != 0 && set_read_only(entry->second, true)) {
        attributes->flags |= protocol::attribute_read_only;
    }
    return Reply{.value = last_file_, .attributes = *attributes};
}

// A directory opens with the right to change it even on a read-only volume.
Result<Reply> Calls::access(const Request& request, std::string_view path) const {
    const auto opened = root_.open(path, request.rights, request.flags);
    if (!opened) { // a file that another app has locked is not forbidden
        return opened.error() == Error::busy ? Result<Reply>() : fail(opened.error());
    }
    if (opened->attributes.kind == protocol::kind_directory &&
        fs::includes(request.rights, protocol::right_change) &&
        (TRY(opened->handle.volume()).flags & protocol::volume_read_only) != 0) {
        return fail(Error::read_only);
    }
    return Reply{};
}

// A file that replaces another takes over its name as that was spelled, so it is renamed again.
Result<Reply> Calls::rename(const Request& request, const Arguments& in, fs::Bytes output) const {
    TRY(root_.rename(in.path, root_, in.new_path));
    if ((request.flags & protocol::rename_respells) == 0) {
        return Reply{};
    }
    static_cast<void>(root_.rename(in.new_path, root_, in.new_path)); // it has moved in any case
    return lookup(in.new_path, output);
}

Result<Reply> Calls::close(const Request& request) {
    const Result<void> closed = TRY(file(request))->close();
    has_lost_ = has_lost_ || !closed;
    files_.erase(request.file);
    return nothing_from(closed);
}

Result<Reply> Calls::list(const Request& request, fs::Bytes output) {
    static_assert(sizeof(fs::Listing) <= protocol::gateway_buffer_bytes);
    TRY(TRY(file(request))->list(request.offset, listing_));
    for (const protocol::Entry& entry : listing_.entries()) {
        slots_.publish(entry.attributes);
    }
    std::size_t length = put(std::as_bytes(listing_.entries()), output);
    length += put(std::as_bytes(listing_.names()), output.subspan(length));
    return Reply{.value = listing_.size(), .length = length};
}

// To the host a short read is the end of the file, so an error midway must come out.
Result<Reply> Calls::read(const Request& request, fs::Bytes output) {
    fs::Handle& source = *TRY(file(request));
    const fs::Bytes buffer = output.first(std::min(request.size, output.size()));
    std::size_t done = 0;
    for (std::size_t count = 1; count != 0 && done < buffer.size(); done += count) {
        count = TRY(source.read(request.offset + done, buffer.subspan(done)));
    }
    return Reply{.length = done};
}

Result<Reply> Calls::write(const Request& request, fs::ConstBytes data) {
    fs::Handle& target = *TRY(file(request));
    const std::size_t count = TRY(target.write(request.offset, data));
    return Reply{.value = count, .attributes = TRY(target.attributes())};
}

Result<Reply> Calls::change(const Request& request, std::string_view path) {
    if (request.file != 0) {
        return apply_change(request, *TRY(file(request)));
    }
    fs::OpenedHandle opened =
        TRY(root_.open(path, protocol::right_change | protocol::right_attributes));
    return apply_change(request, opened.handle);
}

// The host asks when its lease has ended or falls short, and the handle's route is no better.
Result<Reply> Calls::lease(const Request& request) {
    fs::Handle& target = *TRY(file(request));
    const fs::Rights right =
        request.rights == protocol::right_write ? protocol::right_write : protocol::right_read;
    target.forget_route(right);
    const fs::Route route = TRY(target.route(right, request.offset));
    const auto number = route.covers(request.offset) ? fs::lease(route.target) : 0;
    if (number == fail(Error::not_supported)) {
        return fail(Error::not_supported);
    }
    return Reply{.value = number.value_or(0), .attributes = TRY(target.attributes())};
}

Result<Reply> Calls::volume(fs::Bytes output) const {
    const fs::VolumeStatus status = TRY(root_.volume());
    return Reply{.length = put(std::as_bytes(std::span(&status, 1)), output)};
}

Result<Reply> Calls::stop() {
    bool stored = !has_lost_;
    for (auto& [number, handle] : files_) {
        stored = handle.close() && stored;
    }
    files_.clear();
    if (!root_.flush() || !stored) {
        task::report("some changes could not be stored");
        return fail(Error::input_output);
    }
    return Reply{};
}

} // namespace gateway
