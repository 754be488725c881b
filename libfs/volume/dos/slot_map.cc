#include "libfs/volume/dos/slot_map.h"

#include <algorithm>
#include <bit>

namespace dos {

void SlotMap::grow(std::uint32_t count) {
    const SlotRange added{size_, count};
    size_ += count;
    const std::size_t atoms = (size_ + atom_slots - 1) / atom_slots;
    if (atoms > free_.size()) {
        free_.resize(std::bit_ceil(atoms));
        longest_.clear();
    }
    give_back(added);
}

void SlotMap::mark(SlotRange range, bool free) {
    for (std::uint32_t slot = range.first; slot < range.end();) {
        const std::uint32_t count = std::min(range.end() - slot, atom_slots - slot % atom_slots);
        const std::uint32_t bits = ((1U << count) - 1) << slot % atom_slots;
        std::uint16_t& atom = free_[slot / atom_slots];
        atom = static_cast<std::uint16_t>(free ? atom | bits : atom & ~bits);
        if (!longest_.empty()) {
            summarize(slot / atom_slots);
        }
        slot += count;
    }
}

void SlotMap::summarize(std::size_t atom) {
    std::uint8_t longest = 0;
    for (std::uint32_t bits = free_[atom]; bits != 0;) {
        bits >>= std::countr_zero(bits);
        const auto run = static_cast<std::uint8_t>(std::countr_zero(~bits));
        longest = std::max(longest, run);
        bits >>= run;
    }
    for (std::size_t node = free_.size() + atom; node > 0 && longest_[node] != longest; node /= 2) {
        longest_[node] = longest;
        longest = std::max(longest, longest_[node ^ 1]);
    }
}

std::optional<SlotRange> SlotMap::find_in_one_atom(std::uint32_t count) {
    if (longest_.empty()) {
        longest_.resize(2 * free_.size());
        for (std::size_t atom = 0; atom < free_.size(); ++atom) {
            summarize(atom);
        }
    }
    if (longest_.empty() || longest_[1] < count) {
        return std::nullopt;
    }
    std::size_t node = 1;
    while (node < free_.size()) {
        node = longest_[2 * node] >= count ? 2 * node : 2 * node + 1;
    }
    const auto atom = static_cast<std::uint32_t>(node - free_.size());
    std::uint32_t starts = free_[atom];
    for (std::uint32_t length = 1; length < count; ++length) {
        starts &= starts >> 1;
    }
    return SlotRange{atom * atom_slots + std::countr_zero(starts), count};
}

std::optional<SlotRange> SlotMap::find_across_atoms(std::uint32_t count) const {
    std::uint32_t before = 0; // free slots that end where this atom starts
    for (std::uint32_t atom = 0; atom < free_.size(); ++atom) {
        const std::uint32_t at_start = std::countr_one(free_[atom]);
        if (before + at_start >= count) {
            return SlotRange{atom * atom_slots - before, count};
        }
        before = at_start == atom_slots ? before + atom_slots : std::countl_one(free_[atom]);
    }
    return std::nullopt;
}

} // namespace dos
