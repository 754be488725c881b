// What a format implements: operations on nodes and single names. It never sees a path.
//
// The library (volume.h) has applied POSIX's rules before it calls: kinds fit, names exist or are
// free, limits hold, the volume is writable, and routes to bytes that go away are revoked. It also
// counts links, sets times and tells clients of changes. So a format stores what it is told, and
// fails only for reasons of its own, such as no_space, or input_output for damage. An operation
// that fails must leave things as they were, or else go through Health::vital.
//
// A read-only format overrides root, describe, find, list, and locate or read. All else has a
// default, which refuses as Linux does where there is nothing better to do.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libfs/block/device.h"
#include "libfs/server/options.h"
#include "libfs/volume/cache.h"
#include "libfs/volume/reserve.h"

namespace fs {
struct Call;
} // namespace fs

namespace volume {

class Volume;

// What `format` is to make. The same of these, at the same time, must give the same bytes.
struct Blank {
    std::string_view variant; // such as "fat32"; empty for what suits the device
    std::string_view label;
    std::array<std::uint64_t, 2> seed{};
    bool is_zeroed = false; // all of the device is known to read as zeros

    // Bits for a serial number, a UUID or the like; others for each `index`.
    [[nodiscard]] std::uint64_t identifier(std::uint64_t index) const;
};

struct Settings {
    fs::Options keys; // from the stack file
    bool read_only = false;
    bool format = false;    // make a volume if the device is blank; never set with the other two
    bool restarted = false; // another server had the volume mounted, and died
    bool salvage = false;   // show all that can still be found; only with `read_only`
    std::uint64_t first_identity = 0;
    Blank blank{};
};

// What a format is mounted with. It outlives the format.
struct Mount : Settings {
    block::Device& device; // empty if the server is on nothing
    Environment& environment;
    block::Health health; // once it knows of damage, the library refuses changes
    Cache cache;
};

// What a volume can hold.
struct Traits {
    // The volume_* flags of file_types.idl. Each volume_has_* and volume_exchanges promises some of
    // the operations below; without it they are never called.
    std::uint64_t flags = protocol::volume_read_only;
    std::uint64_t block_size = 4096;
    std::uint64_t max_name = 255;
    Offset max_file_size = fs::max_offset - 1;
    std::uint32_t max_links = 65000;
    std::uint32_t max_target = protocol::max_path - 1; // the bytes of a symbolic link
    // After the first change, space() takes constant time, and write() has room whenever
    // `free_blocks` covers the blocks that it adds. Only the device itself can then say no_space.
    bool exact_space = false;
};

// In blocks of Traits::block_size.
struct Space {
    std::uint64_t blocks = 0;
    std::uint64_t free_blocks = 0;
    std::uint64_t files = 0; // if the format has a fixed number of inodes
    std::uint64_t free_files = 0;
};

// What a volume calls itself.
struct Nameplate {
    std::string variant; // as in Blank; empty if the format has only one
    std::string label;   // in UTF-8, as far as the format knows
};

// A name in a directory, and what it stands for.
struct Place {
    Node* directory = nullptr;
    std::string_view name;
    Node* node = nullptr; // null if the name is free
};

// Takes the entries of a listing.
class Lister {
public:
    // `next` is the position that continues behind this entry. False if the listing was full.
    [[nodiscard]] virtual bool add(std::string_view name, Node& node, std::uint64_t next) = 0;

protected:
    ~Lister() = default;
};

// Where a file's bytes are, from some offset on. It is not empty, and may reach beyond the file's
// end. The library makes reads, routes and seeks of these.
struct Piece {
    enum class Kind : std::uint8_t {
        stored, // as they are, on the device
        hole,   // they read as zeros
        kept,   // only Format::read gives them: in memory, say, or compressed
    };

    static Piece stored(Offset at, Offset length) { return {Kind::stored, at, length}; }
    static Piece hole(Offset length) { return {Kind::hole, 0, length}; }
    static Piece kept(Offset length) { return {Kind::kept, 0, length}; }

    Kind kind;
    Offset at;
    Offset length;
};

// A mask of attributes: the field_* bits of file_types.idl, and these.
using Fields = std::uint32_t;
constexpr Fields field_accessed = 1U << 29;
constexpr Fields field_modified = 1U << 30;
constexpr Fields field_flags = 1U << 31; // only if the volume has no owners

// Copies the attributes that `fields` names: all that update() need do if it keeps Attributes.
void assign(Attributes& attributes, Fields fields, const Attributes& values);

class Format {
public:
    explicit Format(const Traits& traits = {}) : traits(traits) {}
    Format(const Format&) = delete;
    Format& operator=(const Format&) = delete;
    virtual ~Format() = default;

