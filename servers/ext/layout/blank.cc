// The sizes and features are those that mke2fs chooses on Debian 12.
#include "servers/ext/layout/blank.h"

#include <algorithm>
#include <vector>

#include "libfs/block/foreign.h"
#include "libfs/block/zeros.h"

namespace ext {
namespace {

constexpr Offset mib = 1 << 20;
constexpr Offset tib = mib << 20;
constexpr Offset least_size = 128 << 10;
constexpr Offset least_size_for_journal = 2 * mib;
// The library maps them one by one.
constexpr blk_t most_ext3_journal_blocks = 32768;
constexpr std::uint16_t inode_size = 256;

// Leaves a sparse file as sparse as it can: formatting never clears what it has written itself.
//
// For each block of ext3's journal, the library reads and writes the same few others. So the
// latest stay here. They are aligned and of one size, and thus never overlap.
class Direct final : public Channel {
public:
    Direct(Device& device, bool is_zeroed) : device_(device), is_zeroed_(is_zeroed) {}

    Result<void> read(Offset offset, Bytes bytes) override {
        if (const Kept* const kept = TRY(find(offset, bytes.size()))) {
            std::memcpy(bytes.data(), kept->bytes.data(), bytes.size());
            return {};
        }
        TRY(device_.read(offset, bytes));
        return can_keep(offset, bytes.size()) ? keep(offset, bytes, false) : Result<void>();
    }

    Result<void> write(Offset offset, ConstBytes bytes) override {
        if (Kept* const kept = TRY(find(offset, bytes.size()))) {
            std::memcpy(kept->bytes.data(), bytes.data(), bytes.size());
            kept->is_changed = true;
            return {};
        }
        if (is_zeroed_ && block::is_all_zeros(bytes)) {
            return {};
        }
        return can_keep(offset, bytes.size()) ? keep(offset, bytes, true)
                                              : device_.write(offset, bytes);
    }

    Result<void> flush() override {
        TRY(keep_only(0));
        return device_.flush();
    }

    Result<void> clear(Offset offset, Offset length) override {
        if (is_zeroed_) {
            return {};
        }
        TRY(keep_only(0));
        return block::make_zero(device_, offset, length);
    }

private:
    struct Kept {
        Offset offset;
        std::vector<std::byte> bytes;
        bool is_changed;
    };

    static bool can_keep(Offset offset, std::size_t size) {
        return size != 0 && size <= 4096 && offset % size == 0;
    }

    // Null if it isn't kept, and then nothing that overlaps it is.
    Result<Kept*> find(Offset offset, std::size_t size) {
        if (!can_keep(offset, size) || (!kept_.empty() && kept_.front().bytes.size() != size)) {
            TRY(keep_only(0));
        }
        const auto found = std::ranges::find(kept_, offset, &Kept::offset);
        if (found == kept_.end()) {
            return nullptr;
        }
        std::rotate(kept_.begin(), found, found + 1);
        return &kept_.front();
    }

    Result<void> keep(Offset offset, ConstBytes bytes, bool is_changed) {
        kept_.insert(kept_.begin(), {offset, {bytes.begin(), bytes.end()}, is_changed});
        return keep_only(8);
    }

    Result<void> keep_only(std::size_t count) {
        for (; kept_.size() > count; kept_.pop_back()) {
            if (const Kept& last = kept_.back(); last.is_changed) {
                TRY(device_.write(last.offset, last.bytes));
            }
        }
        return {};
    }

