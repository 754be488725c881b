// A mounted volume of any format: the operations of the file interfaces, with POSIX's rules. It
// knows nothing of IPC. The layers, from the top:
//
//   serve()    mounting, as a server: the claim, the keys, the commit alarm, the unsynced flag
//   OpenNode   an open node as an fs::Object: routes and shared attributes (both are in serving/)
//   Volume     walking paths, POSIX's rules, advisory locks, and how long nodes live
//   Format     nodes and single names (format.h)
//   Device     bytes (libfs/block)
//
// Every operation has the same three steps, which is why no format can get a rule wrong:
//
//   1. Walk and check, with no change. The checks are in the order of Linux's, so that a call which
//      is wrong in two ways gives the same error.
//   2. begin_change(), and one call of the format that can fail for want of room.
//   3. What follows from that: link counts, times, news for those who watch a node, and the end of
//      a node that has lost its last name.
//
// A pointer to a node that is not open is good for one operation, since the cache is trimmed only
// before a walk. A removed node lives until its last close. No byte leaves a file while a route
// covers it: resize and punch revoke first, and destroy() comes after the last route has ended.
#pragma once

#include <map>

#include "libfs/common/call.h"
#include "libfs/volume/format.h"
#include "libfs/volume/locks.h"

namespace volume {

// What a route covers: `length` bytes of a file from `start`. If they are stored, that is at
// `extents` of the device. It is empty at the file's end.
struct Placement {
    Piece::Kind kind = Piece::Kind::stored;
    Offset start = 0;
    Offset length = 0;
    std::vector<Extent> extents;
};

// Paths are plain (libfs/common/path.h), and each Node that is passed in is the root or is open.
// The IDL files say what each operation means.
class Volume {
public:
    // The error is a sentence for the user.
    [[nodiscard]] static std::expected<std::unique_ptr<Volume>, std::string>
    mount(block::Device& device, Environment& environment, Settings settings, Mounter mounter);

    // The volume: volume.cc.
    [[nodiscard]] Format& format() const { return *format_; }
    [[nodiscard]] Node& root() const { return format_->root(); }
    [[nodiscard]] std::uint64_t features() const {
        return flags_ | (read_only() ? protocol::volume_read_only : 0);
    }
    [[nodiscard]] std::uint64_t features_at(const Node& node) const {
        return features() | (node.is_frozen && !node.joins_trees ? protocol::volume_read_only : 0);
    }
    [[nodiscard]] Result<fs::VolumeStatus> status();
    // For a format that drops nodes at a command.
    void forget_paths() { trail_.base = nullptr; }
    [[nodiscard]] Result<void> sync() {
        end_reserves();
        return format_->sync();
    }
    [[nodiscard]] Result<void> come_to_rest() {
        end_reserves();
        return format_->come_to_rest();
    }
    // Whether the server's death would lose nothing. A removed file lives only while it is open.
    [[nodiscard]] bool settled() const {
        return orphans_ == 0 && promised_blocks_ == 0 && !mount_.health.failed() &&
               format_->settled();
    }
    // Syncs, and marks the volume clean until its next change, unless a removed file is open.
    [[nodiscard]] Result<void> make_clean() {
        end_reserves();
        return orphans_ != 0 ? sync() : format_->make_clean();
    }
    // Only close() may follow.
    [[nodiscard]] Result<void> stop() {
        end_reserves();
        return format_->stop();
    }

    // The operations of calls.idl: calls.cc. They are also among the methods below.
    [[nodiscard]] Result<void> perform(fs::Call& call, Node& node, Node& new_base);

    // Finding names: walk.cc.
    [[nodiscard]] Result<Attributes> lookup(Node& base, std::string_view path,
                                            std::string& canonical);
    [[nodiscard]] Result<Attributes> status(Node& base, std::string_view path);
    [[nodiscard]] Result<Node*> open(Node& base, std::string_view path, fs::Rights rights,
                                     std::uint64_t flags, const protocol::Creation& made = {});
    void close(Node& node);
    [[nodiscard]] std::string spell(std::string_view path) const;

