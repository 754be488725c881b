// An open file or directory: a base capability, and a route for each of reading, writing and
// attributes. Each call goes straight to the server that the handle names for it.
//
// Routes are fetched at first use. One that was revoked, or that doesn't reach the bytes in
// question, sends the call to the base server instead, so the caller never sees a route come or go.
//
// A handle that comes from a connection outlives its server: a call that finds the server gone
// opens the file again and is repeated (recovery.cc).
//
// The IDL files state the rights that each call needs and the errors it gives. A handle belongs to
// one thread at a time.
#pragma once

#include <protocol/directory.h>
#include <protocol/file.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "libfs/client/acting.h"
#include "libfs/client/capability.h"
#include "libfs/client/provenance.h"
#include "libfs/client/shared_attributes.h"
#include "libfs/client/token.h"
#include "libfs/client/transfer.h"

namespace fs {

struct Found {
    Attributes attributes{}; // kind_absent if only the last name is missing
    std::string canonical;
};

// A stretch of a directory's entries.
class Listing {
public:
    // False, and nothing is added, if the listing is full.
    [[nodiscard]] bool add(std::string_view name, const Attributes& attributes, std::uint64_t next);
    void clear() { count_ = name_bytes_ = 0; }

    [[nodiscard]] std::size_t size() const { return count_; }
    [[nodiscard]] bool empty() const { return count_ == 0; }
    [[nodiscard]] const protocol::Entry& entry(std::size_t index) const { return entries_[index]; }
    [[nodiscard]] std::string_view name(std::size_t index) const {
        return {names_.data() + name_starts_[index], entries_[index].name_length};
    }

    [[nodiscard]] std::span<const protocol::Entry> entries() const {
        return {entries_.data(), count_};
    }
    [[nodiscard]] std::span<const char> names() const { return {names_.data(), name_bytes_}; }

private:
    friend class Handle;

    std::size_t count_ = 0;
    std::size_t name_bytes_ = 0;
    std::array<protocol::Entry, protocol::max_entries> entries_;
    std::array<std::uint16_t, protocol::max_entries> name_starts_;
    std::array<char, protocol::max_entry_names> names_;
};

struct OpenedHandle;
class View;

struct ViewDeleter {
    void operator()(View* view) const;
};

class Handle {
public:
    // Whether `auto` may choose `mapped`.
    static inline bool map_automatically = true;

    Handle() = default;

    // Takes over a capability that this task holds, and closes it in the end. Neither it nor what
    // is opened through it can be reopened: once their server has died, they give input_output.
    explicit Handle(const FileId& base) : base_(base) {}

    // A new connection to what one of this task's `on` names.
    [[nodiscard]] static Result<Handle> connect(std::size_t on,
                                                task::Principal principal = task::Principal::own);

    // What another task of the same app needs to reopen a delegated capability to this file.
    struct Source {
        std::string_view path; // from the root
        std::uint64_t identity;
        std::uint64_t generation;
    };
    [[nodiscard]] std::optional<Source> source() const;
    Handle(const FileId& base, const Handle& root, const Source& source, Rights rights);

    Handle(Handle&& other) noexcept { swap(other); }
    Handle& operator=(Handle&& other) noexcept {
        Handle(std::move(other)).swap(*this);
        return *this;
    }
    ~Handle() { static_cast<void>(close()); }

    [[nodiscard]] bool is_open() const { return base_.server != 0; }
    [[nodiscard]] const FileId& base() const { return base_; }

    // Whose label the handle's connection has.
    [[nodiscard]] task::Principal principal() const {
        const Connection* connection = provenance_->connection;
        return connection != nullptr ? connection->principal() : task::Principal::own;
    }

    // Unlike the destructor, this reports a failure to store what was written.
    [[nodiscard]] Result<void> close();

    // Leaves the handle closed, and the capability to the caller.
    [[nodiscard]] FileId release();

    // Gives the file to `holder`, and leaves the handle closed.
    [[nodiscard]] Result<FileId> hand_over(task::Id holder);

    // A child for `holder`, with at most this handle's rights. It ends with this handle's server.
    [[nodiscard]] Result<FileId> delegate(task::Id holder, Rights rights) const;

    // These move all the bytes unless the file ends. If an error stops them midway, they give the
    // count so far, and the next call meets the error.
    [[nodiscard]] Result<std::size_t> read(Offset offset, Bytes buffer,
                                           Mode mode = Mode::automatic);
    [[nodiscard]] Result<std::size_t> write(Offset offset, ConstBytes data,
                                            Mode mode = Mode::automatic);

    // Writes at the end of the file. Others' appends can fall between the pieces of one that is
    // larger than the mode moves in a crossing; `offset + length` is where the last piece ended.
    [[nodiscard]] Result<Written> append(ConstBytes data, Mode mode = Mode::automatic);

    // All the bytes or an error: input_output if the file ends early.
    [[nodiscard]] Result<void> read_all(Offset offset, Bytes buffer, Mode mode = Mode::automatic);
    [[nodiscard]] Result<void> write_all(Offset offset, ConstBytes data,
                                         Mode mode = Mode::automatic);

    // From the third call on, these come from memory if the server publishes them.
    [[nodiscard]] Result<Attributes> attributes() {
        Attributes shown;
        if (!shared_.read(shown)) {
            return ask_attributes();
        }
        last_size_ = shown.size;
        return shown;
    }
    // False if attributes() would have to ask.
    [[nodiscard]] bool published(Attributes& attributes) const { return shared_.read(attributes); }
    [[nodiscard]] Result<VolumeStatus> volume() const;
    [[nodiscard]] Result<bool> ignores_case() const;
    [[nodiscard]] Result<void> resize(Offset size);
    [[nodiscard]] Result<void> set_times(std::int64_t accessed, std::int64_t modified) const;

