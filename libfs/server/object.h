// What a file server implements: an Object for each open file or directory, and one Service.
//
// By the time a call reaches an object, the dispatcher has checked the capability, its rights and
// its extents, made sure that paths are plain (libfs/common/path.h) and that offsets are below
// max_offset, and dealt with the transfer mode. The IDL files say what each operation means.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "libfs/client/handle.h"
#include "libfs/server/alarm.h"
#include "libfs/server/boards.h"
#include "libfs/server/lessor.h"
#include "libfs/server/pins.h"
#include "libfs/server/routes.h"

namespace fs {

class Object;

struct Opened {
    std::shared_ptr<Object> object;
    Attributes attributes{};

    // In place of an object: a file of a server below, opened with just the rights asked for. The
    // caller becomes its holder, and this server hears no more of it.
    std::unique_ptr<Handle> handed_over = nullptr;
};

// The top bits for the identities that this server makes up. They outlast a restart.
[[nodiscard]] std::uint64_t first_identity();

// Several opens may share one object. What it doesn't override is refused.
class Object {
public:
    Object() = default;
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    [[nodiscard]] virtual Result<Attributes> attributes() = 0;
    [[nodiscard]] virtual Result<VolumeStatus> volume() = 0;
    [[nodiscard]] virtual Result<bool> ignores_case(); // by default from volume()
    [[nodiscard]] virtual Result<void> flush() = 0;
    [[nodiscard]] virtual Result<void> set_times(std::int64_t accessed, std::int64_t modified);

    // Only for a file. `mask` has some of protocol::settable_fields, and no other bit.
    [[nodiscard]] virtual Result<void> set_attributes(std::uint64_t mask, const Attributes& values);

    // Whether clients may keep attributes() in shared memory. It is a promise to call publish() at
    // each change, before the request that made it is answered.
    [[nodiscard]] virtual bool publishes() const { return false; }

    // Called when the last capability to the object has ended, and its routes with it.
    [[nodiscard]] virtual Result<void> close() { return {}; }

    // Files. `mode` is how the bytes came: pass it on when forwarding them. A client may change
    // `data` and `buffer` at any moment, so read each byte at most once.
    [[nodiscard]] virtual Result<std::size_t> read(Offset offset, Bytes buffer, Mode mode);
    [[nodiscard]] virtual Result<std::size_t> write(Offset offset, ConstBytes data, Mode mode);
    [[nodiscard]] virtual Result<void> resize(Offset size);

    // By default a read() into `buffer`. An object that has the bytes in its memory can give them
    // where they lie, and save a copy. They must stay there until its next call.
    [[nodiscard]] virtual Result<ConstBytes> view(Offset offset, Bytes buffer, Mode mode);

    // For an object that lets clients map its memory, as a resident one does. map() gives the
    // memory of `block`, which is at most 2^block_bits() bytes, and aligned to its size in both.
    // The object may unmap that memory at any time, and must before it holds anything else.
    [[nodiscard]] virtual unsigned block_bits() const; // 0 if it maps nothing
    [[nodiscard]] virtual Result<Bytes> map(Extent block, bool writable);

    // Null unless the host of the virtual machine can reach this file's bytes by itself.
    [[nodiscard]] virtual Lessor* lessor() { return nullptr; }

    // The dispatcher calls unpin() once for each pin(), at the latest when the capability ends.
    [[nodiscard]] virtual Result<void> pin(Extent range);
    [[nodiscard]] virtual Result<void> unpin(Extent range);

    // Keeps two servers from writing volumes to the same bytes. By default this server remembers
    // the claim. An object whose bytes lie in a file below passes it on to that.
    [[nodiscard]] virtual Result<void> claim(const Claim& claim);

    // By default from attributes(), and a write() there.
    [[nodiscard]] virtual Result<Offset> size();
    [[nodiscard]] virtual Result<Written> append(ConstBytes data, Mode mode);

    // How a client can use `right` (right_read, right_write or right_attributes) at `offset`
    // without this server. By default it can't, and a directory is never asked. The dispatcher
    // delegates, and revokes the route when the client's capability ends.
    [[nodiscard]] virtual Result<Shortcut> shortcut(Rights right, Offset offset);

    // Called on learning that a client wrote through a route: from revoke_routes(), from
    // collect_written(), and when a capability ends.
    virtual void note_written() {}

    // Directories. Paths are empty only in lookup() and status(), which by default know just that
    // one. open() itself gives is_directory for right_write or open_truncate on a directory, and
    // not_directory for open_directory on a file. open_create never comes with open_directory.
    [[nodiscard]] virtual Result<Opened> open(std::string_view path, Rights rights,
                                              std::uint64_t flags);
    [[nodiscard]] virtual Result<Found> lookup(std::string_view path);
    [[nodiscard]] virtual Result<Attributes> status(std::string_view path); // by default a lookup()

    // Adds to `listing`, which comes empty, until it is full or the directory ends.
    [[nodiscard]] virtual Result<void> list(std::uint64_t position, Listing& listing);
    [[nodiscard]] virtual Result<void> make_directory(std::string_view path);
    [[nodiscard]] virtual Result<void> remove(std::string_view path, std::uint64_t kind);

    // `new_directory` is a directory of this same server.
    [[nodiscard]] virtual Result<void> rename(std::string_view path, Object& new_directory,
                                              std::string_view new_path);

    // Takes back every route to this object's bytes, from every client. Call it before any of
    // those bytes go to another use.
    void revoke_routes();

    // Asks whether the write routes were used. It costs nothing if there are none.
    void collect_written();

    // Whether a capability from an open_mounted reaches it. The dispatcher then refuses others'
    // resizes; refusing what they do by name is up to the server that keeps the names.
    [[nodiscard]] bool is_mounted() const { return mounts_ != 0; }

    // The file's bytes if they all lie in this server's memory; read() and write() are then unused.
    [[nodiscard]] Bytes resident() const { return resident_; }

protected:
    explicit Object(Bytes resident) : resident_(resident) {}

    [[nodiscard]] bool is_watched() const { return !watchers_.empty(); }
    void publish(const Attributes& attributes) const { watchers_.publish(attributes); }

private:
    friend class Exports;

    Bytes resident_;
    Routes routes_;
    Pins pins_;
    Watchers watchers_;
    std::uint32_t capabilities_ = 0;
    std::uint32_t mounts_ = 0;
};

class Service {
public:
    Service() = default;
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    virtual ~Service() = default;

    // Mounts. `below` has a handle for each `on`. Before failing, say why with task::report().
    [[nodiscard]] virtual Result<void> start(std::vector<Handle> below) = 0;

    // Whether each app's calls should go on down under that app's label, as a layer's do.
    [[nodiscard]] virtual bool per_app() const { return false; }

    // The server's root as the app `label` sees it. `below` is empty unless per_app().
    [[nodiscard]] virtual Result<std::shared_ptr<Object>> connect(std::string_view label,
                                                                  std::vector<Handle> below) = 0;

    // Called after every object was closed.
    [[nodiscard]] virtual Result<void> stop() { return {}; }

    // Has wake() called once, between two requests, when the time has passed. While one such call
    // is due, this costs and changes nothing. It can fail only for want of a thread.
    [[nodiscard]] Result<void> wake_after(std::int64_t nanoseconds) {
        return alarm_.set(nanoseconds);
    }

    // Never called after stop().
    virtual void wake() {}

private:
    friend class ServerHandler;

    Alarm alarm_;
};

// Answers requests for good.
[[noreturn]] void serve(Service& service);

} // namespace fs
