#include "libfs/client/handle.h"

#include <protocol/capability.h>

#include <algorithm>

#include "libfs/client/view.h"

namespace fs {
namespace {

// A route takes more crossings to make and revoke than it saves on a file that one read empties.
constexpr Offset small_file = 4096;

protocol::File::Client file(const FileId& id) {
    return {server_of(id)};
}

template <typename Byte>
std::span<Byte> within(const Route& route, Offset offset, std::span<Byte> bytes) {
    return bytes.first(std::min(bytes.size(), route.end - offset));
}

[[gnu::always_inline]] inline std::byte* warm(View* view, Offset offset, std::size_t size,
                                              Mode mode) {
    const bool wanted = view != nullptr && (mode == Mode::automatic || mode == Mode::mapped);
    return wanted ? view->warm(offset, size) : nullptr;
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

void ViewDeleter::operator()(View* view) const {
    delete view;
}

void Handle::swap(Handle& other) noexcept {
    std::swap(reading_, other.reading_);
    std::swap(writing_, other.writing_);
    std::swap(has_read_, other.has_read_);
    std::swap(base_, other.base_);
    std::swap(read_, other.read_);
    std::swap(write_, other.write_);
    std::swap(attributes_, other.attributes_);
    std::swap(last_size_, other.last_size_);
    std::swap(shared_, other.shared_);
    std::swap(provenance_, other.provenance_);
}

Result<void> Handle::close() {
    if (!is_open()) {
        return {};
    }
    auto closed = protocol::Capability::Client{server_of(base_)}.close(base_.local_id);
    if (!closed) [[unlikely]] {
        closed = end_after_death(closed.error());
    }
    if (provenance_->state.lost) [[unlikely]] {
        closed = fail(Error::input_output);
    }
    static_cast<void>(release());
    return closed;
}

Result<FileId> Handle::hand_over(task::Id holder) {
    TRY(persist([&] {
        return protocol::Capability::Client{server_of(base_)}.hand_over(base_.local_id, holder.raw);
    }));
    return release();
}

Result<FileId> Handle::delegate(task::Id holder, Rights rights) const {
    const FileId child = TRY(persist([&] { return fs::delegate(base_, holder, rights); }));
    // The holder may end before it learns of a loss.
    if ((rights & protocol::right_write) != 0 && provenance_->identity != 0) {
        note_change();
    } else if ((rights & write_rights & ~read_rights) != 0 && provenance_->connection != nullptr) {
        provenance_->connection->note_change();
    }
    return child;
}

FileId Handle::release() {
    read_ = write_ = attributes_ = {};
    shared_ = {};
    reading_ = {};
    writing_ = {};
    if (Provenance& from = *std::exchange(provenance_, &Provenance::none);
        from.connection != nullptr) {
        if (from.connection->is_root(from)) [[unlikely]] {
            from.connection->release_root(base_);
        }
        from.release();
    }
    return std::exchange(base_, {});
}

Route& Handle::route_for(Rights right) {
    if (right == protocol::right_read) {
        return read_;
    }
    return right == protocol::right_write ? write_ : attributes_;
}

Result<Route> Handle::route(Rights right, Offset offset) {
    Route& known = route_for(right);
    if (known.covers(offset)) {
        return known;
    }
    if (right == protocol::right_read && shared_.ends_by(offset)) {
        return Route{};
    }
    const auto given =
        TRY(persist([&] { return file(base_).route(base_.local_id, right, offset); }));
    const Route fresh{given.target, given.start, given.end};
    if (!fresh.covers(offset)) {
        last_size_ = std::min(last_size_, offset);
        if (right == protocol::right_read) {
            note_end();
        }
        return Route{};
    }
    if (right != protocol::right_attributes) {
        (right == protocol::right_read ? reading_ : writing_) = {};
    }
    return known = fresh;
}

// The bytes at `offset` where they are mapped, if `mode` wants that. If they are not, `size` may
// shrink, so that a call moves only those that can't be.
inline Bytes Handle::mapped(Lane& lane, const Route& route, Offset offset, Mode mode,
                            std::size_t& size) {
    const bool always = mode == Mode::mapped;
    if (!always && mode != Mode::automatic) {
        return {};
    }
    if (lane.view == nullptr) {
        const bool due = always || (map_automatically && ++lane.calls > View::calls_before_mapping);
        if (!due || std::exchange(lane.tried, true)) {
            return {};
        }
        lane.view.reset(View::create(route, offset, &lane == &writing_).release());
        if (lane.view == nullptr) {
            return {};
        }
    }
    const Bytes bytes = lane.view->at(offset, always);
    if (always && bytes.empty()) {
        size = std::min(size, lane.view->next_mapped(offset) - offset);
    }
    return bytes.first(std::min(size, bytes.size()));
}

[[gnu::noinline]] Result<std::size_t> Handle::read_base(Offset offset, Bytes buffer,
                                                        Mode mode) const {
    return persist([&] { return read_from(base_, offset, buffer, mode); });
}

inline Result<std::size_t> Handle::read_some(Offset offset, Bytes buffer, Mode mode) {
    if (!read_.covers(offset)) [[unlikely]] {
        const auto fetched = route(protocol::right_read, offset);
        if (!fetched) {
            return read_base(offset, buffer, mode);
        }
        if (!fetched->covers(offset)) {
            return 0;
        }
    }
    std::size_t size = buffer.size();
    if (const Bytes bytes = mapped(reading_, read_, offset, mode, size); !bytes.empty()) {
        std::memcpy(buffer.data(), bytes.data(), bytes.size());
        if (reading_.view->intact()) [[likely]] {
            return bytes.size();
        }
        reading_ = {};
    }
    const auto count =
        read_from(read_.target, offset, within(read_, offset, buffer.first(size)), mode);
    if (count || !is_dead_end(count.error())) [[likely]] {
        return count;
    }
    read_ = {};
    return read_base(offset, buffer, mode);
}

inline Result<std::size_t> Handle::write_some(Offset offset, ConstBytes data, Mode mode) {
    shared_.note_write();
    if (!write_.covers(offset) && offset + data.size() <= last_size_) [[unlikely]] {
        static_cast<void>(route(protocol::right_write, offset)); // the base server will say why not
    }
    if (write_.covers(offset)) {
        std::size_t size = data.size();
        if (const Bytes bytes = mapped(writing_, write_, offset, mode, size); !bytes.empty()) {
            std::memcpy(bytes.data(), data.data(), bytes.size());
            if (writing_.view->intact()) [[likely]] {
                note_change();
                return bytes.size();
            }
            writing_ = {};
        }
        const auto written =
            write_to(write_.target, offset, within(write_, offset, data.first(size)), mode);
        if (written) [[likely]] {
            note_change();
            return written->length;
        }
        if (!is_dead_end(written.error())) {
            return fail(written.error());
        }
        write_.end = written.error() == Error::out_of_range ? offset : 0;
    }
    const std::size_t count =
        TRY(persist([&] { return write_to(base_, offset, data, mode); })).length;
    note_change();
    last_size_ = std::max(last_size_, offset + count);
    return count;
}

Result<std::size_t> Handle::read(Offset offset, Bytes buffer, Mode mode) {
    if (const std::byte* bytes = warm(reading_.view.get(), offset, buffer.size(), mode)) {
        std::memcpy(buffer.data(), bytes, buffer.size());
        if (reading_.view->intact()) [[likely]] {
            return buffer.size();
        }
    }
    return read_in_pieces(offset, buffer, mode);
}

Result<std::size_t> Handle::write(Offset offset, ConstBytes data, Mode mode) {
    if (std::byte* bytes = warm(writing_.view.get(), offset, data.size(), mode)) {
        shared_.note_write();
        std::memcpy(bytes, data.data(), data.size());
        if (writing_.view->intact()) [[likely]] {
            note_change();
            return data.size();
        }
    }
    return write_in_pieces(offset, data, mode);
}

[[gnu::noinline]] Result<std::size_t> Handle::read_in_pieces(Offset offset, Bytes buffer,
                                                             Mode mode) {
    if (!std::exchange(has_read_, true) && mode == Mode::automatic && last_size_ <= small_file &&
        !read_.covers(offset)) [[unlikely]] {
        const std::size_t count = TRY(read_base(offset, buffer, mode));
        if (count == buffer.size() || count == 0 || offset + count == last_size_) {
            return count;
        }
    }
    return repeat(buffer.size(), [&](std::size_t done) {
        return read_some(offset + done, buffer.subspan(done), mode);
    });
}

[[gnu::noinline]] Result<std::size_t> Handle::write_in_pieces(Offset offset, ConstBytes data,
                                                              Mode mode) {
    if (offset >= max_offset) {
        return fail(Error::file_too_large);
    }
    const auto count = repeat(data.size(), [&](std::size_t done) {
        return write_some(offset + done, data.subspan(done), mode);
    });
    return count ? count : report(count.error());
}

Result<Written> Handle::append_piece(ConstBytes data, Mode mode) const {
    Attempt attempt{Token::next_for_append()};
    const Written piece =
        TRY(persist(attempt, [&] { return write_to(base_, attempt.token.word(), data, mode); }));
    note_change();
    return piece;
}

Result<Written> Handle::append(ConstBytes data, Mode mode) {
    const auto count = repeat(data.size(), [&](std::size_t done) -> Result<std::size_t> {
        const Written piece = TRY(append_piece(data.subspan(done), mode));
        last_size_ = piece.offset + piece.length;
        return piece.length;
    });
    if (!count) {
        return report(count.error());
    }
    return Written{(data.empty() ? TRY(attributes()).size : last_size_) - *count, *count};
}

Result<void> Handle::read_all(Offset offset, Bytes buffer, Mode mode) {
    for (std::size_t done = 0; done < buffer.size();) {
        const std::size_t count = TRY(read_some(offset + done, buffer.subspan(done), mode));
        if (count == 0) {
            return fail(Error::input_output);
        }
        done += count;
    }
    return {};
}

Result<void> Handle::write_all(Offset offset, ConstBytes data, Mode mode) {
    if (offset >= max_offset) {
        return fail(Error::file_too_large);
    }
    for (std::size_t done = 0; done < data.size();) {
        const auto count = write_some(offset + done, data.subspan(done), mode);
        if (!count) {
            return report(count.error());
        }
        done += *count;
    }
    return {};
}

Result<VolumeStatus> Handle::volume() const {
    return persist([&] { return file(base_).volume(base_.local_id); });
}

Result<bool> Handle::ignores_case() const {
    return TRY(persist([&] { return file(base_).ignores_case(base_.local_id); })) != 0;
}

Result<void> Handle::resize(Offset size) {
    if (const auto resized = persist([&] { return file(base_).resize(base_.local_id, size); });
        !resized) {
        return report(resized.error());
    }
    note_change();
    last_size_ = size;
    read_ = write_ = {};
    return {};
}

Result<void> Handle::set_times(std::int64_t accessed, std::int64_t modified) const {
    TRY(persist([&] { return file(base_).set_times(base_.local_id, accessed, modified); }));
    if (provenance_->connection != nullptr) {
        provenance_->connection->note_change();
    }
    return {};
}

Result<void> Handle::set_attributes(std::uint64_t mask, const Attributes& values) const {
    TRY(persist([&] { return file(base_).set_attributes(base_.local_id, mask, values); }));
    if (provenance_->connection != nullptr) {
        provenance_->connection->note_change();
    }
    return {};
}

Result<void> Handle::pin(Extent range) const {
    const auto pinned =
        persist([&] { return file(base_).pin(base_.local_id, range.offset, range.length); });
    provenance_->state.pins += pinned ? 1 : 0;
    return pinned ? pinned : report(pinned.error());
}

Result<void> Handle::unpin(Extent range) const {
    const auto ended =
        persist([&] { return file(base_).unpin(base_.local_id, range.offset, range.length); });
    provenance_->state.pins -= ended ? 1 : 0;
    return ended ? ended : report(ended.error());
}

} // namespace fs