    struct Target {
        std::string text;
        std::size_t names_after;
    };
    [[nodiscard]] Result<Target> read_link(Node& base, std::string_view path);

    // For the empty path there is no directory, and the node is the base.
    [[nodiscard]] Result<Place> place_of(Node& base, std::string_view path) {
        TRY(trim());
        return walk(base, path);
    }
    // The spelling that the name has in its directory, or would get there.
    [[nodiscard]] std::string_view stored_name(const Place& place) {
        return has_spellings() ? format_->stored_name(place) : place.name;
    }
    [[nodiscard]] Result<std::vector<std::uint32_t>> name_hashes(Node& directory) {
        TRY(trim());
        return format_->name_hashes(directory);
    }

    // Calls `add(name, node, next)` for each entry, until it returns false. An error behind some
    // entries is left for the next call, so that those are not lost.
    template <typename Add>
    [[nodiscard]] Result<void> list_nodes(Node& directory, std::uint64_t position, Add add) {
        struct Adder final : Lister {
            explicit Adder(Add& pass) : pass(pass) {}
            bool add(std::string_view name, Node& node, std::uint64_t next) override {
                const bool added = pass(name, node, next);
                any |= added;
                return added;
            }
            Add& pass;
            bool any = false;
        } adder(add);
        if (!directory.is_directory()) {
            return fail(Error::not_directory);
        }
        TRY(trim());
        const Result<void> listed =
            directory.removed ? Result<void>() : format_->list(directory, position, adder);
        return adder.any ? Result<void>() : listed;
    }
    // The same, with `add(name, attributes, next)`.
    template <typename Add>
    [[nodiscard]] Result<void> list(Node& directory, std::uint64_t position, Add add) {
        return list_nodes(directory, position,
                          [&](std::string_view name, Node& node, std::uint64_t next) {
                              return add(name, attributes(node), next);
                          });
    }

    // Changing names: names.cc.
    // `no_directory` is `replace`, but not_supported for a directory.
    enum class Renaming : std::uint8_t { replace, no_directory, to_new, exchange };
    [[nodiscard]] Result<void> make_directory(Node& base, std::string_view path,
                                              const protocol::Creation& made = {});
    [[nodiscard]] Result<void> make_node(Node& base, std::string_view path, std::uint64_t kind,
                                         std::uint64_t device, std::string_view target,
                                         const protocol::Creation& made = {});
    [[nodiscard]] Result<void> link(Node& base, std::string_view path, Node& new_base,
                                    std::string_view new_path);
    [[nodiscard]] Result<void> remove(Node& base, std::string_view path, std::uint64_t kind);
    [[nodiscard]] Result<void> rename(Node& base, std::string_view path, Node& new_base,
                                      std::string_view new_path, Renaming how = Renaming::replace);

    // Attributes: attributes.cc.
    [[nodiscard]] Attributes attributes(Node& node) {
        report_writes(node);
        return describe(node);
    }
    // The same, without asking whether routes were written through.
    [[nodiscard]] Attributes describe(const Node& node) const {
        Attributes result = format_->describe(node);
        result.kind = node.kind;
        result.identity = identity_of(node);
        result.block_size = format_->traits.block_size;
        return result;
    }
    [[nodiscard]] std::uint64_t identity_of(const Node& node) const {
        return mount_.first_identity | node.number;
    }
    [[nodiscard]] Result<void> set_times(Node& node, Time accessed, Time modified);
    [[nodiscard]] Result<void> set_attributes(Node& node, std::uint64_t mask, Attributes values);
    [[nodiscard]] Result<std::string> get_extended(Node& node, std::string_view name);
    [[nodiscard]] Result<std::string> list_extended(Node& node);
    [[nodiscard]] Result<void> set_extended(Node& node, std::string_view name,
                                            std::string_view value, std::uint64_t flags);
    [[nodiscard]] Result<void> remove_extended(Node& node, std::string_view name);

