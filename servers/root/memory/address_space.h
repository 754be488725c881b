// What a task may have mapped, block by block. A fault in a block maps all of it.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/startup.h>

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace root {

class AddressSpace {
public:
    AddressSpace() = default;
    AddressSpace(const AddressSpace&) = delete;
    AddressSpace& operator=(const AddressSpace&) = delete;
    ~AddressSpace() { clear(); }

    // Backs all of `pages` with zeroed memory, or none of them.
    [[nodiscard]] protocol::Result<void> allocate(task::Range pages, l4::Word rights);

    // Shows claimed physical memory, which outlives the task, and says where.
    task::Range attach(task::Range physical);

    // Drops the blocks that lie wholly inside `pages`.
    void release(task::Range pages);
    void clear() { release({0, ~l4::Word{0}}); }

    // Drops the writable blocks outside `kept`, and unmaps the others from every task.
    void clear_writable_but(task::Range kept);

    // In bytes, without what is attached.
    [[nodiscard]] l4::Word size() const { return size_; }

    // Takes over the blocks of `other`, none of which any task may have mapped.
    void inherit(AddressSpace& other) {
        blocks_.merge(other.blocks_);
        size_ += std::exchange(other.size_, 0);
    }

    // The block that answers a fault, if the task may make that access.
    [[nodiscard]] std::optional<l4::MapItem> mapping(l4::Word address, l4::Word access) const;

    // The task's bytes from `address` to the end of its block; none outside every block.
    [[nodiscard]] std::span<char> bytes_at(l4::Word address) const;

    // Their physical addresses, if the task has that access and the block is not just attached.
    [[nodiscard]] task::Range own_frames(l4::Word address, l4::Word access) const;

    // The range must be allocated.
    void write(l4::Word address, std::string_view bytes);

private:
    struct Block {
        l4::Fpage frames; // physical, with the task's rights
        bool owned;
    };
    using Blocks = std::map<l4::Word, Block>; // by address in the task

    [[nodiscard]] Blocks::const_iterator find(l4::Word address) const;

    Blocks blocks_;
    l4::Word size_ = 0;
    l4::Word next_attachment_ = task::layout::device.start;
};

} // namespace root