    // Sets those of a file's attributes that `mask` names, as protocol::field_*.
    [[nodiscard]] Result<void> set_attributes(std::uint64_t mask, const Attributes& values) const;
    [[nodiscard]] Result<void> set_read_only(bool read_only) const {
        return set_attributes(protocol::field_read_only,
                              {.flags = read_only ? protocol::attribute_read_only : 0});
    }
    [[nodiscard]] Result<void> flush() const;

    // While a range is pinned, what is written to it stays in the cache below.
    [[nodiscard]] Result<void> pin(Extent range) const;
    [[nodiscard]] Result<void> unpin(Extent range) const;

    // The route for right_read, right_write or right_attributes at `offset`, fetched if need be.
    // It is empty if the file ends before `offset`.
    [[nodiscard]] Result<Route> route(Rights right, Offset offset);
    void forget_route(Rights right) { route_for(right) = {}; }

    // Paths are as in libfs/common/path.h, and `flags` are protocol::open_*.
    [[nodiscard]] Result<OpenedHandle> open(std::string_view path, Rights rights,
                                            std::uint64_t flags = 0) const;
    [[nodiscard]] Result<Found> lookup(std::string_view path) const;
    [[nodiscard]] Result<Attributes> status(std::string_view path) const;

    // An open that spares the moves: this handle, which was never open, becomes the result.
    [[nodiscard]] Result<Attributes> open_in(const Handle& directory, std::string_view path,
                                             Rights rights, std::uint64_t flags);

    // Fills `listing` from `position`: 0, or an entry's `next`. It is empty at the end.
    [[nodiscard]] Result<void> list(std::uint64_t position, Listing& listing) const;
    [[nodiscard]] Result<void> make_directory(std::string_view path) const;
    [[nodiscard]] Result<void> remove(std::string_view path, std::uint64_t kind) const;
    [[nodiscard]] Result<void> rename(std::string_view path, const Handle& new_directory,
                                      std::string_view new_path) const;

private:
    friend class FileMapping;
    friend class Ring;
    friend Handle& root();

    // One call, across the deaths of its servers.
    struct Attempt {
        Token token{};                         // if it must not happen twice
        std::optional<std::uint64_t> losses{}; // the count when a server first took such a call
        unsigned crashes = 0;
    };

    // Makes `call`, which goes to base_, until a server answers it.
    template <typename Call>
    [[gnu::always_inline]] auto persist(Attempt& attempt, Call call) const -> decltype(call()) {
        for (;;) {
            auto result = call();
            if (result) [[likely]] {
                return result;
            }
            TRY(recover(result.error(), attempt));
        }
    }
    template <typename Call>
    [[gnu::always_inline]] auto persist(Call call) const {
        Attempt attempt;
        return persist(attempt, call);
    }

    static Handle of_app();

    // Whether names in this directory must be reached under another label: see acting.h.
    [[nodiscard]] bool is_foreign() const {
        return Acting::app() != task::Principal::own && provenance_->connection != nullptr &&
               principal() != Acting::app();
    }
    struct Place {
        const Handle* directory; // never foreign
        std::string path;
    };
    [[gnu::cold]] Result<Place> place_for_app(std::string_view path) const;
    [[gnu::cold, gnu::noinline]] Result<Attributes> open_for_app(const Handle& directory,
                                                                 std::string_view path,
                                                                 Rights rights,
                                                                 std::uint64_t flags);

    // For a call to base_ that has just failed: success if it should be made again.
    Result<void> recover(Error error, Attempt& attempt) const;
    Result<void> await_successor(Attempt& attempt, bool taken) const;
    Result<void> reopen() const;
    Result<void> end_after_death(Error error) const;

    // For an error that a change is about to give its caller, who thereby learns of any loss.
    [[gnu::cold]] std::unexpected<Error> report(Error error) const;
    void note_change() const { provenance_->state.changed = true; }

    // `mapped` mode, for one of the two routes to the bytes.
    struct Lane {
        std::unique_ptr<View, ViewDeleter> view;
        unsigned calls = 0; // through the route, while it has no view
        bool tried = false;
    };

    Bytes mapped(Lane& lane, const Route& route, Offset offset, Mode mode, std::size_t& size);
    void swap(Handle& other) noexcept;
    Route& route_for(Rights right);
    Result<Attributes> ask_attributes();
    Result<Attributes> ask_base() const;
    Result<std::size_t> read_base(Offset offset, Bytes buffer, Mode mode) const;
    Result<Written> append_piece(ConstBytes data, Mode mode) const;
    void watch_attributes();
    void note_end();
    Result<std::size_t> read_in_pieces(Offset offset, Bytes buffer, Mode mode);
    Result<std::size_t> write_in_pieces(Offset offset, ConstBytes data, Mode mode);
    Result<std::size_t> read_some(Offset offset, Bytes buffer, Mode mode);
    Result<std::size_t> write_some(Offset offset, ConstBytes data, Mode mode);

    // Any call may find the server gone, and then replaces what led there.
    mutable FileId base_{};
    mutable Route read_;
    mutable Route write_;
    mutable Route attributes_;
    mutable Lane reading_;
    mutable Lane writing_;
    bool has_read_ = false;
    mutable Offset last_size_ = max_offset; // a hint: writes beyond it don't ask for a route
    mutable SharedAttributes shared_;
    Provenance* provenance_ = &Provenance::none;
};

struct OpenedHandle {
    Handle handle;
    Attributes attributes{};
};

// The app's connection to its stack. It is closed if the app has none.
[[nodiscard]] Handle& root();

} // namespace fs