    // Bytes: bytes.cc. `through` is the volume's device, reached as the caller prefers.
    [[nodiscard]] Result<std::size_t> read(Node& node, Offset offset, Bytes buffer,
                                           block::Device& through);
    [[nodiscard]] Result<std::size_t> write(Node& node, Offset offset, ConstBytes data,
                                            block::Device& through);
    [[nodiscard]] Result<void> resize(Node& node, Offset size);
    [[nodiscard]] Result<Offset> seek(Node& node, Offset offset, std::uint64_t wanted);
    [[nodiscard]] Result<void> punch(Node& node, Extent range);
    [[nodiscard]] Result<void> allocate(Node& node, Extent range, std::uint64_t flags);
    // Where the bytes around `offset` are, never beyond the file's end. Asking for writing counts
    // as a change, so a format that marks itself dirty has done so.
    [[nodiscard]] Result<Placement> place(Node& node, Offset offset, bool for_writing,
                                          std::size_t max_extents);
    // Says that the file's bytes were changed through a route.
    [[nodiscard]] Result<void> note_written(Node& node);

    // Room for appends: promises.cc. A promise is for up to `bytes`, and gives how many.
    [[nodiscard]] Result<Offset> promise(Node& file, Offset bytes);
    void end_promise(Offset bytes) { promised_blocks_ -= blocks_for(bytes); }

    // Storage that an appender fills by itself: reserves.cc. The file must stay open until its
    // reserve has ended, and a Presenter's report_writes() must call take_in_appends().
    [[nodiscard]] Result<void> reserve(Node& file, Offset length,
                                       std::unique_ptr<Appender> appender);
    [[nodiscard]] bool has_reserve(const Node& file) const;
    void take_in_appends(const Node& file) {
        if (!reservations_.empty()) [[unlikely]] {
            take_in_appends_to(file);
        }
    }
    // Null stands for every file.
    void end_reserves(const Node* file = nullptr) {
        if (!reservations_.empty()) [[unlikely]] {
            end_reserves_of(file);
        }
    }

    [[nodiscard]] Locks& locks() { return locks_; }

private:
    // Where the directories of the latest path led, since the next path is likely to share them.
    struct Trail {
        Node* base = nullptr; // none after a rename, or when any directory has gone
        Node* directory = nullptr;
        std::string path;      // as it was spelled, with its last slash
        std::string canonical; // the same as it is stored, or empty if nobody asked
    };

    struct Reservation {
        Node* file;
        std::unique_ptr<Reserve> storage;
        std::unique_ptr<Appender> appender;
        Offset end;
        Offset promised;
    };

    Volume(block::Device& device, Environment& environment, Settings settings);

    [[nodiscard]] bool has(std::uint64_t feature) const { return (flags_ & feature) != 0; }
    [[nodiscard]] bool has_spellings() const {
        return has(protocol::volume_ignores_case | protocol::volume_spells);
    }
    [[nodiscard]] bool read_only() const {
        return has(protocol::volume_read_only) || mount_.health.damaged();
    }
    [[nodiscard]] Result<void> check_writable(const Node& node) const {
        return read_only() || node.is_frozen ? fail(Error::read_only) : Result<void>();
    }
    // `growth` is the most that the change adds to a file.
    [[nodiscard]] Result<void> begin_change(const Node& node, Offset growth = 0) {
        TRY(check_writable(node));
        if (promised_blocks_ != 0 && !can_spare(growth)) [[unlikely]] {
            end_reserves();
            mount_.environment.call_promises_in();
        }
        TRY(format_->begin_change());
        has_changed_ = true;
        mount_.environment.commit_soon();
        return {};
    }
    // Any node that is not held may be gone afterwards.
    [[nodiscard]] Result<void> trim() {
        return mount_.cache.is_too_heavy() ? evict() : Result<void>();
    }
    [[nodiscard]] Result<void> evict();

    [[nodiscard]] Offset blocks_for(Offset bytes) const;
    [[nodiscard]] bool can_spare(Offset bytes);
    [[nodiscard]] Offset growth_to(const Node& file, Offset end) const {
        return promised_blocks_ == 0 ? 0 : end - std::min(end, format_->size_of(file));
    }

