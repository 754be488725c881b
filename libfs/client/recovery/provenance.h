// Where a handle came from, which is all that it takes to open it again after a restart.
// anchor.cc does that, and docs/extending/reopening.md says what it promises.
#pragma once

#include <task/restart.h>

#include <cstring>
#include <string_view>

#include "libfs/common/types.h"

namespace fs {

class Anchor;
class Connection;

// Every open makes one, so they are pooled, and keep their room for a path.
class Provenance {
public:
    // That of all handles which can't be reopened. It has no connection.
    static Provenance none;

    // For `path` in the directory `parent`, which has a connection.
    [[gnu::always_inline]] static Provenance& make(const Provenance& parent, std::string_view path);
    [[gnu::always_inline]] void release();

    [[nodiscard]] std::string_view path() const { return {path_, length_}; }

    // For an open that may have created or truncated. A handle that only reads has no call that
    // could report a loss, so its connection answers for that.
    void note_made();

    // Whether changes were lost that nobody has been told of. After this, somebody has.
    [[nodiscard]] bool take_loss();

    Connection* connection = nullptr;
    Rights rights = 0;
    std::uint64_t flags = 0; // of the open
    std::uint64_t identity = 0;
    std::uint64_t generation = 0;
    l4::ThreadId top{};       // the connection's server when the handle was last opened
    std::uint64_t losses = 0; // the connection's, when the handle last had nothing to lose

    struct State {
        bool changed = false; // since the last flush
        bool lost = false;
        bool orphan = false; // no path leads to the file
        bool mapped = false; // a FileMapping's: it changes without a call, and a fault can't fail
        bool locked = false; // it holds advisory locks, which end with their server
        bool lent = false;   // it has delegated
        std::uint16_t pins = 0;
    } state;

private:
    friend class Connection;

    [[gnu::always_inline]] static Provenance& take(Connection& connection);
    [[gnu::always_inline]] void link(Connection& to);
    [[gnu::always_inline]] void unlink();
    void set_path(std::string_view directory, std::string_view path);

    static inline Provenance* first_free_ = nullptr;

    Provenance* next_ = nullptr;
    Provenance** link_ = nullptr; // what points to this one
    char* path_ = nullptr;
    std::size_t length_ = 0;
    std::size_t capacity_ = 0;
};

// One `on` of this task, for one principal. It lives as long as any handle that came from it.
class Connection {
public:
    // Gives the provenance of the connection's own handle.
    [[nodiscard]] static Provenance& make(std::size_t on, task::Principal principal,
                                          const task::Connection& made);

    [[nodiscard]] const task::Location& location() const { return location_; }
    [[nodiscard]] std::size_t on() const { return on_; }
    [[nodiscard]] task::Principal principal() const { return principal_; }
    [[nodiscard]] bool is_root(const Provenance& provenance) const { return &provenance == root_; }

    // Waits for the server, and brings location() up to date.
    [[nodiscard]] Result<void> locate();

    // The capability to what the `on` names. It is a new one if it was found dead.
    [[nodiscard]] Result<FileId> capability();
    [[nodiscard]] bool has_capability() const { return capability_.server != 0; }
    [[nodiscard]] const FileId& known_capability() const { return capability_; }
    void found_dead(const FileId& capability);

    // The connection's own handle is closing, or giving away, the capability `base`.
    void release_root(const FileId& base);

    // What this task did to names. Paths are from the directory beside them.
    static void removed(const Provenance& directory, std::string_view path);
    static void renamed(const Anchor& directory, std::string_view path, const Anchor& new_directory,
                        std::string_view new_path);
    static void swapped(const Anchor& directory, std::string_view path, const Anchor& new_directory,
                        std::string_view new_path);

    // The top server hides the deaths of those below it, and reports what they lost of the changes
    // that it passed on. Of those that went round it, this task must find out by itself.
    void note_bypass() { bypassed_ = true; }
    [[nodiscard]] bool is_bypassed() const { return bypassed_; }

    // For a change that no open handle answers for.
    void note_change() { changed_ = true; }
    [[nodiscard]] bool has_changes() const { return changed_; }
    void flushed_all();

    // As Provenance::take_loss, for all changes through this connection.
    [[nodiscard]] bool take_loss();

private:
    friend class Provenance;

    Connection(std::size_t on, task::Principal principal, const task::Connection& made)
        : on_(on), principal_(principal), capability_(made.id), location_(made.location) {}

    static void move(const Anchor& directory, std::string_view path, const Anchor& new_directory,
                     std::string_view new_path, bool swaps);
    void update(const task::Location& location);
    void end();

    std::size_t on_;
    task::Principal principal_;
    FileId capability_;
    task::Location location_;
    Provenance* first_ = nullptr;
    const Provenance* root_ = nullptr;
    bool changed_ = false;
    bool lost_ = false;
    bool bypassed_ = false;
};

inline void Provenance::link(Connection& to) {
    connection = &to;
    link_ = &to.first_;
    next_ = to.first_;
    to.first_ = this;
    if (next_ != nullptr) {
        next_->link_ = &next_;
    }
}

inline void Provenance::unlink() {
    *link_ = next_;
    if (next_ != nullptr) {
        next_->link_ = link_;
    }
}

inline Provenance& Provenance::take(Connection& connection) {
    Provenance& taken = first_free_ != nullptr ? *first_free_ : *new Provenance;
    first_free_ = taken.next_;
    taken.link(connection);
    taken.top = connection.location_.thread;
    taken.losses = connection.location_.losses;
    taken.state = {};
    return taken;
}

inline Provenance& Provenance::make(const Provenance& parent, std::string_view path) {
    Provenance& made = take(*parent.connection);
    if (parent.length_ == 0 && path.size() - 1 < made.capacity_) [[likely]] {
        made.length_ = path.size();
        std::memcpy(made.path_, path.data(), path.size());
    } else {
        made.state.orphan = parent.state.orphan;
        made.set_path(parent.path(), path);
    }
    return made;
}

inline void Provenance::release() {
    unlink();
    next_ = first_free_;
    first_free_ = this;
    connection->changed_ |= state.changed;
    if (connection->first_ == nullptr) [[unlikely]] {
        connection->end();
    }
}

} // namespace fs
