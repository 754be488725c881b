// Reads a directory from the device, and tells what its slots are. It judges nothing.
#pragma once

#include <optional>

#include "libfs/volume/dos/slot_map.h"
#include "servers/exfat/layout/entry_set.h"
#include "servers/exfat/layout/geometry.h"

namespace exfat {

// Reads bytes of a chain. Those beyond the device's end are zeros, and it gives how many come
// before the first of these.
[[nodiscard]] Result<std::size_t> read_present(Device& device, const Geometry& geometry,
                                               const Chain& chain, Offset offset, Bytes bytes);

[[nodiscard]] inline Offset position_of(const Geometry& geometry, const Chain& chain,
                                        std::uint32_t slot) {
    return chain.extent_at(geometry, Offset{slot} * slot_size).offset;
}

struct Found {
    enum class Kind : std::uint8_t {
        file,    // or directory
        hidden,  // the same, behind the end mark
        benign,  // such as a volume's GUID
        volume,  // the bitmap, the up-case table or the label
        stray,   // a secondary slot of no set
        remnant, // a stream slot of no whole set, with the primary and names that adjoin it
        broken,  // a set that doesn't add up, or a slot of an unknown kind that must be understood
    };

    Kind kind;
    SlotRange slots;
    SetView set; // good until the next call
};

class Scanner {
public:
    enum class Reach : std::uint8_t { to_end_mark, all, remnants };

    // The chain must outlive it.
    Scanner(Device& device, const Geometry& geometry, const Chain& chain, Reach reach)
        : device_(device), geometry_(geometry), chain_(chain), reach_(reach),
          size_(std::min(geometry.bytes_in(chain), max_directory_size) / slot_size), end_(size_),
          present_(size_) {}

    [[nodiscard]] std::uint32_t size() const { return size_; }
    // Nothing, in the end.
    [[nodiscard]] Result<std::optional<Found>> next();

    [[nodiscard]] bool is_behind_end() const { return at_ > end_; }

    // These hold once all is read. The end is the first end mark, or else the size.
    [[nodiscard]] std::uint32_t end() const { return end_; }
    [[nodiscard]] bool has_rubbish() const { return has_rubbish_; } // behind the end
    [[nodiscard]] bool is_cut_short() const { return present_ < size_; }
    [[nodiscard]] bool lacks_end() const { return is_cut_short() && end_ >= present_; }

private:
    // Fewer, if the directory ends before.
    [[nodiscard]] Result<SetView> view(std::uint32_t count);
    [[nodiscard]] Result<std::optional<Found>> classify(Slot slot);
    [[nodiscard]] bool pass_missing();

    Device& device_;
    const Geometry& geometry_;
    const Chain& chain_;
    const Reach reach_;
    const std::uint32_t size_;
    std::uint32_t end_;
    std::uint32_t present_;
    std::uint32_t at_ = 0;
    std::uint32_t window_start_ = 0;
    Set window_;
    bool has_rubbish_ = false;
};

} // namespace exfat