    const Traits traits;

    // ---- Reading

    [[nodiscard]] virtual Node& root() = 0;
    // The library fills in kind, identity and block_size. It keeps link counts and change times if
    // the root's `known` has them.
    [[nodiscard]] virtual Attributes describe(const Node& node) const = 0;
    // Null if there is no such name.
    [[nodiscard]] virtual Result<Node*> find(Node& directory, std::string_view name) = 0;
    // Adds entries from `position` on (0, or an entry's `next`), without "." and "..", until the
    // lister is full. A position stays good whatever is added or removed meanwhile.
    [[nodiscard]] virtual Result<void> list(Node& directory, std::uint64_t position,
                                            Lister& lister) = 0;

    // `offset` is before the file's end. With `for_writing`, a client will overwrite what is
    // `stored` without a word, so what may not change in place is `kept`. By default all is.
    [[nodiscard]] virtual Result<Piece> locate(Node& file, Offset offset, bool for_writing);
    // Fills `buffer`, whose range lies in the file and in one `kept` piece.
    [[nodiscard]] virtual Result<void> read(Node& file, Offset offset, Bytes buffer);
    [[nodiscard]] virtual Result<std::string> read_link(Node& link);
    [[nodiscard]] virtual Result<Space> space() { return Space{}; }
    [[nodiscard]] virtual Result<Nameplate> nameplate() { return Nameplate{}; }

    // ---- Changing

    // Comes once before the calls that make up one operation, so a format that commits only here
    // and in the methods under "Durability" makes each operation atomic.
    [[nodiscard]] virtual Result<void> begin_change() { return {}; }
    // Stores those of `values` that `fields` names. What the format has no room for, it drops.
    [[nodiscard]] virtual Result<void> update(Node& node, Fields fields, const Attributes& values);
    // A file's bytes or a directory's entries have changed. By default an update() of both times.
    [[nodiscard]] virtual Result<void> touch(Node& node, Time now);

    // Makes a node at a free name. `attributes` has all but its identity, generation and storage.
    // Only a symbolic link has a `target`.
    [[nodiscard]] virtual Result<Node*> create(const Place& place, const Attributes& attributes,
                                               std::string_view target);
    // Gives `node`, which is no directory, the free name too.
    [[nodiscard]] virtual Result<void> link(const Place& place, Node& node);
    // Takes the name away. The node stays usable until destroy().
    [[nodiscard]] virtual Result<void> remove(const Place& place);
    // If `to` has a node, that loses the name as in remove(). If it has none, its name is free, or
    // is another spelling of `from`'s.
    [[nodiscard]] virtual Result<void> rename(const Place& from, const Place& to);
    [[nodiscard]] virtual Result<void> exchange(const Place& one, const Place& other);
    // The node has no name left and is not open: frees its storage, and the node.
    virtual void destroy(Node& /*node*/) {}

    // Writes all of `data`, or as much as there is room for if that is any, and grows the file. A
    // gap reads as zeros. `through` is the device, reached in the way that the client's bytes came.
    // A client may change `data` at any moment, so read each byte at most once.
    [[nodiscard]] virtual Result<std::size_t> write(Node& file, Offset offset, ConstBytes data,
                                                    block::Device& through);
    [[nodiscard]] virtual Result<void> resize(Node& file, Offset size);
    // With volume_has_holes. Neither changes the size, and both may reach beyond the file's end.
    [[nodiscard]] virtual Result<void> punch(Node& file, Extent range);
    [[nodiscard]] virtual Result<void> allocate(Node& file, Extent range);
    // Optional, with Traits::exact_space. Gives the file storage up to `end`, which locate() then
    // finds, without clearing it or changing the size.
    [[nodiscard]] virtual Result<std::unique_ptr<Reserve>> reserve(Node& file, Offset end);

    // ---- Extended attributes
    //
    // With volume_has_posix_acls, ACLs are among them, in the form that Linux's getxattr gives. The
    // library checks them, keeps them in step with modes, and has new files inherit them.

