// What a layer's handler is called with: one type for each operation.
//
// A handler answers with the operation's Result. It may change the fields, call pass() to have the
// server below do the work, change what comes back, or refuse with fs::fail() and never pass.
// The caller's rights were checked before. Nothing here outlives the call.
#pragma once

#include <string_view>

#include "libfs/layer/place.h"

namespace layer {

class Node;

// The operations are aggregates, which can only be made through a public constructor.
// NOLINTBEGIN(bugprone-crtp-constructor-accessibility)
template <typename Self, typename Value>
class Operation {
public:
    using Result = fs::Result<Value>;

    template <typename Below>
    Operation(std::string_view app, std::string_view path, const Below& below)
        : app(app), path(path), below_(&below), pass_([](const void* function, Self& self) {
              return Result((*static_cast<const Below*>(function))(self));
          }) {}
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;

    [[nodiscard]] Result pass() { return pass_(below_, static_cast<Self&>(*this)); }

    // The label of the caller's connection, which it can't forge.
    const std::string_view app;

    // From the layer's root, which is "/", in the one spelling that all aliases of a name share.
    const std::string_view path;

private:
    const void* below_;
    Result (*pass_)(const void*, Self&);
};
// NOLINTEND(bugprone-crtp-constructor-accessibility)

// Proof that an open was passed on, so that a handler can't report success without a file.
class Opened {
    friend class Node;
    Opened() = default;
};

// Once, before any other. `below` is the layer's own connection, server(0), and lasts for good.
// In other handlers, names in it are judged as the app's: see as_itself(). Before failing, say why
// with task::report().
struct Start : Operation<Start, void> {
    fs::Handle& below;
};

// Of a file or a directory. On a single file, each connection is an open of "/".
struct Open : Operation<Open, Opened> {
    fs::Rights rights;   // more here serve the layer alone: the caller gets what it asked for
    std::uint64_t flags; // protocol::open_*
    const fs::Attributes& found; // what is there now; the kind is kind_absent if nothing is
};

// `buffer` is the layer's own memory, zeroed. The result is how much of it the caller gets.
struct Read : Operation<Read, std::size_t> {
    fs::Offset offset;
    fs::Bytes buffer;
    fs::Handle& below; // the open file
};

// `data` is the layer's own copy. Appends come here too, and so do the zeros that a file grows by.
struct Write : Operation<Write, std::size_t> {
    fs::Offset offset;
    fs::Bytes data;
    fs::Handle& below;
};

// Also a truncating open's. A write makes a file longer without it.
struct Resize : Operation<Resize, void> {
    fs::Offset size;
    fs::Handle& below;
};

struct SetTimes : Operation<SetTimes, void> {
    std::int64_t accessed; // nanoseconds since 1970, protocol::time_keep or protocol::time_now
    std::int64_t modified;
};

struct Flush : Operation<Flush, void> {
    fs::Handle& below;
};

// Once for each Open that succeeded, even if the app died. It can't keep the file open.
struct Close : Operation<Close, void> {
    fs::Handle& below;
};

// Wherever attributes go up: from an open file, an open, a lookup or a listing.
struct Describe : Operation<Describe, fs::Attributes> {};

struct DescribeVolume : Operation<DescribeVolume, fs::VolumeStatus> {};

// Whether `path` may be looked up, as stat() and readlink() do.
struct Lookup : Operation<Lookup, void> {};

// For each name of a listing: whether to show it.
struct List : Operation<List, bool> {};

struct MakeDirectory : Operation<MakeDirectory, void> {};

struct Remove : Operation<Remove, void> {
    const bool is_rmdir; // or else an unlink. pass() refuses the one that doesn't fit `found`
    const fs::Attributes& found;
};

// Also one that may replace nothing.
struct Rename : Operation<Rename, void> {
    const std::string_view new_path;
    const fs::Attributes& found;
    const fs::Attributes& replaced; // what is at `new_path`, unless that is the same file
};

// What is about to happen to a path.
enum class Use : std::uint8_t {
    look,    // nothing, or it is read
    change,  // it is made, written, linked to, or given other attributes
    move,    // it gets another name
    replace, // something is renamed to it
    remove,
};

// Where `path` is. It comes with Use::look for each name on the way, from "/" down, and then once
// more within the pass() of a change. pass() gives that name in the place of the directory above,
// so all that is beneath a redirected directory goes with it. A path that is refused is hidden.
struct Redirect : Operation<Redirect, Place> {
    const Use use;
};

// Which names the directory `path` has beside those in its own place. Each goes through Redirect,
// and is listed once if it then exists.
struct AddNames : Operation<AddNames, void> {
    void add(std::string name) { added.push_back(std::move(name)); }
    // All the names in `directory`, if that is one.
    void merge(Place directory) { merged.push_back(std::move(directory)); }

    std::vector<std::string>& added;
    std::vector<Place>& merged;
};

// Any operation of idl/calls.idl that has no handler of its own: links, special files, modes,
// owners, extended attributes, holes and locks, and those that are yet to come. Without this
// handler, a layer refuses those that could get round its others.
struct Other : Operation<Other, void> {
    const std::string_view new_path; // empty unless the operation has two
    const fs::Call& call;            // its name, its effect and its arguments
};

// One of those operations, as in On<fs::call::Link>. After pass(), `arguments` has the results.
template <typename Body>
struct On : Operation<On<Body>, void> {
    const std::string_view new_path;
    Body& arguments;
};

} // namespace layer