    Device& device_;
    bool is_zeroed_;
    std::vector<Kept> kept_; // the latest first
};

Offset bytes_per_inode(Offset size) {
    if (size < 512 * mib) {
        return size < 3 * mib ? 8192 : 4096;
    }
    return size < 4 * tib ? 16384 : size < 16 * tib ? 32768 : 65536;
}

Superblock wishes_for(Offset size, bool is_ext4) {
    Superblock wishes{};
    wishes.s_rev_level = EXT2_DYNAMIC_REV;
    wishes.s_log_block_size = size < 512 * mib ? 0 : 2;
    wishes.s_inode_size = inode_size;
    wishes.s_inodes_count = std::clamp<Offset>(size / bytes_per_inode(size), 16, UINT32_MAX);
    wishes.s_max_mnt_count = -1;
    wishes.s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL;
    wishes.s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX;
    wishes.s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE;
    wishes.s_feature_ro_compat =
        EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE;
    if (is_ext4) {
        wishes.s_feature_incompat |= EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_64BIT |
                                     EXT4_FEATURE_INCOMPAT_FLEX_BG;
        wishes.s_feature_ro_compat |=
            EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
            EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM;
        wishes.s_log_groups_per_flex = 4;
    }
    const Block blocks = size / EXT2_BLOCK_SIZE(&wishes);
    if (blocks <= UINT32_MAX) {
        wishes.s_feature_compat |= EXT2_FEATURE_COMPAT_RESIZE_INODE;
    }
    ext2fs_blocks_count_set(&wishes, blocks);
    ext2fs_r_blocks_count_set(&wishes, blocks / 20);
    return wishes;
}

void give_identity(ext2_filsys library, const volume::Blank& blank) {
    Superblock& super = *library->super;
    const std::array bits = {blank.identifier(0), blank.identifier(1), blank.identifier(2),
                             blank.identifier(3)};
    std::memcpy(super.s_uuid, &bits[0], sizeof super.s_uuid);
    super.s_uuid[6] = (super.s_uuid[6] & 0x0f) | 0x40; // a random UUID, of RFC 4122's variant
    super.s_uuid[8] = (super.s_uuid[8] & 0x3f) | 0x80;
    std::memcpy(super.s_hash_seed, &bits[2], sizeof super.s_hash_seed);
    super.s_def_hash_version = EXT2_HASH_HALF_MD4;
    std::ranges::copy(blank.label, super.s_volume_name);
    super.s_mkfs_time = super.s_lastcheck = library->now;
    super.s_mkfs_time_hi = super.s_lastcheck_hi = library->now >> 32;
    if (ext2fs_has_feature_metadata_csum(&super) != 0) {
        super.s_checksum_type = EXT2_CRC32C_CHKSUM;
    }
    ext2fs_init_csum_seed(library);
}

std::expected<void, errcode_t> check(errcode_t code) {
    return code == 0 ? std::expected<void, errcode_t>() : std::unexpected(code);
}

// With checksums, a descriptor says how much of its table is in use, and only that need be zeros.
std::expected<void, errcode_t> clear_inode_tables(ext2_filsys library, bool is_zeroed) {
    const bool is_lazy = ext2fs_has_group_desc_csum(library) != 0;
    for (dgrp_t group = 0; group < library->group_desc_count; ++group) {
        const bool clears = !is_lazy || is_zeroed || group == 0;
        if (clears) {
            TRY(check(ext2fs_zero_blocks2(library, ext2fs_inode_table_loc(library, group),
                                          library->inode_blocks_per_group, nullptr, nullptr)));
        }
        if (clears && is_lazy) {
            ext2fs_bg_flags_set(library, group, EXT2_BG_INODE_ZEROED);
        }
        ext2fs_group_desc_csum_set(library, group);
    }
    return {};
}

std::expected<void, errcode_t> make_directories(ext2_filsys library) {
    TRY(check(ext2fs_mkdir(library, EXT2_ROOT_INO, EXT2_ROOT_INO, nullptr)));
    library->umask = 077;
    TRY(check(ext2fs_mkdir(library, EXT2_ROOT_INO, 0, "lost+found")));
    // So that e2fsck need allocate nothing to put files there.
    const unsigned blocks = std::min<unsigned>(16384 / library->blocksize, EXT2_NDIR_BLOCKS);
    for (unsigned block = 1; block < blocks; ++block) {
        TRY(check(ext2fs_expand_dir(library, EXT2_GOOD_OLD_FIRST_INO)));
    }
    return {};
}

std::expected<void, errcode_t> write_volume(Device& device, const volume::Blank& blank, Time now) {
    Direct channel(device, blank.is_zeroed);
    Superblock wishes =
        wishes_for(device.size(), blank.variant != "ext2" && blank.variant != "ext3");
    const Library owner = TRY(channel.start_library(wishes));
    ext2_filsys library = owner.get();
    library->now = std::max<Time>(now / second, 1); // It takes 0 to mean that it should ask.
    give_identity(library, blank);
    TRY(check(ext2fs_allocate_tables(library)));
    TRY(clear_inode_tables(library, blank.is_zeroed));
    TRY(make_directories(library));
    for (Number reserved = 1; reserved < EXT2_GOOD_OLD_FIRST_INO; ++reserved) {
        if (reserved != EXT2_ROOT_INO) {
            ext2fs_inode_alloc_stats2(library, reserved, 1, 0);
        }
    }
    TRY(check(ext2fs_update_bb_inode(library, nullptr)));
    if (ext2fs_has_feature_resize_inode(library->super) != 0) {
        TRY(check(ext2fs_create_resize_inode(library)));
    }
    if (blank.variant != "ext2" && device.size() >= least_size_for_journal) {
        ext2fs_journal_params sizes{};
        TRY(check(ext2fs_get_journal_params(&sizes, library)));
        if (blank.variant == "ext3") {
            sizes.num_journal_blocks = std::min(sizes.num_journal_blocks, most_ext3_journal_blocks);
        }
        TRY(check(ext2fs_add_journal_inode3(library, &sizes, ~0ULL, EXT2_MKJOURNAL_NO_MNT_CHECK)));
    }
    // The first superblock comes last, so that a half-made volume never mounts.
    return check(ext2fs_flush(library));
}

} // namespace

Explained<void> format_if_blank(Device& device, const volume::Blank& blank, Time now) {
    const Result<bool> is_blank = block::is_blank(device);
    if (!is_blank) {
        return std::unexpected("can't format: the device can't be read");
    }
    if (!*is_blank) {
        return {};
    }
    if (blank.label.size() > EXT2_LABEL_LEN) {
        return std::unexpected("can't format: the label \"" + std::string(blank.label) +
                               "\" is longer than 16 bytes");
    }
    if (device.size() < (blank.variant == "ext3" ? least_size_for_journal : least_size)) {
        return std::unexpected("can't format: ext3 takes at least 2 MiB, and the others 128 KiB");
    }
    if (device.size() >= 16 * tib && (blank.variant == "ext2" || blank.variant == "ext3")) {
        return std::unexpected("can't format: only ext4 can have 16 TiB or more");
    }
    if (const auto written = write_volume(device, blank, now); !written) {
        return std::unexpected("can't format: " + explain(written.error()));
    }
    return {};
}

} // namespace ext
