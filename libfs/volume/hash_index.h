// A hash table from the hash of a key to the places that may hold it, such as the slots of a
// directory. It keeps no keys, and a hash may have several values. It probes linearly.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace volume {

class HashIndex {
public:
    void insert(std::uint32_t hash, std::uint32_t value) {
        if (++count_ * 8 > cells_.size() * 5) {
            mask_ = mask_ * 2 + 1;
            for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(cells_.size() * 2))) {
                if (cell.value != vacant) {
                    place(cell);
                }
            }
        }
        place({hash, value});
    }

    // The pair must be there.
    void erase(std::uint32_t hash, std::uint32_t value) {
        std::size_t hole = wrap(hash);
        while (cells_[hole].hash != hash || cells_[hole].value != value) {
            hole = wrap(hole + 1);
        }
        // A later cell moves into the hole if its probe passed over it.
        for (std::size_t at = wrap(hole + 1); cells_[at].value != vacant; at = wrap(at + 1)) {
            if (wrap(at - cells_[at].hash) >= wrap(at - hole)) {
                cells_[hole] = cells_[at];
                hole = at;
            }
        }
        cells_[hole] = {};
        --count_;
    }

    // The first value that `probe` would visit.
    [[nodiscard]] std::optional<std::uint32_t> first(std::uint32_t hash) const {
        std::optional<std::uint32_t> found;
        probe(hash, [&](std::uint32_t value) { return (found = value).has_value(); });
        return found;
    }

    [[nodiscard]] bool contains(std::uint32_t hash, std::uint32_t value) const {
        bool found = false;
        probe(hash, [&](std::uint32_t each) { return found = each == value; });
        return found;
    }

    // Calls `visit(value)` for each candidate, until it returns true.
    template <typename Visit>
    void probe(std::uint32_t hash, Visit visit) const {
        for (std::size_t at = wrap(hash); cells_[at].value != vacant; at = wrap(at + 1)) {
            if (cells_[at].hash == hash && visit(cells_[at].value)) {
                return;
            }
        }
    }

    [[nodiscard]] std::vector<std::uint32_t> hashes() const {
        std::vector<std::uint32_t> all(count_);
        auto next = all.begin();
        for (const Cell& cell : cells_) {
            if (cell.value != vacant) {
                *next++ = cell.hash;
            }
        }
        return all;
    }

    // In bytes.
    [[nodiscard]] std::size_t weight() const { return cells_.size() * sizeof(Cell); }

private:
    static constexpr std::uint32_t vacant = 0xffffffff;

    struct Cell {
        std::uint32_t hash = 0;
        std::uint32_t value = vacant;
    };

    [[nodiscard]] std::size_t wrap(std::size_t index) const { return index & mask_; }

    void place(Cell cell) {
        std::size_t at = wrap(cell.hash);
        while (cells_[at].value != vacant) {
            at = wrap(at + 1);
        }
        cells_[at] = cell;
    }

    std::vector<Cell> cells_ = std::vector<Cell>(8);
    std::size_t mask_ = cells_.size() - 1;
    std::size_t count_ = 0;
};

} // namespace volume
