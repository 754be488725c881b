// What a volume says of how it was left.
//
// Two dirty marks are standard: Linux looks at the one in the boot sector, and the specification at
// the one in the table. Neither says who set it. So this server also signs a volume that it finds
// clean and without lost clusters, for as long as it changes it. No repair frees anything on a
// volume that isn't signed.
//
// The signature is the upper six bits of a byte that other systems ignore: the first reserved one
// of FAT32's hint sector, or else the one that has the boot sector's dirty mark.
//
// Since they ignore it, it outlasts their repairs and changes. Those do rewrite FAT32's hints, so
// a copy of the hints follows the signature there, which counts only while the two agree.
#pragma once

#include "servers/fat/table.h"

namespace fat {

enum class Signature : std::uint8_t {
    none = 0,
    tidy = 0xb8,
    littered = 0xb4, // directories had slots that belong to nothing, so a repair leaves such slots
};

class Marks {
public:
    Marks(Device& device, std::uint8_t& kept_state, const Geometry& geometry, Table& table)
        : device_(device), kept_state_(kept_state), geometry_(geometry), table_(table) {}

    [[nodiscard]] Result<void> read();

    // As they were read.
    [[nodiscard]] bool any_dirty() const { return in_boot_sector_ || in_table_; }
    [[nodiscard]] bool all_dirty() const {
        return (in_boot_sector_ || geometry_.state_offset == 0) &&
               (in_table_ || geometry_.type == Type::fat12) && any_dirty();
    }
    [[nodiscard]] Signature signature() const { return signature_; }

    // None of these flushes.
    [[nodiscard]] Result<void> write_dirty(bool dirty);
    [[nodiscard]] Result<void> write_signature(Signature signature);
    [[nodiscard]] bool has_hints() const { return has_hints_; }
    [[nodiscard]] Result<void> write_hints(std::uint32_t free_clusters, Cluster next_free);

private:
    [[nodiscard]] Result<InfoSector> get_hints();
    [[nodiscard]] Result<void> put_signed(InfoSector info);
    [[nodiscard]] Result<std::uint8_t> get(Offset offset);
    [[nodiscard]] Result<void> put(Offset offset, std::uint8_t mask, std::uint8_t bits);

    Device& device_;
    std::uint8_t& kept_state_;
    const Geometry& geometry_;
    Table& table_;
    Signature signature_ = Signature::none;
    bool has_hints_ = false;
    bool in_boot_sector_ = false;
    bool in_table_ = false;
};

} // namespace fat
