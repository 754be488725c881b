#include "servers/ext/layout/superblock.h"

#include <algorithm>
#include <bit>

namespace ext {
namespace {

struct Feature {
    std::uint32_t bit;
    std::string_view name;
};

constexpr std::uint32_t ext3_incompatible =
    EXT2_FEATURE_INCOMPAT_FILETYPE | EXT2_FEATURE_INCOMPAT_META_BG | EXT3_FEATURE_INCOMPAT_RECOVER;
constexpr std::uint32_t ext3_read_only =
    EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE;

constexpr std::uint32_t writable_incompatible =
    ext3_incompatible | EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_64BIT |
    EXT4_FEATURE_INCOMPAT_FLEX_BG | EXT4_FEATURE_INCOMPAT_CSUM_SEED |
    EXT4_FEATURE_INCOMPAT_LARGEDIR | EXT4_FEATURE_INCOMPAT_INLINE_DATA;
constexpr std::uint32_t readable_incompatible =
    writable_incompatible | EXT4_FEATURE_INCOMPAT_MMP | EXT4_FEATURE_INCOMPAT_EA_INODE |
    EXT4_FEATURE_INCOMPAT_ENCRYPT | EXT4_FEATURE_INCOMPAT_CASEFOLD;
constexpr std::uint32_t writable_read_only =
    ext3_read_only | EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_GDT_CSUM |
    EXT4_FEATURE_RO_COMPAT_DIR_NLINK | EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE |
    EXT4_FEATURE_RO_COMPAT_BIGALLOC | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM |
    EXT4_FEATURE_RO_COMPAT_ORPHAN_PRESENT;

constexpr std::array incompatible_names = {
    Feature{EXT2_FEATURE_INCOMPAT_COMPRESSION, "compression"},
    Feature{EXT3_FEATURE_INCOMPAT_JOURNAL_DEV, "journal_dev"},
    Feature{EXT4_FEATURE_INCOMPAT_MMP, "mmp"},
    Feature{EXT4_FEATURE_INCOMPAT_EA_INODE, "ea_inode"},
    Feature{EXT4_FEATURE_INCOMPAT_DIRDATA, "dirdata"},
    Feature{EXT4_FEATURE_INCOMPAT_ENCRYPT, "encrypt"},
    Feature{EXT4_FEATURE_INCOMPAT_CASEFOLD, "casefold"},
};
constexpr std::array read_only_names = {
    Feature{EXT4_FEATURE_RO_COMPAT_HAS_SNAPSHOT, "snapshot"},
    Feature{EXT4_FEATURE_RO_COMPAT_QUOTA, "quota"},
    Feature{EXT4_FEATURE_RO_COMPAT_REPLICA, "replica"},
    Feature{EXT4_FEATURE_RO_COMPAT_READONLY, "read-only"},
    Feature{EXT4_FEATURE_RO_COMPAT_PROJECT, "project"},
    Feature{EXT4_FEATURE_RO_COMPAT_SHARED_BLOCKS, "shared_blocks"},
    Feature{EXT4_FEATURE_RO_COMPAT_VERITY, "verity"},
};

// As dumpe2fs lists them, each after a space.
std::string name_features(std::uint32_t bits, std::span<const Feature> known, char letter) {
    std::string names;
    for (; bits != 0; bits &= bits - 1) {
        const int index = std::countr_zero(bits);
        const auto found = std::ranges::find(known, 1U << index, &Feature::bit);
        names += ' ';
        names += found != known.end() ? std::string(found->name)
                                      : std::string("FEATURE_") + letter + std::to_string(index);
    }
    return names;
}

// What the library takes on trust.
bool has_sound_geometry(Superblock& super) {
    constexpr unsigned most_block_bits = EXT2_MAX_BLOCK_LOG_SIZE - EXT2_MIN_BLOCK_LOG_SIZE;
    constexpr unsigned most_cluster_bits = EXT2_MAX_CLUSTER_LOG_SIZE - EXT2_MIN_CLUSTER_LOG_SIZE;
    if (super.s_log_block_size > most_block_bits || super.s_log_cluster_size > most_cluster_bits ||
        super.s_log_cluster_size < super.s_log_block_size) {
        return false;
    }
    const unsigned ratio_bits = super.s_log_cluster_size - super.s_log_block_size;
    const std::uint32_t bits_in_block = EXT2_BLOCK_SIZE(&super) * 8;
    const auto fits_bitmap = [&](std::uint32_t count) {
        return count != 0 && count % 8 == 0 && count <= bits_in_block;
    };
    return fits_bitmap(super.s_clusters_per_group) && fits_bitmap(super.s_inodes_per_group) &&
           Block{super.s_clusters_per_group} << ratio_bits == super.s_blocks_per_group &&
           super.s_first_data_block == (super.s_log_cluster_size == 0 ? 1 : 0) &&
           ext2fs_blocks_count(&super) <= fs::max_offset / EXT2_BLOCK_SIZE(&super) &&
           EXT2_FIRST_INO(&super) >= EXT2_GOOD_OLD_FIRST_INO &&
           EXT2_FIRST_INO(&super) <= super.s_inodes_count &&
           (ratio_bits == 0 || ext2fs_has_feature_extents(&super) != 0);
}

} // namespace

Explained<void> check_readable(Superblock& super, std::size_t memory) {
    if (const std::uint32_t unknown = super.s_feature_incompat & ~readable_incompatible) {
        return std::unexpected("the volume can't be read, since it has these features:" +
                               name_features(unknown, incompatible_names, 'I'));
    }
    if (!has_sound_geometry(super)) {
        return std::unexpected("the volume's superblock is damaged; e2fsck can restore it");
    }
    constexpr std::size_t kept_for_group = 64; // beside its descriptor
    const Block groups = ext2fs_blocks_count(&super) / super.s_blocks_per_group;
    if (groups > memory / (EXT2_DESC_SIZE(&super) + kept_for_group)) {
        return std::unexpected("the volume's " + std::to_string(groups) +
                               " block groups need more memory; see --memory");
    }
    return {};
}

std::string why_read_only(Superblock& super) {
    const std::string features =
        name_features(super.s_feature_incompat & ~writable_incompatible, incompatible_names, 'I') +
        name_features(super.s_feature_ro_compat & ~writable_read_only, read_only_names, 'R');
    if (!features.empty()) {
        return "it has these features:" + features;
    }
    if (super.s_creator_os == EXT2_OS_HURD) {
        return "it has the Hurd's inodes";
    }
    if (ext2fs_has_feature_journal(&super) != 0 && super.s_journal_inum == 0) {
        return "its journal is on another device";
    }
    if ((super.s_state & EXT2_ERROR_FS) != 0) {
        return "it is marked as having errors, and needs e2fsck";
    }
    return (super.s_state & EXT2_VALID_FS) == 0 ? "it was not unmounted, and needs e2fsck" : "";
}

std::string variant_of(Superblock& super) {
    if ((super.s_feature_incompat & ~ext3_incompatible) != 0 ||
        (super.s_feature_ro_compat & ~ext3_read_only) != 0) {
        return "ext4";
    }
    return ext2fs_has_feature_journal(&super) != 0 ? "ext3" : "ext2";
}

void keep_checksum(Superblock& changed, const Superblock& original) {
    if (ext2fs_has_feature_metadata_csum(&changed) == 0) {
        return;
    }
    constexpr std::uint32_t polynomial = 0x82f63b78;
    constexpr std::size_t chosen_at =
        offsetof(Superblock, s_last_mounted) + sizeof changed.s_last_mounted - 4;
    const Bytes sector = bytes_of(changed).first(block::atom_size);
    std::ranges::fill(sector.subspan(chosen_at - 1, 5), std::byte{}); // with the text's end

    // A CRC can be run backwards, to the value that it must have when it meets the chosen bytes.
    std::uint32_t wanted = crc32c(~0U, std::as_bytes(std::span(&original, 1)).first(sector.size()));
    for (std::size_t at = sector.size(); at-- != chosen_at;) {
        for (int bit = 0; bit < 8; ++bit) {
            wanted = wanted >> 31 != 0 ? (wanted ^ polynomial) << 1 | 1 : wanted << 1;
        }
        wanted ^= std::to_integer<std::uint32_t>(sector[at]);
    }
    const std::uint32_t chosen = wanted ^ crc32c(~0U, sector.first(chosen_at));
    std::memcpy(&sector[chosen_at], &chosen, sizeof chosen);
}

} // namespace ext
