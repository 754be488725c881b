// All the memory of a volume, within its size.
//
// It is borrowed from the machine in chunks, which are cut into pages, and some of those into small
// cells. A page counts as used while any cell of it is, so no pattern of making and removing files
// can waste memory that isn't counted. Whatever falls empty goes back, a chunk to the machine.
//
// Containers can't be told that there is no memory, so allocate() never fails: the pool keeps
// enough in hand for one step, such as adding a name. After each step, ask is_overdrawn(), and if
// so undo the step.
#pragma once

#include <map>
#include <set>
#include <string>

#include "libfs/volume/environment.h"

namespace scratch {

constexpr std::size_t page_size = 4096;

// Cells of one size, in blocks that are aligned to their own size and start with a header.
class Cells {
public:
    Cells() = default;
    Cells(std::size_t block_size, std::size_t cell_size);

    [[nodiscard]] std::size_t free() const { return free_; }
    [[nodiscard]] std::size_t per_block() const { return (block_size_ - first_) / cell_size_; }

    void add_block(void* memory);
    // There must be a free one.
    [[nodiscard]] void* take();
    // Gives the cell's block if that is now empty and gone from here, which it is only if that
    // leaves `kept` cells free.
    [[nodiscard]] void* give_back(void* cell, std::size_t kept);

private:
    struct Block;

    void enlist(Block& block);
    void delist(Block& block);

    std::size_t block_size_ = 0;
    std::size_t cell_size_ = 0;
    std::size_t first_ = 0; // the offset of a block's first cell
    std::size_t free_ = 0;
    Block* with_room_ = nullptr;
};

class Pool {
public:
    static constexpr std::size_t max_cell = 512;
    static constexpr std::size_t step_pages = 32; // the most that one step may take

    Pool(volume::Environment& environment, std::size_t size);
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool();

    [[nodiscard]] std::size_t free_pages() const { return limit_ - used_; }
    // Whether it holds more than its size allows, or than the machine can spare. Ask it before the
    // first step too.
    [[nodiscard]] bool is_overdrawn();

    // `size` is page_size, or at most max_cell.
    [[nodiscard]] void* allocate(std::size_t size);
    void release(void* memory, std::size_t size);

private:
    static constexpr std::size_t grain = 16;

    volume::Environment& environment_;
    std::size_t limit_;
    std::size_t used_ = 0;
    std::set<std::byte*> chunks_;
    Cells pages_;
    std::array<Cells, max_cell / grain> cells_;
};

template <typename T>
struct Allocator {
    using value_type = T;

    Allocator(Pool& pool) : pool(&pool) {}
    template <typename Other>
    Allocator(const Allocator<Other>& other) : pool(other.pool) {}

    T* allocate(std::size_t count) { return static_cast<T*>(pool->allocate(count * sizeof(T))); }
    void deallocate(T* memory, std::size_t count) { pool->release(memory, count * sizeof(T)); }
    bool operator==(const Allocator&) const = default;

    Pool* pool;
};

template <typename Key, typename Value>
using Map = std::map<Key, Value, std::less<>, Allocator<std::pair<const Key, Value>>>;

// Of fewer than max_cell bytes.
using String = std::basic_string<char, std::char_traits<char>, Allocator<char>>;

} // namespace scratch
