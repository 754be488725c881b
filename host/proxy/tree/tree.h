// The stack's files as the host uses them: nodes, what is cached of them, and the operations. It
// knows nothing of FUSE, which is one face of it, and checks nobody's permission.
//
// No operation waits. Each calls its `then` exactly once, perhaps before it returns. A face must
// make only one change at a time to the names in a directory.
//
// The operations are in names, attributes, files, bytes, growth, read_ahead, listing and
// commands.cc.
#pragma once

#include "host/proxy/system/workers.h"
#include "host/proxy/tree/handles.h"
#include "libfs/common/call.h"

namespace proxy {

struct Entry {
    NodePointer node; // null if the name is free
    std::string name; // canonical
    fs::Attributes attributes;
};

// A name as it was asked for, and as the volume spells it.
struct Spelled {
    NodePointer directory;
    std::string asked;
    std::string canonical;

    [[nodiscard]] Place place() const { return {directory, asked}; }
    // For a request that may make the name.
    [[nodiscard]] Place place_to_fill() const;
    [[nodiscard]] NodePointer node() const { return directory->child(canonical); }
};

struct Created {
    Entry entry;
    FilePointer file;
};

// On an AMD processor, reads into one that began 16 bytes into a page took four times as long.
struct alignas(channel::page_bytes) ReadBuffer
    : std::array<std::byte, protocol::gateway_buffer_bytes> {};

class Tree {
public:
    struct Parts {
        Image& image;
        Openers& openers;
        Backlog& backlog;
        Leases& leases;
        Gateway& gateway;
        Workers& readers;
        Journal& journal;
    };

    Tree(const Parts& parts, bool predictable) : predictable(predictable), parts_(parts) {}

    // A file has one path, and reads as it was written. If not, each lookup asks the gateway.
    const bool predictable;

    // Before all else.
    void start(Then<> then);
    [[nodiscard]] const NodePointer& root() const { return nodes_.root; }

    // Whether the stack has declared that volume_* flag.
    [[nodiscard]] bool has(std::uint64_t feature) const { return (features_ & feature) != 0; }
    void volume(const NodePointer& node, Then<fs::VolumeStatus> then); // the one that it is on

    // Makes the image whole.
    void settle(Then<> then);

    // Names. The changes take theirs from spell().
    void look_up(const Place& place, Then<Entry> then);
    void spell(const Place& place, Then<Spelled> then);
    void make_directory(const Spelled& name, const protocol::Creation& made, Then<Entry> then);
    void make_node(const Spelled& name, const fs::call::MakeNode& node, Then<Entry> then);
    void link(const NodePointer& node, const Spelled& name, Then<Entry> then);
    void remove(const Spelled& name, std::uint64_t kind, Then<> then);
    void rename(const Spelled& from, const Spelled& to, Then<> then);
    void exchange(const Spelled& one, const Spelled& other, Then<> then);
    void read_link(const NodePointer& node, Then<std::string> then);

    // Attributes. With a `file`, which is one of the node's, the call goes through that.
    void status(const NodePointer& node, Then<fs::Attributes> then);
    void change(const NodePointer& node, const FilePointer& file, const Ask::Change& change,
                Then<fs::Attributes> then);
    void access(const NodePointer& node, fs::Rights rights, Then<> then);

    // Any operation of idl/calls.idl that has no path. `then` gets its outputs.
    template <typename Body>
    void ask(const NodePointer& node, const FilePointer& file, Body body,
             std::type_identity_t<Then<Body>> then) {
        static_assert(Body::operation.paths == 0);
        relay(node, file, fs::Call::of(body), Request::of(body),
              [then = std::move(then)](const Result<Answer>& answer) {
                  then(answer ? answer->as<Body>() : fail(answer.error()));
              });
    }

    // If it `lapses`, nothing that is cached is believed afterwards.
    void carry_out(const NodePointer& top, const fs::call::CarryOut& command, bool lapses,
                   Then<> then);

    // Open files. `flags` are protocol::open_*, and each file that `then` gets must be closed.
    void open(const NodePointer& node, fs::Rights rights, std::uint64_t flags,
              Then<FilePointer> then, bool reads_ahead = false);
    void create(const Spelled& name, fs::Rights rights, std::uint64_t flags,
                const protocol::Creation& made, Then<Created> then);
    void flush(const OpenFile& file, Then<> then);
    void finish_writing(const OpenFile& file, Then<> then); // for what may be a program's last call
    void close(OpenFile& file);

    // While a removed file is open, the image can't be made whole.
    [[nodiscard]] bool may_keep_removed_files() const { return parts_.openers.are_held(); }

    // At most gateway_buffer_bytes. The bytes that `then` gets last only while it runs.
    void read(const FilePointer& file, fs::Extent range, Then<fs::ConstBytes> then);

