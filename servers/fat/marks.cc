#include "servers/fat/marks.h"

#include <algorithm>
#include <bit>

namespace fat {
namespace {

constexpr std::uint8_t signature_mask = 0xfc;

using Seal = std::array<std::uint8_t, 8>;

Seal seal_of(const InfoSector& info) {
    return std::bit_cast<Seal>(std::array{info.free_clusters, info.next_free});
}

Signature signature_in(std::uint8_t byte) {
    const auto found = static_cast<Signature>(byte & signature_mask);
    return found == Signature::tidy || found == Signature::littered ? found : Signature::none;
}

} // namespace

// A boot sector from before DOS 4 has no state byte, and then only a successor learns of it.
Result<std::uint8_t> Marks::get(Offset offset) {
    std::uint8_t byte = kept_state_;
    if (offset != 0) {
        TRY(device_.read(offset, bytes_of(byte)));
    }
    return byte;
}

Result<void> Marks::put(Offset offset, std::uint8_t mask, std::uint8_t bits) {
    const auto byte = static_cast<std::uint8_t>((TRY(get(offset)) & ~mask) | bits);
    if (offset == 0) {
        kept_state_ = byte;
        return {};
    }
    return device_.write(offset, bytes_of(byte));
}

Result<InfoSector> Marks::get_hints() {
    InfoSector info;
    TRY(device_.read(geometry_.info_offset, bytes_of(info)));
    return info;
}

Result<void> Marks::put_signed(InfoSector info) {
    info.reserved[0] = std::to_underlying(signature_);
    std::ranges::copy(signature_ != Signature::none ? seal_of(info) : Seal{}, &info.reserved[1]);
    return device_.write(geometry_.info_offset, bytes_of(info));
}

Result<void> Marks::read() {
    // fsck.fat would find FAT32's boot sector different from its backup ever after.
    InfoSector info;
    has_hints_ = geometry_.info_offset != 0 &&
                 device_.read(geometry_.info_offset, bytes_of(info)) && info.valid();
    if (!has_hints_) {
        signature_ = signature_in(TRY(get(geometry_.state_offset)));
    } else if (std::ranges::equal(std::span(info.reserved).subspan<1, sizeof(Seal)>(),
                                  seal_of(info))) {
        signature_ = signature_in(info.reserved[0]);
    }
    in_boot_sector_ = (TRY(get(geometry_.state_offset)) & BootExtension::state_dirty) != 0;
    in_table_ = !TRY(table_.marked_clean());
    return {};
}

Result<void> Marks::write_dirty(bool dirty) {
    TRY(put(geometry_.state_offset, BootExtension::state_dirty,
            dirty ? BootExtension::state_dirty : 0));
    return table_.mark_clean(!dirty);
}

Result<void> Marks::write_signature(Signature signature) {
    signature_ = signature;
    return has_hints_ ? put_signed(TRY(get_hints()))
                      : put(geometry_.state_offset, signature_mask, std::to_underlying(signature));
}

Result<void> Marks::write_hints(std::uint32_t free_clusters, Cluster next_free) {
    InfoSector info = TRY(get_hints());
    info.free_clusters = free_clusters;
    info.next_free = std::to_underlying(next_free);
    return put_signed(info);
}

} // namespace fat
