// Which of a directory's slots are free, and where the first run of a given length is.
#pragma once

#include <optional>
#include <vector>

#include "libfs/volume/dos/heap.h"

namespace dos {

struct SlotRange {
    std::uint32_t first = 0;
    std::uint32_t count = 0;

    [[nodiscard]] std::uint32_t end() const { return first + count; }
    [[nodiscard]] std::uint32_t last() const { return end() - 1; }
    [[nodiscard]] bool in_one_atom() const { return first / atom_slots == last() / atom_slots; }
};

class SlotMap {
public:
    [[nodiscard]] std::uint32_t size() const { return size_; }

    // Adds free slots at the end.
    void grow(std::uint32_t count);
    void take(SlotRange range) { mark(range, false); }
    void give_back(SlotRange range) { mark(range, true); }

    // In bytes.
    [[nodiscard]] std::size_t weight() const { return 2 * free_.size() * sizeof(std::uint16_t); }

    // Takes logarithmic time, but for the first call.
    [[nodiscard]] std::optional<SlotRange> find_in_one_atom(std::uint32_t count);
    // Takes linear time.
    [[nodiscard]] std::optional<SlotRange> find_across_atoms(std::uint32_t count) const;

private:
    void mark(SlotRange range, bool free);
    void summarize(std::size_t atom);

    std::uint32_t size_ = 0;
    // A bit for each free slot of an atom. The length is a power of two.
    std::vector<std::uint16_t> free_;
    // A binary tree in heap order. Each leaf has the longest free run of an atom, and each other
    // node the greater of its children's. It is empty until a search needs it.
    std::vector<std::uint8_t> longest_;
};

} // namespace dos