    // Has Linux copy the range, or a start of it, to the same place in one of the host's files, on
    // another thread. It gives how many bytes: none unless a read has brought a lease on them.
    void send(const FilePointer& file, fs::Extent range, const Descriptor& to,
              Then<fs::Offset> then);

    // No program hears how a write `is_from_mapping` ends, so a failure counts as a loss.
    void write(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
               bool is_from_mapping, Then<std::size_t> then);

    // For a face that knows how far a file will grow: see Growth::is_planned. A write at the
    // file's end may be as long as the room, and is then done at once.
    void reserve(const FilePointer& file, fs::Offset length, Then<> then);
    [[nodiscard]] static fs::Offset room_in_reserve(const OpenFile& file);

    // Gives `directory.unread` the entries from that index on, or none at the end. An index is 0,
    // or one more than that of an entry that has been taken.
    void list(const FilePointer& directory, std::size_t index, Then<> then);
    [[nodiscard]] Entry take_entry(OpenFile& directory);
    static Listed skip_entry(OpenFile& directory); // it gets no node

private:
    class Transfer;

    // Makes the call, and gives `then` what `take` makes of a successful answer.
    template <typename T, typename Take>
    void call(Call call, Then<T> then, Take take) {
        handles_.make(std::move(call), [then = std::move(then),
                                        take = std::move(take)](const Result<Answer>& answer) {
            then(answer ? Result<T>(take(*answer)) : fail(answer.error()));
        });
    }
    void call(Call call, Then<> then);

    // The gateway's latest word on a node. An error if it is of another file.
    [[nodiscard]] Result<> learn(Node& node, const fs::Attributes& attributes);
    [[nodiscard]] std::optional<fs::Attributes> shown(const Node& node) const;
    [[nodiscard]] std::optional<fs::Offset> shown_size(const Node& node) const;
    void count_change(Node& node);
    using Pending = std::shared_ptr<void>; // what waits goes on when its last copy ends
    [[nodiscard]] std::vector<NodePointer> doubt_all();
    void confirm_name(const NodePointer& node, const Pending& pending);
    void change_removed(const NodePointer& node, const Ask::Change& change,
                        Then<fs::Attributes> then);

    [[nodiscard]] static Call call_on(const NodePointer& node, const FilePointer& file,
                                      Request request, fs::Rights rights, bool changes);
    void refresh(const NodePointer& node, Call call, Then<fs::Attributes> then);
    void relay(const NodePointer& node, const FilePointer& file, const fs::Call& call,
               Request request, Gateway::Done done);

    [[nodiscard]] Entry enter(const NodePointer& directory, const std::string& name,
                              const fs::Attributes& attributes);
    [[nodiscard]] Result<std::string> check_name(std::string name) const;
    [[nodiscard]] Result<Entry> take_lookup(const Place& place, const Answer& answer);
    [[nodiscard]] Result<Entry> take_made(const Spelled& name, std::uint64_t kind,
                                          const Answer& answer);
    [[nodiscard]] bool is_absent(const Place& place) const;
    void note_absence(const Place& place);
    void note_change(Node& directory);
    [[nodiscard]] NodePointer take_name_away(const Spelled& name);
    void give_name(const NodePointer& node, const NodePointer& directory, std::string name);

    [[nodiscard]] Result<FilePointer> take_opened(const NodePointer& node, const Ask::Open& how,
                                                  const Result<Answer>& answer);
    void close_after(const Ask::Open& how, int error);
    void close_handle(std::uint64_t handle, Effect effect = Effect::none);

    [[nodiscard]] std::unexpected<int> image_failure(const char* verb, int error) const;
    [[nodiscard]] Result<std::size_t> write_image(Node& node, Lease& lease, fs::Offset offset,
                                                  fs::ConstBytes data);
    void write_through_guest(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
                             Effect effect, const Then<std::size_t>& then);

    void append(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
                const Then<std::size_t>& then);
    [[nodiscard]] bool append_here(const OpenFile& file, fs::Offset offset, fs::ConstBytes data,
                                   const Then<std::size_t>& then);
    void ask_for_reserve(const FilePointer& file);

    [[nodiscard]] std::function<void()> plan_read_ahead(const NodePointer& node,
                                                        std::uint64_t handle);
    [[nodiscard]] bool read_from_ahead(const FilePointer& file, fs::Extent range,
                                       const Then<fs::ConstBytes>& then);

    Parts parts_;
    Nodes nodes_;
    Handles handles_{parts_.gateway, *nodes_.root};
    std::uint64_t features_ = 0;
    std::uint64_t changes_ = 0;                    // counts all that a listing would show
    std::deque<std::shared_ptr<ReadAhead>> ahead_; // the oldest first
    ReadBuffer read_buffer_;
};

// Whether Linux can be given this as a name in a directory.
[[nodiscard]] bool is_valid_name(std::string_view name);

} // namespace proxy