    [[nodiscard]] virtual Result<std::optional<std::string>> get_extended(Node& node,
                                                                          std::string_view name);
    // Each name is followed by a NUL.
    [[nodiscard]] virtual Result<std::string> list_extended(Node& node);
    // Adds or replaces.
    [[nodiscard]] virtual Result<void> set_extended(Node& node, std::string_view name,
                                                    std::string_view value);
    [[nodiscard]] virtual Result<void> remove_extended(Node& node, std::string_view name);

    // ---- Durability

    // Makes all durable, with what clients wrote to the device through routes.
    [[nodiscard]] virtual Result<void> sync() { return {}; }
    // Comes about a second after a change, to commit what waits in memory.
    [[nodiscard]] virtual Result<void> come_to_rest() { return {}; }
    // Syncs, and marks the volume clean until its next change. No removed node is open.
    [[nodiscard]] virtual Result<void> make_clean() { return sync(); }
    // Only destroy() may follow.
    [[nodiscard]] virtual Result<void> stop() { return make_clean(); }
    // Whether the server's death would lose nothing. Call Environment::note_unsynced before this
    // turns false.
    [[nodiscard]] virtual bool settled() const { return true; }

    // ---- Names that are more than bytes

    // Why a name that is not there never could be: name_too_long or invalid_argument.
    [[nodiscard]] virtual Result<void> check_name(std::string_view name) const;
    // Why a free name can't be given out. It is asked before begin_change().
    [[nodiscard]] virtual Result<void> check_new_name(std::string_view /*name*/) const {
        return {};
    }
    // With volume_ignores_case or volume_spells: the spelling that the name has in its directory,
    // or would get there, and the text that all its spellings share.
    [[nodiscard]] virtual std::string_view stored_name(const Place& place) { return place.name; }
    [[nodiscard]] virtual std::string spell(std::string_view name) const;

    // ---- Nodes that come and go (cache.h)

    // Reads what the format put off, before the node's bytes are used or it loses a name.
    [[nodiscard]] virtual Result<void> load(Node& /*node*/) { return {}; }
    virtual void note_opened(Node& /*node*/) {}
    // The node has a name, and is no longer held.
    virtual void note_idle(Node& /*node*/) {}
    // Makes sure that all can be read again from the device. If this fails, nothing is evicted.
    [[nodiscard]] virtual Result<void> begin_eviction() { return {}; }
    // Frees what was admitted with the node, and removes its weight.
    virtual void evict(Node& /*node*/) {}
    // The same for whatever of that is not held, and can be read again a little at a time.
    virtual void shed(Node& /*node*/) {}

    // ---- Several trees, commands and rights

    // Whether a name can go from one directory to the other.
    [[nodiscard]] virtual bool share_tree(const Node& /*one*/, const Node& /*other*/) const {
        return true;
    }
    // The inquire and carry_out of idl/calls.idl.
    [[nodiscard]] virtual Result<void> obey(Volume& volume, fs::Call& call, Node& directory);
    // As in fs::Service.
    [[nodiscard]] virtual fs::Rights rights_of(std::string_view /*label*/, const Node& /*node*/,
                                               std::string_view /*path*/) {
        return fs::all_rights;
    }

    // ---- Shorter ways to what describe() and list() tell

    // For open_blind: a find() that may take the name for free, since create() follows.
    [[nodiscard]] virtual Result<Node*> find_blindly(Node& directory, std::string_view name) {
        return find(directory, name);
    }
    [[nodiscard]] virtual Offset size_of(const Node& file) const { return describe(file).size; }
    [[nodiscard]] virtual bool is_read_only(const Node& file) const {
        return fs::is_read_only(describe(file));
    }
    [[nodiscard]] virtual Result<bool> is_empty(Node& directory);
    // The fs::hash_name of every entry's name and of every alias. A portable name (name_hash.h)
    // whose hash is not among them is absent, and check_name accepts it. By default this lists the
    // directory, or is not_supported if names are more than bytes or can't be that long. An alias
    // that the format makes up must have a tilde.
    [[nodiscard]] virtual Result<std::vector<std::uint32_t>> name_hashes(Node& directory);
    // Whether listing the directory would read at most that many blocks that are not in memory. If
    // not, clients ask for its names one by one.
    [[nodiscard]] virtual bool can_list_within(Node& /*directory*/, std::uint64_t /*blocks*/) {
        return true;
    }
    // For a message to the operator.
    [[nodiscard]] virtual std::string mention(const Node& /*file*/) const { return "a file"; }
};

// The error is a sentence for the user.
using Mounted = std::expected<std::unique_ptr<Format>, std::string>;
using Mounter = Mounted (*)(Mount& mount);

} // namespace volume
