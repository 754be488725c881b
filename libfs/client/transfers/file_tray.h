// An open file's use of a tray (idl/desk.idl), which spares most calls on a file that is read
// from start to end, or appended to.
//
// It stands beside the file's Handle, and is tried first. The handle needs to know nothing of it,
// since the server takes in what a tray holds before it answers any call.
#pragma once

#include <algorithm>
#include <cstring>

#include "libfs/client/handle.h"
#include "libfs/client/transfers/desk.h"

namespace fs {

class FileTray {
public:
    enum class Use : std::uint8_t {
        none,
        read,      // the file is open only for that
        write,     // it may turn out to be appended to
        append_to, // it is opened for that
    };

    // The tray that an open is to bring: see open_beneath() of idl/subtree.idl.
    struct Wish {
        std::uint64_t tray = protocol::max_trays;
        Offset length = 0;
        Offset size = 0;
    };

    FileTray() = default;
    FileTray(const FileTray&) = delete;
    FileTray& operator=(const FileTray&) = delete;
    ~FileTray() { let_go(); }

    // For a file that is about to be opened.
    void prepare(Use use);
    // Around an open by a directory route.
    [[nodiscard]] Wish wish(const FileId& route, std::uint64_t flags);
    void opened(const FileId& file, const Attributes& attributes);
    void let_go();

    [[nodiscard]] bool reads() const { return reads_; }
    [[nodiscard]] bool may_append(const Handle& file, Offset position, bool at_end) const {
        return (at_end || position >= file.last_size_) && appends_;
    }

    // Null if the server must be asked.
    [[nodiscard]] const Attributes* attributes() const {
        return has_attributes_ && head_->intact != 0 && is_in_use() ? &attributes_ : nullptr;
    }
    [[nodiscard]] std::optional<Offset> size() const {
        return is_in_use() && limit_ != 0 ? std::optional(reads_ ? limit_ : start_ + length_)
                                          : std::nullopt;
    }

    // Only if reads(). False leaves the read to the handle.
    [[nodiscard]] bool read(Handle& file, Offset offset, Bytes buffer, std::size_t& count) {
        count = std::min<Offset>(buffer.size(), limit_ - std::min(limit_, offset));
        const bool is_here = count == 0 || (offset >= start_ && offset + count <= start_ + length_);
        return (is_here && copy_out(offset, buffer.first(count))) ||
               refill(file, offset, buffer, count);
    }

    // Only if may_append(). Appends `data` if `at_end`, or if `position` is the file's end, and
    // moves that behind it. False leaves the write to the handle.
    [[nodiscard]] Result<bool> append(Handle& file, Offset& position, bool at_end,
                                      ConstBytes data) {
        return copy_in(file, position, at_end, data) ? true : renew(file, position, at_end, data);
    }

    // Gives input_output, once, if bytes that were appended could not be stored.
    [[nodiscard]] Result<void> take_failure();

    // Closes the handle, with no call if it has nothing to report.
    [[nodiscard]] Result<void> close(Handle& file);

private:
    // A tray takes one copy more than a route does. Beyond these sizes, that costs more than the
    // calls that it saves, unless a file's pages turn out not to be mapped.
    static constexpr Offset max_file_to_read = 4 * protocol::tray_bytes;
    static constexpr std::size_t max_piece = protocol::tray_bytes / 2;
    // A route through the layers costs about as much as this many appends do.
    static constexpr std::uint8_t appends_before_route = 2;

    [[nodiscard]] bool is_in_use() const { return (head_->length & protocol::tray_in_use) != 0; }
    [[nodiscard]] Result<void> claim(const FileId& capability);
    void read_head();

    // The server changes a tray's bytes only when this task asks it to, so one look afterwards
    // shows that they were all there.
    [[nodiscard]] bool copy_out(Offset offset, Bytes buffer) {
        if (!buffer.empty()) {
            std::memcpy(buffer.data(), bytes_ + (offset - start_), buffer.size());
            read_to_ = offset + buffer.size();
        }
        keep_order();
        return is_in_use();
    }
    [[nodiscard]] bool refill(Handle& file, Offset offset, Bytes buffer, std::size_t& count);

