// The cache of metadata blocks. A file's bytes never come here.
//
// A changed block stays until it is committed and then written to its place. Others go in the order
// of their last use, so a pointer to one is good until a hundred more have been used.
#pragma once

#include "servers/ext/journal/replay.h"
#include "servers/ext/storage/spans.h"
#include "servers/ext/storage/table.h"

namespace ext {

// What a block was checked to be. That is done once, and its checksum is renewed only at a commit.
enum class Role : std::uint8_t { unchecked, bitmap, extents, pointers, directory };

struct Link {
    Link* older = this;
    Link* newer = this;
};

struct Buffer : Link {
    Block number = 0;
    Buffer* chain = nullptr;
    std::unique_ptr<std::byte[]> bytes;
    Number owner = 0;          // the inode that it was checked for
    std::uint32_t logical = 0; // its place in that inode, if it holds names
    Role role = Role::unchecked;
    bool is_new = false;     // it is changed, and nothing on the device refers to it
    bool is_changed = false; // since the last commit
    bool is_logged = false;  // the journal has a later version than its place
    std::uint32_t index = 0; // in the list of those two

    template <typename T>
    [[nodiscard]] T* as(std::size_t offset = 0) const {
        return reinterpret_cast<T*>(&bytes[offset]);
    }
};

class Blocks {
public:
    Blocks(volume::Mount& mount, std::size_t block_size, Replay replay);

    // Reads the device, as it would be once the journal is replayed.
    [[nodiscard]] Result<void> read_through(Offset offset, Bytes bytes);
    [[nodiscard]] Replay& replay() { return replay_; }

    // If it is not cached, up to `ahead` more that follow it are read in the same request.
    [[nodiscard]] Result<Buffer*> get(Block number, Block ahead = 0);
    // A changed block whose old bytes don't matter. It is all zeros.
    [[nodiscard]] Buffer& make(Block number, Role role = Role::unchecked, Number owner = 0);
    // Comes before its bytes change.
    void change(Buffer& buffer) {
        if (!buffer.is_changed) {
            start_change(buffer);
        }
    }
    // The block was freed, so no version of it may be written any more.
    void forget(Block number);

    // Committing.
    [[nodiscard]] std::size_t changes() const { return changes_; }
    [[nodiscard]] std::size_t pinned() const { return pinned_.size(); }
    [[nodiscard]] std::vector<Buffer*> sorted(bool Buffer::* which) const;
    [[nodiscard]] const std::vector<Block>& revoked() const { return revoked_; }
    void note_logged();
    // All that was changed or logged is in its place.
    void note_written();

private:
    [[nodiscard]] Buffer& add(Block number);
    void start_change(Buffer& buffer);
    void note_use(Buffer& buffer);

    volume::Mount& mount_;
    const std::size_t block_size_;
    const std::size_t most_idle_;
    Replay replay_;
    Table<Buffer> table_;
    Link idle_; // a ring: its `newer` is the oldest
    std::vector<Buffer*> pinned_;
    std::size_t changes_ = 0;
    std::vector<Block> revoked_;
    std::vector<std::byte> ahead_;
};

} // namespace ext
