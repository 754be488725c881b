// A file, directory or link, as it is known in memory. A format derives its own nodes from this.
#pragma once

#include "libfs/volume/environment.h"

namespace volume {

struct Place;

// Whoever serves an open node to others, and may have let them reach its bytes directly.
class Presenter {
public:
    // Comes before any byte of the range stops being the file's, or moves on the device.
    virtual void take_routes_back(Extent range) = 0;
    // The same from within Format::write, for a format that writes to new blocks. Trays stay, since
    // the write may be taking one in.
    virtual void note_moving(Extent range) { take_routes_back(range); }
    // Comes before the file's time is used. It answers with Volume::note_written.
    virtual void report_writes() = 0;
    // Comes after each change of the node's attributes, and so of a directory's entries.
    virtual void attributes_changed() {}
    // Of a directory: comes before the attributes of an entry change, or it is opened to change.
    virtual void entry_may_change(const Place& /*entry*/) {}
    // Whether a server stands on the file, and counts on its bytes staying its own.
    [[nodiscard]] virtual bool bears_server() const { return false; }

protected:
    ~Presenter() = default;
};

constexpr Extent whole_file{0, fs::max_offset};

// The format owns its nodes, and has only one for a file, however many names that has. A node stays
// at its address until Format::destroy, Format::evict or Format::shed.
class Node {
public:
    Node() = default;
    Node(std::uint32_t kind, std::uint64_t number) : number(number), kind(kind) {}
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;

    Presenter* presenter = nullptr; // the library's

    // The format sets these two. They become the attributes `identity` and `kind`.
    std::uint64_t number = 0; // not 0, below 2^identity_bits, and no other node's
    std::uint8_t kind = protocol::kind_absent;

    // The library keeps the rest.
    bool removed = false;               // it has lost its last name, but is still open
    bool out_of_place : 1 = false;      // see identities.h
    bool lacks_default_acl : 1 = false; // as far as is known

    // For a format that shows several trees, which sets them.
    bool joins_trees : 1 = false; // it is the directory that holds those
    bool is_frozen = false;       // it is that, or its tree is read-only

    [[nodiscard]] bool is_file() const { return kind == protocol::kind_file; }
    [[nodiscard]] bool is_directory() const { return kind == protocol::kind_directory; }
    [[nodiscard]] bool is_link() const { return kind == protocol::kind_symbolic_link; }
    [[nodiscard]] bool is_mounted() const {
        return presenter != nullptr && presenter->bears_server();
    }
    [[nodiscard]] bool is_held() const { return holds_ != 0; }
    [[nodiscard]] bool is_open() const { return holds_ > (cache_index_ != 0 ? 1 : 0); }

    // The directory that names this directory. The library sets it for one that is made or moved,
    // and a writable format for one that it reads from the device. A format whose files live in
    // their directory's memory sets it for those too: the parent of a held node is never evicted.
    [[nodiscard]] Node* parent() const { return parent_; }
    // Whether `directory` is this one, or lies beneath it.
    [[nodiscard]] bool contains(const Node& directory) const {
        const Node* above = &directory;
        while (above != nullptr && above != this) {
            above = above->parent_;
        }
        return above != nullptr;
    }
    void set_parent(Node* parent) {
        if (holds_ != 0) {
            count_in_parent(-1);
            parent_ = parent;
            count_in_parent(1);
        }
        parent_ = parent;
    }

private:
    friend class Cache;

    void count_in_parent(int change) {
        if (parent_ != nullptr) {
            parent_->held_children_ += change;
        }
    }

    std::uint32_t holds_ = 0; // by those who opened it, and by the cache
    std::uint32_t held_children_ = 0;
    std::uint32_t cache_index_ = 0;
    Node* parent_ = nullptr;
};

} // namespace volume