    [[nodiscard]] Result<Place> walk(Node& base, std::string_view path);
    [[nodiscard]] Result<Place> walk_blindly(Node& base, std::string_view path,
                                             std::uint64_t flags);
    [[nodiscard]] Result<void> explain_absence(std::string_view name, bool is_last) const;
    [[nodiscard]] Result<void> spell_trail();
    [[nodiscard]] Result<void> check_open(const Node& node, fs::Rights rights,
                                          std::uint64_t flags) const;

    [[nodiscard]] Result<Place> walk_to_free(Node& base, std::string_view path);
    [[nodiscard]] Result<void> begin_naming(const Place& place);
    [[nodiscard]] Result<Node*> create(const Place& place, std::uint32_t kind,
                                       const protocol::Creation& made, std::uint32_t device = 0,
                                       std::string_view target = {});
    [[nodiscard]] Result<void> check_removable(Node& node, bool as_directory);
    [[nodiscard]] Result<void> check_room_for_link(const Node& node) const;
    [[nodiscard]] bool respells(const Place& from, const Place& to);
    [[nodiscard]] Result<void> move(const Place& from, const Place& to);
    [[nodiscard]] Result<void> exchange(const Place& one, const Place& other);
    [[nodiscard]] Result<void> note_moved(const Place& from, Node& directory, Time now);
    [[nodiscard]] Result<void> note_unnamed(const Place& place, Time now);
    void bury(Node& node);
    [[nodiscard]] Result<void> count_links(Node& node, int change, Time now);

    static void report_writes(const Node& node) {
        if (node.presenter != nullptr) {
            node.presenter->report_writes();
        }
    }
    static void note_may_change(const Place& entry) {
        if (entry.directory != nullptr && entry.directory->presenter != nullptr) {
            entry.directory->presenter->entry_may_change(entry);
        }
    }
    [[nodiscard]] Result<void> touch(Node& node, Time now);
    [[nodiscard]] Result<void> update(Node& node, Fields fields, Attributes& values, Time now);
    [[nodiscard]] Result<void> set_read_only(Node& node, std::uint64_t mask, Attributes& values);
    [[nodiscard]] Result<void> check_extended(const Node& node, std::string_view name,
                                              Error on_special) const;
    [[nodiscard]] Result<void> note_changed(Node& node, Time now);

    // posix_acls.cc
    struct Inheritance {
        std::string access;
        std::string defaults;
    };
    [[nodiscard]] bool is_acl(std::string_view name) const;
    [[nodiscard]] Result<void> set_acl(Node& node, std::string_view name, std::string_view value);
    [[nodiscard]] Result<void> fit_acl_to_mode(Node& node, std::uint32_t mode);
    // What a new node gets from the directory's default ACL, which also decides its mode.
    [[nodiscard]] Result<Inheritance> inherit(Node& directory, const protocol::Creation& made,
                                              Attributes& values);
    [[nodiscard]] Result<void> bequeath(Node& node, const Inheritance& inheritance);

    [[nodiscard]] Result<void> open_bytes(Node& node);
    [[nodiscard]] Result<void> check_range(Node& node, Extent range);
    [[nodiscard]] Result<Piece> locate(Node& file, Offset offset, Offset end, bool for_writing);
    void gather(Node& file, Placement& placement, Offset end, bool for_writing,
                std::size_t max_extents);

    void take_in(const Reservation& reservation, bool stops);
    void take_in_appends_to(const Node& file);
    void end_reserves_of(const Node* file);

    Mount mount_;
    std::unique_ptr<Format> format_;
    std::uint64_t flags_ = 0;
    Fields known_ = 0; // the attributes that the format has
    Trail trail_;
    Locks locks_;
    std::size_t orphans_ = 0; // removed nodes that are open
    Offset promised_blocks_ = 0;
    std::vector<Reservation> reservations_;
    bool has_changed_ = false;
};

inline void Volume::close(Node& node) {
    if (!Cache::release(node)) {
        return;
    }
    if (node.removed) [[unlikely]] {
        --orphans_;
        mount_.environment.commit_soon();
        format_->destroy(node);
    } else {
        format_->note_idle(node);
    }
}

} // namespace volume
