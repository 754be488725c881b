// An open file or directory: a base capability, and routes for reading, writing and attributes.
// Each call goes straight to the server that the handle names for it. Its parts:
//
//   Anchor            the base capability, which outlives its server      recovery/
//   Lane              the routes for reading, and those for writing       routes/
//   SharedAttributes  the route to the attributes, and their copy         routes/
//
// bytes.cc has reading and writing, directories.cc what a directory does, and calls.cc the
// operations of idl/calls.idl. Routes are fetched at first use. One that was revoked sends the call
// to the base server instead, so the caller never sees a route come or go.
//
// The IDL files state the rights that each call needs and the errors it gives. A handle belongs to
// one thread at a time.
#pragma once

#include <protocol/file.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "libfs/client/acting.h"
#include "libfs/client/listing.h"
#include "libfs/client/recovery/anchor.h"
#include "libfs/client/routes/lane.h"
#include "libfs/client/routes/shared_attributes.h"
#include "libfs/client/transfers/transfer.h"
#include "libfs/common/call.h"
#include "libfs/common/creating.h"

namespace fs {

struct OpenedHandle;

class Handle {
public:
    // For which of right_read and right_write `auto` may choose `mapped`.
    static inline Rights maps_for = protocol::right_read | protocol::right_write;

    Handle() = default;

    // Takes over a capability that this task holds, and closes it in the end. Neither it nor what
    // is opened through it can be reopened: once their server has died, they give input_output.
    explicit Handle(const FileId& base) { anchor_.hold(base); }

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

    Handle(Handle&& other) noexcept;
    Handle& operator=(Handle&& other) noexcept;
    ~Handle() {
        if (is_open()) {
            static_cast<void>(anchor_.close());
        }
    }

    [[nodiscard]] bool is_open() const { return base().server != 0; }
    [[nodiscard]] const FileId& base() const { return anchor_.id(); }

    // Whose label the handle's connection has.
    [[nodiscard]] task::Principal principal() const {
        const Connection* connection = anchor_.connection();
        return connection != nullptr ? connection->principal() : task::Principal::own;
    }

    // Unlike the destructor, this reports a failure to store what was written.
    [[nodiscard]] Result<void> close();

    // Leaves the handle closed, and the capability to the caller.
    [[nodiscard]] FileId release() {
        drop_routes();
        has_read_ = false;
        return anchor_.release();
    }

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
        Result<Attributes> result;
        if (!shared_.read(*result)) {
            result = shared_.ask(anchor_);
        }
        last_size_ = result ? result->size : last_size_;
        return result;
    }
    // False if attributes() would have to ask.
    [[nodiscard]] bool published(Attributes& attributes) const { return shared_.read(attributes); }
    [[nodiscard]] Result<VolumeStatus> volume() const;
    [[nodiscard]] Result<bool> ignores_case() const;
    [[nodiscard]] Result<void> resize(Offset size);
    [[nodiscard]] Result<void> set_times(std::int64_t accessed, std::int64_t modified) const;
    [[nodiscard]] Result<void> flush() const { return anchor_.flush(); }

    // While a range is pinned, what is written to it stays in the cache below.
    [[nodiscard]] Result<void> pin(Extent range) const;
    [[nodiscard]] Result<void> unpin(Extent range) const;

    // The route for a right (idl/file.idl) at `offset`, fetched if need be. It is empty if the file
    // ends before `offset`.
    [[nodiscard]] Result<Route> route(Rights right, Offset offset);
    // Of the route that was given last for that right.
    void forget_route(Rights right);

    // Paths are as in libfs/common/path.h, and `flags` are protocol::open_*. See also Creating.
    // A path with a leading slash starts at the root of the handle's connection, and lookup() then
    // gives one. A handle that was only delegated has no such root.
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

    // An operation of idl/calls.idl, with as many paths as it takes. `body` comes back with the
    // results in it:
    //
    //     const std::string target = TRY(root.ask("lib", fs::call::ReadLink{})).target;
    template <typename Body>
        requires(Body::operation.paths == 0)
    [[nodiscard]] Result<Body> ask(Body body) const {
        TRY(perform(Call::of(body), *this));
        return body;
    }
    template <typename Body>
        requires(Body::operation.paths == 1)
    [[nodiscard]] Result<Body> ask(std::string_view path, Body body) const {
        TRY(perform(Call::of(body, path), *this));
        return body;
    }
    template <typename Body>
        requires(Body::operation.paths == 2)
    [[nodiscard]] Result<Body> ask(std::string_view path, const Handle& new_directory,
                                   std::string_view new_path, Body body) const {
        TRY(perform(Call::of(body, path, new_path), new_directory));
        return body;
    }

    // The same for one that passes a call on. `new_directory` counts only with a `new_path`.
    [[nodiscard]] Result<void> perform(const Call& call, const Handle& new_directory) const;

private:
    friend class FileMapping;
    friend class FileTray;
    friend class MarkedOpen;
    friend class Names;
    friend class Ring;
    friend Handle& root();

    // Whether names in this directory must be reached under another label: see acting.h.
    [[nodiscard]] bool is_foreign() const {
        return Acting::app() != task::Principal::own && anchor_.connection() != nullptr &&
               principal() != Acting::app();
    }
    [[nodiscard]] bool starts_at_root(std::string_view path) const {
        return !path.empty() &&
               (is_foreign() || (path.front() == '/' && anchor_.connection() != nullptr));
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
    // Brings two directories to the same server, if one has yet to learn of a restart.
    Result<void> meet(const Handle& other, Anchor::Attempt& attempt) const;

    // For one that was never open, after an open of `path` in `directory`.
    void adopt(const Handle& directory, std::string_view path, Rights rights, std::uint64_t flags,
               const FileId& opened, const Attributes& attributes);
    void drop_routes() {
        reading_.clear();
        writing_.clear();
        shared_.clear();
    }
    Result<std::size_t> read_by_calls(Offset offset, Bytes buffer, Mode mode);
    Result<std::size_t> write_by_calls(Offset offset, ConstBytes data, Mode mode);
    Result<std::size_t> read_piece(Offset offset, Bytes buffer, Mode mode);
    Result<std::size_t> write_piece(Offset offset, ConstBytes data, Mode mode);
    Result<std::size_t> read_base(Offset offset, Bytes buffer, Mode mode) const;

    Anchor anchor_;
    Lane reading_;
    Lane writing_;
    SharedAttributes shared_;
    Offset last_size_ = max_offset; // a hint: writes beyond it don't ask for a route
    bool has_read_ = false;
    bool on_pager_ = false; // a FileMapping's, which must not allocate
};

[[gnu::always_inline]] inline void Handle::adopt(const Handle& directory, std::string_view path,
                                                 Rights rights, std::uint64_t flags,
                                                 const FileId& opened,
                                                 const Attributes& attributes) {
    last_size_ = attributes.size;
    if (directory.anchor_.connection() == nullptr) [[unlikely]] {
        return anchor_.hold(opened);
    }
    Provenance& from = Provenance::make(directory.anchor_.provenance(), path);
    from.rights = rights;
    from.flags = flags;
    from.identity = attributes.identity;
    from.generation = attributes.generation;
    if ((flags & (protocol::open_create | protocol::open_truncate)) != 0) {
        from.note_made();
    }
    anchor_.hold(opened, from);
}

struct OpenedHandle {
    Handle handle;
    Attributes attributes{};
};

// The app's connection to its stack. It is closed if the app has none.
[[nodiscard]] Handle& root();

} // namespace fs
