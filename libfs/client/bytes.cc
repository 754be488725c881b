// Reading and writing through a Handle. A transfer is a copy if its bytes are mapped and warm.
// Otherwise it goes in pieces, each by the route for its offset, or else to the base server.
#include <algorithm>

#include "libfs/client/handle.h"
#include "libfs/client/transfers/mapped_route.h"

namespace fs {
namespace {

// A route takes more crossings to make and revoke than it saves on a file that one read empties.
constexpr Offset small_file = 4096;

[[gnu::always_inline]] inline std::byte* warm(Lane::Way& way, Offset offset, std::size_t size,
                                              Mode mode) {
    const bool wanted = way.pages != nullptr && (mode == Mode::automatic || mode == Mode::mapped);
    return wanted ? way.pages->warm(offset, size) : nullptr;
}

[[gnu::always_inline]] inline bool copy_warm(Lane::Way& way, Offset offset, Bytes buffer,
                                             Mode mode) {
    const std::byte* bytes = warm(way, offset, buffer.size(), mode);
    if (bytes == nullptr) {
        return false;
    }
    std::memcpy(buffer.data(), bytes, buffer.size());
    return way.pages->intact();
}

// The bytes at `offset` where they are mapped, if `mode` wants that. If they are not, `size` may
// shrink, so that a call moves only those that can't be.
[[gnu::always_inline]] inline Bytes mapped(Lane::Way& way, bool writable, Offset offset, Mode mode,
                                           std::size_t& size) {
    const bool always = mode == Mode::mapped;
    if (!always && mode != Mode::automatic) {
        return {};
    }
    if (way.pages == nullptr) {
        const Rights right = writable ? protocol::right_write : protocol::right_read;
        const bool due = always || ((Handle::maps_for & right) != 0 &&
                                    ++way.calls > MappedRoute::calls_before_mapping);
        if (!due || std::exchange(way.tried, true)) {
            return {};
        }
        way.pages.reset(MappedRoute::create(way.route, offset, writable).release());
        if (way.pages == nullptr) {
            return {};
        }
    }
    const Bytes bytes = way.pages->at(offset, always);
    if (always && bytes.empty()) {
        size = std::min(size, way.pages->next_mapped(offset) - offset);
    }
    return bytes.first(std::min(size, bytes.size()));
}

[[gnu::always_inline]] inline Result<std::size_t> read_by(Lane::Way& way, Offset offset,
                                                          Bytes buffer, Mode mode) {
    std::size_t size = std::min(buffer.size(), way.route.end - offset);
    if (const Bytes bytes = mapped(way, false, offset, mode, size); !bytes.empty()) {
        std::memcpy(buffer.data(), bytes.data(), bytes.size());
        if (way.pages->intact()) [[likely]] {
            return bytes.size();
        }
        way = {way.route};
    }
    return read_from(way.route.target, offset, buffer.first(size), mode);
}

[[gnu::always_inline]] inline Result<std::size_t> write_by(Lane::Way& way, Offset offset,
                                                           ConstBytes data, Mode mode) {
    std::size_t size = std::min(data.size(), way.route.end - offset);
    if (const Bytes bytes = mapped(way, true, offset, mode, size); !bytes.empty()) {
        std::memcpy(bytes.data(), data.data(), bytes.size());
        if (way.pages->intact()) [[likely]] {
            return bytes.size();
        }
        way = {way.route};
    }
    return TRY(write_to(way.route.target, offset, data.first(size), mode)).length;
}

// Calls `step` with the count so far until `size` bytes have moved, or it moves none.
template <typename Step>
Result<std::size_t> repeat(std::size_t size, Step step) {
    std::size_t done = 0;
    while (done < size) {
        const Result<std::size_t> count = step(done);
        if (!count) [[unlikely]] {
            return done == 0 ? count : done;
        }
        if (*count == 0) {
            break;
        }
        done += *count;
    }
    return done;
}

} // namespace

Result<Route> Handle::route(Rights right, Offset offset) {
    if (right == protocol::right_change) {
        anchor_.expect_change();
        const Route fresh =
            TRY(anchor_.persist([&](const FileId& base) { return fetch_route(base, right, 0); }));
        anchor_.note_change(); // The route ends at the next flush, and is fetched to be used.
        return fresh;
    }
    if (right != protocol::right_read && right != protocol::right_write) {
        return shared_.route(anchor_, right, offset);
    }
    const bool reads = right == protocol::right_read;
    Lane& lane = reads ? reading_ : writing_;
    if (lane.turn_to(offset)) {
        return lane.current().route;
    }
    if (reads && shared_.ends_by(offset)) {
        return Route{};
    }
    const Route fresh =
        TRY(anchor_.persist([&](const FileId& base) { return fetch_route(base, right, offset); }));
    if (!fresh.covers(offset)) {
        last_size_ = std::min(last_size_, offset);
        if (reads) {
            shared_.note_end(anchor_);
        }
        return Route{};
    }
    if (!fresh.hole) {
        on_pager_ ? lane.replace(fresh) : lane.add(fresh);
    }
    return fresh;
}

void Handle::forget_route(Rights right) {
    if (right == protocol::right_attributes) {
        shared_.forget_route();
    } else if (right != protocol::right_change) {
        (right == protocol::right_read ? reading_ : writing_).current() = {};
    }
}

// Reading.

[[gnu::noinline]] Result<std::size_t> Handle::read_base(Offset offset, Bytes buffer,
                                                        Mode mode) const {
    return anchor_.persist(
        [&](const FileId& base) { return read_from(base, offset, buffer, mode); });
}

inline Result<std::size_t> Handle::read_piece(Offset offset, Bytes buffer, Mode mode) {
    Lane::Way& way = reading_.current();
    if (!way.route.covers(offset)) [[unlikely]] {
        const auto found = route(protocol::right_read, offset);
        if (!found) {
            return read_base(offset, buffer, mode);
        }
        if (found->empty() || found->hole) {
            const std::size_t size = found->hole ? std::min(buffer.size(), found->end - offset) : 0;
            std::memset(buffer.data(), 0, size);
            return size;
        }
    }
    const auto count = read_by(way, offset, buffer, mode);
    if (count || !is_dead_end(count.error())) [[likely]] {
        return count;
    }
    way = {};
    return read_base(offset, buffer, mode);
}

[[gnu::noinline]] Result<std::size_t> Handle::read_by_calls(Offset offset, Bytes buffer,
                                                            Mode mode) {
    if (!std::exchange(has_read_, true) && mode == Mode::automatic && last_size_ <= small_file &&
        !reading_.current().route.covers(offset)) [[unlikely]] {
        const std::size_t count = TRY(read_base(offset, buffer, mode));
        if (count == buffer.size() || count == 0 || offset + count == last_size_) {
            return count;
        }
    }
    return repeat(buffer.size(), [&](std::size_t done) {
        return read_piece(offset + done, buffer.subspan(done), mode);
    });
}

Result<std::size_t> Handle::read(Offset offset, Bytes buffer, Mode mode) {
    if (copy_warm(reading_.current(), offset, buffer, mode)) [[likely]] {
        return buffer.size();
    }
    return read_by_calls(offset, buffer, mode);
}

Result<void> Handle::read_all(Offset offset, Bytes buffer, Mode mode) {
    if (copy_warm(reading_.current(), offset, buffer, mode)) {
        return {};
    }
    for (std::size_t done = 0; done < buffer.size();) {
        const std::size_t count = TRY(read_piece(offset + done, buffer.subspan(done), mode));
        if (count == 0) {
            return fail(Error::input_output);
        }
        done += count;
    }
    return {};
}

// Writing.

inline Result<std::size_t> Handle::write_piece(Offset offset, ConstBytes data, Mode mode) {
    shared_.note_write();
    Lane::Way& way = writing_.current();
    if (!writing_.turn_to(offset) && offset + data.size() <= last_size_) [[unlikely]] {
        static_cast<void>(route(protocol::right_write, offset)); // the base server will say why not
    }
    if (way.route.covers(offset)) {
        const auto count = write_by(way, offset, data, mode);
        if (count) [[likely]] {
            anchor_.note_change();
            return count;
        }
        if (!is_dead_end(count.error())) {
            return count;
        }
        if (count.error() == Error::out_of_range) {
            way.route.end = offset;
        } else {
            way = {};
        }
    }
    const Written written = TRY(
        anchor_.persist([&](const FileId& base) { return write_to(base, offset, data, mode); }));
    anchor_.note_change();
    last_size_ = std::max(last_size_, offset + written.length);
    return written.length;
}

[[gnu::noinline]] Result<std::size_t> Handle::write_by_calls(Offset offset, ConstBytes data,
                                                             Mode mode) {
    if (offset >= max_offset) {
        return fail(Error::file_too_large);
    }
    anchor_.expect_change_of_file();
    const auto count = repeat(data.size(), [&](std::size_t done) {
        return write_piece(offset + done, data.subspan(done), mode);
    });
    return count ? count : anchor_.report(count.error());
}

Result<std::size_t> Handle::write(Offset offset, ConstBytes data, Mode mode) {
    if (std::byte* bytes = warm(writing_.current(), offset, data.size(), mode)) {
        shared_.note_write();
        std::memcpy(bytes, data.data(), data.size());
        if (writing_.current().pages->intact()) [[likely]] {
            anchor_.note_change();
            return data.size();
        }
    }
    return write_by_calls(offset, data, mode);
}

Result<void> Handle::write_all(Offset offset, ConstBytes data, Mode mode) {
    if (offset >= max_offset) {
        return fail(Error::file_too_large);
    }
    for (std::size_t done = 0; done < data.size();) {
        const auto count = write_piece(offset + done, data.subspan(done), mode);
        if (!count) {
            return anchor_.report(count.error());
        }
        done += *count;
    }
    return {};
}

Result<Written> Handle::append(ConstBytes data, Mode mode) {
    anchor_.expect_change_of_file();
    const auto count = repeat(data.size(), [&](std::size_t done) -> Result<std::size_t> {
        Anchor::Attempt attempt{Token::next_for_append()};
        const Written piece = TRY(anchor_.persist(attempt, [&](const FileId& base) {
            return write_to(base, attempt.token.word(), data.subspan(done), mode);
        }));
        anchor_.note_change();
        last_size_ = piece.offset + piece.length;
        return piece.length;
    });
    if (!count) {
        return anchor_.report(count.error());
    }
    return Written{(data.empty() ? TRY(attributes()).size : last_size_) - *count, *count};
}

} // namespace fs