    [[nodiscard]] bool copy_in(Handle& file, Offset& position, bool at_end, ConstBytes data) {
        l4::Word word = length_ | protocol::tray_in_use;
        if (head_->length != word || data.size() - 1 >= limit_ - length_ ||
            (!at_end && position != start_ + length_)) {
            return false;
        }
        const unsigned holes = task::shared_holes;
        std::memcpy(bytes_ + length_, data.data(), data.size());
        const bool swapped = __atomic_compare_exchange_n(&head_->length, &word, word + data.size(),
                                                         false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
        if (!desk_->was_reached(holes) || !swapped) [[unlikely]] {
            return false;
        }
        length_ += data.size();
        has_attributes_ = false;
        file.last_size_ = position = start_ + length_;
        file.anchor_.note_change();
        return true;
    }
    [[nodiscard]] Result<bool> renew(Handle& file, Offset& position, bool at_end, ConstBytes data);
    [[nodiscard]] Result<void> reserve(Handle& file);
    [[nodiscard]] Result<void> close_by_call(Handle& file);

    static inline protocol::TrayHead no_head{};
    // How much of a file the next open brings: what was read of the last one.
    static inline Offset expected_length_ = protocol::tray_bytes;

    volatile protocol::TrayHead* head_ = &no_head;
    std::byte* bytes_ = nullptr;
    Offset start_ = 0; // these three as in the head
    Offset length_ = 0;
    Offset limit_ = 0;
    Offset read_to_ = 0;
    Desk* desk_ = nullptr;
    std::size_t number_ = 0;
    FileId target_{}; // a capability to the file in its format's server
    Use use_ = Use::none;
    bool reads_ = false;
    bool appends_ = false;
    bool has_attributes_ = false;
    std::uint8_t refills_ = 0;
    std::uint8_t waits_ = 0; // appends until a tray is asked for
    std::uint8_t patience_ = 0;
    Attributes attributes_;
};

// What every open and close runs is inline: after a crossing, each call is dear.

inline void FileTray::prepare(Use use) {
    use_ = use;
    appends_ = use == Use::write || use == Use::append_to;
    reads_ = has_attributes_ = false;
    target_ = {};
    limit_ = length_ = 0;
    waits_ = appends_before_route;
    refills_ = patience_ = 0;
}

inline FileTray::Wish FileTray::wish(const FileId& route, std::uint64_t flags) {
    const bool may_be_empty = (flags & (protocol::open_create | protocol::open_truncate)) != 0;
    if (use_ == Use::none || (use_ == Use::write && !may_be_empty) || !claim(route)) {
        return {};
    }
    if (use_ == Use::read) {
        return {number_, expected_length_, max_file_to_read};
    }
    return {number_, 0, use_ == Use::append_to ? max_offset : 0};
}

inline void FileTray::opened(const FileId& file, const Attributes& attributes) {
    target_ = file;
    waits_ = 0;
    read_to_ = 0;
    read_head();
    if (!is_in_use()) {
        let_go();
    } else {
        reads_ = use_ == Use::read;
        // Making an appending tray takes in what another task has appended meanwhile.
        has_attributes_ = reads_ || attributes.size == start_;
        attributes_ = attributes;
    }
}

// The head shows the file that had the tray before, until a call that names the tray has succeeded.
inline Result<void> FileTray::claim(const FileId& capability) {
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

inline void FileTray::let_go() {
    if (head_ != &no_head) {
        desk_->give_back(number_);
        head_ = &no_head;
    }
    has_attributes_ = false;
    length_ = 0;
}

// No number from the server may lead outside the tray.
inline void FileTray::read_head() {
    start_ = head_->start;
    limit_ = head_->limit;
    length_ = std::min(head_->length & ~protocol::tray_in_use, protocol::tray_bytes);
    if (appends_) {
        limit_ = std::clamp(limit_, length_, protocol::tray_bytes);
    }
}

inline Result<void> FileTray::close(Handle& file) {
    if (reads_ && limit_ != 0 && limit_ <= max_file_to_read) {
        expected_length_ = read_to_ == limit_ ? protocol::tray_bytes : read_to_;
    }
    // Routes and delegations must end now, and not when the server next looks. So must a file that
    // was removed, which has ended its tray.
    const Provenance::State& state = file.anchor_.provenance().state;
    const bool is_quiet = use_ == Use::read && target_.server != 0 && file.base() == target_ &&
                          is_in_use() && !state.locked && !state.lent && !state.lost &&
                          file.reading_.current().route.empty();
    Result<void> closed;
    if (is_quiet && desk_->close_by_mark(target_)) {
        static_cast<void>(file.release());
    } else {
        closed = close_by_call(file);
    }
    let_go();
    prepare(Use::none);
    return closed;
}

} // namespace fs
