#include "servers/fat/marks.h"

#include <cstddef>

namespace fat {
namespace {

constexpr std::uint8_t signature_mask = 0xfc;

} // namespace

// A boot sector from before DOS 4 has no state byte, and then only a successor learns of it.
Result<std::uint8_t> Marks::get(Offset offset) {
    std::uint8_t byte = keepsake_.state;
    if (offset != 0) {
        TRY(device_.read(offset, bytes_of(byte)));
    }
    return byte;
}

Result<void> Marks::put(Offset offset, std::uint8_t mask, std::uint8_t bits) {
    const auto byte = static_cast<std::uint8_t>((TRY(get(offset)) & ~mask) | bits);
    if (offset == 0) {
        keepsake_.state = byte;
        return {};
    }
    return device_.write(offset, bytes_of(byte));
}

Result<void> Marks::read() {
    // fsck.fat would find FAT32's boot sector different from its backup ever after.
    InfoSector info;
    const bool has_info = geometry_.info_offset != 0 &&
                          device_.read(geometry_.info_offset, bytes_of(info)) && info.valid();
    signature_offset_ =
        has_info ? geometry_.info_offset + offsetof(InfoSector, reserved) : geometry_.state_offset;
    const auto found = static_cast<Signature>(TRY(get(signature_offset_)) & signature_mask);
    signature_ = found == Signature::tidy || found == Signature::littered ? found : Signature::none;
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
    return put(signature_offset_, signature_mask, std::to_underlying(signature));
}

} // namespace fat
