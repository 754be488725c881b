#include "servers/scratch/pool.h"

namespace scratch {
namespace {

constexpr std::size_t chunk_size = 1 << 20;

constexpr std::size_t units_for(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit;
}

} // namespace

struct alignas(16) Cells::Block {
    Block* previous = nullptr; // among those with room
    Block* next = nullptr;
    void* returned = nullptr; // a list, through the cells' first words
    std::uint32_t used = 0;
};

// A page must be aligned as a block, to be cut up in its turn.
Cells::Cells(std::size_t block_size, std::size_t cell_size)
    : block_size_(block_size), cell_size_(cell_size),
      first_(cell_size == page_size ? page_size : sizeof(Block)) {}

void Cells::enlist(Block& block) {
    block.previous = nullptr;
    block.next = std::exchange(with_room_, &block);
    if (block.next != nullptr) {
        block.next->previous = &block;
    }
}

void Cells::delist(Block& block) {
    (block.previous != nullptr ? block.previous->next : with_room_) = block.next;
    if (block.next != nullptr) {
        block.next->previous = block.previous;
    }
}

void Cells::add_block(void* memory) {
    enlist(*new (memory) Block);
    free_ += per_block();
}

void* Cells::take() {
    Block& block = *with_room_;
    void* cell = block.returned;
    if (cell != nullptr) {
        block.returned = *static_cast<void**>(cell);
    } else { // Then those in use are the first ones.
        cell = reinterpret_cast<std::byte*>(&block) + first_ + block.used * cell_size_;
    }
    --free_;
    if (++block.used == per_block()) {
        delist(block);
    }
    return cell;
}

void* Cells::give_back(void* cell, std::size_t kept) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(cell) & (block_size_ - 1);
    Block& block = *reinterpret_cast<Block*>(static_cast<std::byte*>(cell) - offset);
    block.returned = new (cell) void*(block.returned);
    ++free_;
    if (block.used-- == per_block()) {
        enlist(block);
    }
    if (block.used != 0 || free_ < per_block() + kept) {
        return nullptr;
    }
    delist(block);
    free_ -= per_block();
    return &block;
}

// Each chunk's header takes a page.
Pool::Pool(volume::Environment& environment, std::size_t size)
    : environment_(environment), limit_(size / page_size - units_for(size, chunk_size)),
      pages_(chunk_size, page_size) {
    for (std::size_t size = 0; Cells & cells : cells_) {
        cells = Cells(page_size, size += grain);
    }
}

Pool::~Pool() {
    for (std::byte* chunk : chunks_) {
        environment_.return_memory({chunk, chunk_size});
    }
}

bool Pool::is_overdrawn() {
    if (used_ <= limit_ && pages_.free() < step_pages) {
        if (const fs::Bytes chunk = environment_.borrow_memory(chunk_size); !chunk.empty()) {
            chunks_.insert(chunk.data());
            pages_.add_block(chunk.data());
        }
    }
    return used_ > limit_ || pages_.free() < step_pages;
}

void* Pool::allocate(std::size_t size) {
    if (size == page_size) {
        ++used_;
        return pages_.take();
    }
    Cells& cells = cells_[(size - 1) / grain];
    if (cells.free() == 0) {
        cells.add_block(allocate(page_size));
    }
    return cells.take();
}

void Pool::release(void* memory, std::size_t size) {
    if (size != page_size) {
        if (void* page = cells_[(size - 1) / grain].give_back(memory, 0)) {
            release(page, page_size);
        }
        return;
    }
    --used_;
    // A chunk's worth stays, so that a file which comes and goes doesn't move one each time.
    if (auto* chunk = static_cast<std::byte*>(pages_.give_back(memory, pages_.per_block()))) {
        chunks_.erase(chunk);
        environment_.return_memory({chunk, chunk_size});
    }
}

} // namespace scratch
