// What a volume says of how it was left. All of it lies in the flags of the two boot sectors, which
// no checksum covers.
//
// The dirty flag doesn't say who set it. So this server also *signs* a volume that it finds clean
// and without lost clusters: it sets ClearToZero, the flag that the specification has every system
// clear before its first change.
//
// Not all systems do. So the signature covers only as many lost clusters as its *allowance* says.
// That is none, unless the backup boot sector's flags, which all systems must treat as stale, have:
//
//   bits 0 to 3     0xa, like the main ones
//   bits 4 to 8     e - 1: fewer than 2^e clusters are lost
//   bits 9 to 15    the number of taken clusters, divided by 2^e, give or take 2, modulo 128
//
// The last part keeps an allowance from counting once others have filled or emptied the volume.
#pragma once

#include "servers/exfat/layout/geometry.h"

namespace exfat {

class Marks {
public:
    Marks(Device& device, const Geometry& geometry)
        : device_(device), backup_offset_(Offset{region_sectors} * geometry.sector_size) {}

    [[nodiscard]] Result<void> read() {
        TRY(device_.read(0, bytes_of(main_)));
        can_sign_ = device_.read(backup_offset_, bytes_of(backup_)) &&
                    backup_.name == BootSector::own_name && backup_.serial == main_.serial;
        idle_flags_ = has_allowance() ? 0 : backup_.flags;
        return {};
    }

    [[nodiscard]] bool is_dirty() const { return (main_.flags & BootSector::dirty) != 0; }
    [[nodiscard]] bool can_sign() const { return can_sign_; }
    [[nodiscard]] bool is_signed() const {
        return can_sign_ && (main_.flags & signature) == signature;
    }
    // How many clusters may be lost, if `taken` are taken.
    [[nodiscard]] std::uint64_t allowance(std::uint64_t taken) const {
        const unsigned bits = (backup_.flags >> 4 & 31) + 1;
        const std::uint64_t drift = (taken >> bits) - (backup_.flags >> 9);
        return has_allowance() && (drift + 2) % 128 <= 4 ? (std::uint64_t{1} << bits) - 1 : 0;
    }

    // Neither of these flushes. This one says whether it had anything to write.
    [[nodiscard]] Result<bool> write_allowance(std::uint64_t lost, std::uint64_t taken) {
        const unsigned bits = std::min<unsigned>(std::bit_width(lost), 32);
        const auto flags = static_cast<std::uint16_t>(
            lost == 0 ? idle_flags_ : signature | (bits - 1) << 4 | taken >> bits << 9);
        if (!can_sign_ || std::exchange(backup_.flags, flags) == flags) {
            return false;
        }
        TRY(device_.write(backup_offset_, bytes_of(backup_)));
        return true;
    }
    [[nodiscard]] Result<void> write_state(bool dirty, bool with_signature, std::uint8_t percent) {
        main_.flags &= ~signature;
        main_.flags |= (dirty ? BootSector::dirty : 0) | (with_signature ? signature : 0);
        main_.percent_in_use = percent;
        return device_.write(0, bytes_of(main_));
    }

private:
    static constexpr std::uint16_t signature = BootSector::dirty | BootSector::clear_to_zero;

    [[nodiscard]] bool has_allowance() const { return (backup_.flags & 15) == signature; }

    Device& device_;
    const Offset backup_offset_;
    BootSector main_{};
    BootSector backup_{};
    std::uint16_t idle_flags_ = 0;
    bool can_sign_ = false;
};

} // namespace exfat
