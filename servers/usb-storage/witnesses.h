// Digests of a few sectors as they were last read or written. A reset makes a reader forget that
// its card was changed, and many sticks look alike, so after one these are read again.
#pragma once

#include <algorithm>
#include <array>

#include "libfs/driver/digest.h"

namespace usb_storage {

class Witnesses {
public:
    struct Witness {
        std::uint64_t sector;
        std::uint64_t digest; // 0 if there is none
    };

    // Before a write, which may then happen in whole, in part or not at all.
    void forget(std::uint64_t sector, std::uint64_t count) {
        for (Witness& witness : all_) {
            witness.digest = witness.sector - sector < count ? 0 : witness.digest;
        }
    }

    // Forgets a sector that can't be read any more, unless no other witness would be left.
    [[nodiscard]] bool excuse(std::uint64_t sector) {
        const bool has_others = std::ranges::any_of(all_, [sector](const Witness& each) {
            return each.digest != 0 && each.sector != sector;
        });
        forget(sector, has_others ? 1 : 0);
        return has_others;
    }

    void note(bool is_written, std::uint64_t sector, fs::ConstBytes data, std::size_t sector_size) {
        set(all_[first_sectors + (is_written ? 1 : 0)], sector, data);
        for (; sector < first_sectors && !data.empty();
             data = data.subspan(sector_size), ++sector) {
            set(all_[sector], sector, data);
        }
    }

    [[nodiscard]] std::span<const Witness> all() const { return all_; }

    [[nodiscard]] static std::uint64_t digest_of(fs::ConstBytes sector) {
        return driver::digest(sector.first(512));
    }

private:
    // They hold the identifiers of partition tables and volumes.
    static constexpr std::size_t first_sectors = 4;

    // The server may die between any two of these.
    static void set(volatile Witness& witness, std::uint64_t sector, fs::ConstBytes data) {
        witness.digest = 0;
        witness.sector = sector;
        witness.digest = digest_of(data);
    }

    std::array<Witness, first_sectors + 2> all_; // then the last that was read, and written
};

} // namespace usb_storage
