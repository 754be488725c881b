// The methods of an Object (object.h), by job. What a server doesn't override is refused.
//
// By the time a call comes here, the dispatcher has checked the capability, its rights and its
// extents, made sure that paths are plain (libfs/common/path.h) and that offsets are below
// max_offset, and dealt with the transfer mode. The IDL files say what each operation means.
#pragma once

#include <memory>
#include <string_view>

#include "libfs/client/handle.h"
#include "libfs/server/lessor.h"
#include "libfs/server/shortcut.h"
#include "libfs/server/subtree.h"

namespace fs {

class Object;
class TransferQueue;

// Of every object.
class AttributeOperations {
public:
    [[nodiscard]] virtual Result<Attributes> attributes() = 0;
    [[nodiscard]] virtual Result<VolumeStatus> volume() = 0;
    [[nodiscard]] virtual Result<bool> ignores_case(); // by default from volume()
    [[nodiscard]] virtual Result<void> flush() = 0;
    [[nodiscard]] virtual Result<void> set_times(std::int64_t accessed, std::int64_t modified);

    // Whether clients may keep attributes() in shared memory. It is a promise to call publish() at
    // each change, before the request that made it is answered.
    [[nodiscard]] virtual bool publishes() const { return false; }

protected:
    ~AttributeOperations() = default;
};

// Of a file. `mode` is how the bytes came: pass it on when forwarding them. A client may change
// `data` and `buffer` at any moment, so read each byte at most once.
class ByteOperations {
public:
    [[nodiscard]] virtual Result<std::size_t> read(Offset offset, Bytes buffer, Mode mode);
    [[nodiscard]] virtual Result<std::size_t> write(Offset offset, ConstBytes data, Mode mode);
    [[nodiscard]] virtual Result<void> resize(Offset size);
    [[nodiscard]] virtual Result<Offset> size() = 0; // by default from attributes()

    // By default a write() at size().
    [[nodiscard]] virtual Result<Written> append(ConstBytes data, Mode mode);

    // By default a read() into `buffer`. An object that has the bytes in its memory can give them
    // where they lie, and save a copy. They must stay there until its next call.
    [[nodiscard]] virtual Result<ConstBytes> view(Offset offset, Bytes buffer, Mode mode);

    // Null unless the object takes a ring's requests together: transfer_queue.h.
    [[nodiscard]] virtual TransferQueue* transfer_queue() { return nullptr; }

    // The dispatcher calls unpin() once for each pin(), at the latest when the capability ends.
    [[nodiscard]] virtual Result<void> pin(Extent range);
    [[nodiscard]] virtual Result<void> unpin(Extent range);

    // Keeps two servers from writing volumes to the same bytes. By default this server remembers
    // the claim. An object whose bytes lie in a file below passes it on to that.
    [[nodiscard]] virtual Result<void> claim(const Claim& claim) = 0;

protected:
    ~ByteOperations() = default;
};

// The ways to a file's bytes that take no call to its server.
class BypassOperations {
public:
    // How a client can use `right` (right_read, right_write or right_attributes) at `offset`
    // without this server. By default it can't, and a directory is never asked. The dispatcher
    // delegates, and revokes the route when the client's capability ends.
    [[nodiscard]] virtual Result<Shortcut> shortcut(Rights right, Offset offset);

    // Called on learning that a client wrote through a route: from revoke_routes(), from
    // collect_written(), and when a capability ends.
    virtual void note_written() {}

    // For an object that lets clients map its memory, as a resident one does. map() gives the
    // memory of `block`, which is at most 2^block_bits() bytes, and aligned to its size in both.
    // The object may unmap that memory at any time, and must before it holds anything else.
    [[nodiscard]] virtual unsigned block_bits() const; // 0 if it maps nothing
    [[nodiscard]] virtual Result<Bytes> map(Extent block, bool writable);

    // The file below, if a client may grow and overwrite that unseen by this server.
    [[nodiscard]] virtual Handle* growth_below() { return nullptr; }

    // Trays (idl/desk.idl). The first is a promise to call tell_trays() at each change of
    // the file's attributes.
    [[nodiscard]] virtual bool uses_desks() const { return false; }
    // Of a layer's directory: whether a client that has a route may open directories by a mark.
    [[nodiscard]] virtual bool takes_open_marks() const { return false; }
    // Makes sure that the file can grow by up to `bytes`, and gives how many, which is not 0. The
    // object may call end_trays() to be free of that, and does before it cuts or flushes the file.
    [[nodiscard]] virtual Result<Offset> promise_room(Offset bytes);
    virtual void release_room(Offset /*bytes*/) {}
    // A write() of bytes from a tray has failed, and their writer may never look.
    virtual void note_lost_append() {}

    // Null unless the host of the virtual machine can reach this file's bytes by itself.
    [[nodiscard]] virtual Lessor* lessor() { return nullptr; }
    // Lets the host append: idl/lease.idl. The reserve must end in opener_ended().
    [[nodiscard]] virtual Result<std::uint64_t> reserve_for_host(Offset /*length*/) {
        return fail(Error::not_supported);
    }

    // The file's bytes if they all lie in this server's memory; read() and write() are then unused.
    [[nodiscard]] Bytes resident() const { return resident_; }

protected:
    explicit BypassOperations(Bytes resident = {}) : resident_(resident) {}
    ~BypassOperations() = default;

private:
    Bytes resident_;
};

struct Opened {
    std::shared_ptr<Object> object;
    Attributes attributes{};

    // In place of an object: a file of a server below, opened with just the rights asked for. The
    // caller becomes its holder, and this server hears no more of it.
    std::unique_ptr<Handle> handed_over = nullptr;
};

// Of a directory. Paths are empty only in enter(), and in lookup() and status(), which by default
// know just that one. Creating::wanted() has the mode and owner of what is made.
class NameOperations {
public:
    // It gives is_directory for right_write or open_truncate on a directory, and not_directory for
    // open_directory on a file. open_create never comes with open_directory.
    [[nodiscard]] virtual Result<Opened> open(std::string_view path, Rights rights,
                                              std::uint64_t flags);
    // Whether open() also gets the empty path when a client opens this directory again to list it.
    // Otherwise the dispatcher answers that.
    [[nodiscard]] virtual bool sees_every_listing() const { return false; }
    [[nodiscard]] virtual Result<Found> lookup(std::string_view path) = 0;
    [[nodiscard]] virtual Result<Attributes> status(std::string_view path); // by default a lookup()

    // Adds to `listing`, which comes empty, until it is full or the directory ends.
    [[nodiscard]] virtual Result<void> list(std::uint64_t position, Listing& listing);
    [[nodiscard]] virtual Result<void> make_directory(std::string_view path);
    [[nodiscard]] virtual Result<void> remove(std::string_view path, std::uint64_t kind);

    // A directory route to `path`, which may be empty. By default there is none.
    [[nodiscard]] virtual Result<Entering> enter(std::string_view path, Terms& terms);

    // `new_directory` is a directory of this same server.
    [[nodiscard]] virtual Result<void> rename(std::string_view path, Object& new_directory,
                                              std::string_view new_path);

protected:
    ~NameOperations() = default;
};

} // namespace fs
