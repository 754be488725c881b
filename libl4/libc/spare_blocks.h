// Small blocks that were deleted, kept for the next `new` of their size. A request to a server
// makes and drops a few small objects, and malloc and free take ten times the instructions of this.
//
// Every block comes from malloc, so any of them may go to free instead. A thread that finds another
// one in here doesn't wait: it gets no block, or keeps its own.
#pragma once

#include <array>
#include <cstddef>

namespace libc {

class SpareBlocks {
public:
    static constexpr std::size_t max_size = 1016;
    static constexpr std::size_t max_spares = 16; // of one size

    // What to ask of malloc, so that the block suits every size in its class. malloc's own sizes
    // are these, so nothing is wasted.
    static constexpr std::size_t rounded(std::size_t size) {
        return size <= max_size ? class_of(size) * step + step / 2 : size;
    }

    // Null if there is none.
    [[nodiscard]] void* take(std::size_t size) {
        if (size > max_size || !enter()) [[unlikely]] {
            return nullptr;
        }
        Class& spares = classes_[class_of(size)];
        Block* block = spares.first;
        if (block != nullptr) [[likely]] {
            spares.first = block->next;
            --spares.count;
        }
        leave();
        return block;
    }

    // False if the block is still the caller's.
    [[nodiscard]] bool keep(void* memory, std::size_t size) {
        if (size > max_size || !enter()) [[unlikely]] {
            return false;
        }
        Class& spares = classes_[class_of(size)];
        const bool has_room = spares.count < max_spares;
        if (has_room) [[likely]] {
            auto* block = static_cast<Block*>(memory);
            block->next = spares.first;
            spares.first = block;
            ++spares.count;
        }
        leave();
        return has_room;
    }

    // Hands every block to `release`.
    void drain(void (*release)(void*)) {
        for (std::size_t size = step / 2; size <= max_size; size += step) {
            while (void* block = take(size)) {
                release(block);
            }
        }
    }

private:
    static constexpr std::size_t step = 16;

    struct Block {
        Block* next;
    };
    struct Class {
        Block* first = nullptr;
        std::size_t count = 0;
    };

    static constexpr std::size_t class_of(std::size_t size) { return (size + step / 2 - 1) / step; }

    bool enter() { return !__atomic_test_and_set(&busy_, __ATOMIC_ACQUIRE); }
    void leave() { __atomic_clear(&busy_, __ATOMIC_RELEASE); }

    std::array<Class, max_size / step + 1> classes_{};
    bool busy_ = false;
};

} // namespace libc
