#include "servers/ext/inodes/attributes.h"

namespace ext {
namespace {

struct KindCodes {
    std::uint16_t mode;
    std::uint8_t entry_type;
};

// In the order of the kind_* constants.
constexpr std::array<KindCodes, 8> kinds = {{{0, EXT2_FT_UNKNOWN},
                                             {LINUX_S_IFREG, EXT2_FT_REG_FILE},
                                             {LINUX_S_IFDIR, EXT2_FT_DIR},
                                             {LINUX_S_IFLNK, EXT2_FT_SYMLINK},
                                             {LINUX_S_IFIFO, EXT2_FT_FIFO},
                                             {LINUX_S_IFSOCK, EXT2_FT_SOCK},
                                             {LINUX_S_IFCHR, EXT2_FT_CHRDEV},
                                             {LINUX_S_IFBLK, EXT2_FT_BLKDEV}}};

using Inode = ext2_inode_large;
using Member = __u32 Inode::*;

bool has(const Inode& inode, Member field) {
    const auto end =
        reinterpret_cast<const char*>(&(inode.*field) + 1) - reinterpret_cast<const char*>(&inode);
    return end <= EXT2_GOOD_OLD_INODE_SIZE + inode.i_extra_isize;
}

// The seconds are signed. The extra word has two more bits of them, and then the nanoseconds.
Time decode(std::uint32_t seconds, std::uint32_t extra) {
    const Time whole = static_cast<std::int32_t>(seconds) + (Time{extra & EXT4_EPOCH_MASK} << 32);
    return std::min(whole, INT64_MAX / second - 1) * second +
           std::min<Time>(extra >> EXT4_EPOCH_BITS, second - 1);
}

[[gnu::always_inline]] inline void encode(Inode& inode, Member seconds, Member extra, Time time) {
    time = std::max(time, INT32_MIN * second);
    const Time nanoseconds = (time % second + second) % second;
    const Time whole = (time - nanoseconds) / second;
    if (has(inode, extra)) {
        inode.*seconds = whole;
        inode.*extra = nanoseconds << EXT4_EPOCH_BITS | (whole - INT32_MIN) >> 32;
    } else if (has(inode, seconds)) {
        inode.*seconds = std::min<Time>(whole, INT32_MAX);
    }
}

bool is_device(const Node& node) {
    return node.kind == protocol::kind_character_device || node.kind == protocol::kind_block_device;
}

// The old form, of two bytes, is a special case of the new one, but is in another word.
std::uint32_t decode_device(const Inode& inode) {
    const std::uint32_t word = inode.i_block[0] != 0 ? inode.i_block[0] & 0xffff : inode.i_block[1];
    return (word >> 8 & 0xfff) << protocol::device_minor_bits | (word >> 12 & 0xfff00) |
           (word & 0xff);
}

void encode_device(Inode& inode, std::uint32_t device) {
    const std::uint32_t word =
        (device >> protocol::device_minor_bits) << 8 | (device & 0xfff00) << 12 | (device & 0xff);
    inode.i_block[word <= 0xffff ? 0 : 1] = word;
}

} // namespace

std::uint8_t kind_of(std::uint16_t mode) {
    return (std::ranges::find(kinds, mode & LINUX_S_IFMT, &KindCodes::mode) - kinds.begin()) %
           kinds.size();
}

std::uint8_t entry_type_of(const Node& node) {
    return kinds[node.kind].entry_type;
}

Offset storage_of(const Node& node, Superblock& super) {
    if (ext2fs_has_feature_huge_file(&super) == 0) {
        return Offset{node.inode.i_blocks} * 512;
    }
    return (Offset{node.inode.osd2.linux2.l_i_blocks_hi} << 32 | node.inode.i_blocks) *
           (node.has(EXT4_HUGE_FILE_FL) ? EXT2_BLOCK_SIZE(&super) : 512);
}

fs::Attributes describe(const Node& node, Superblock& super) {
    const Inode& inode = node.inode;
    const bool is_frozen = node.is_file() && node.has(EXT2_IMMUTABLE_FL);
    const Offset storage = storage_of(node, super);
    return {.flags = is_frozen ? std::uint32_t{protocol::attribute_read_only} : 0,
            .size = node.size(),
            // Programs such as tar take a file with no storage for one hole.
            .allocated = storage + (node.is_inline() ? (node.size() + 511) / 512 * 512 : 0),
            .generation = inode.i_generation,
            .modified = decode(inode.i_mtime, inode.i_mtime_extra),
            .accessed = decode(inode.i_atime, inode.i_atime_extra),
            .created = decode(inode.i_crtime, inode.i_crtime_extra),
            .changed = decode(inode.i_ctime, inode.i_ctime_extra),
            .known = protocol::field_mode | protocol::field_owner | protocol::field_group |
                     protocol::field_links | protocol::field_changed | protocol::field_device,
            .mode = inode.i_mode & 07777U,
            .owner = inode.i_uid | std::uint32_t{inode.osd2.linux2.l_i_uid_high} << 16,
            .group = inode.i_gid | std::uint32_t{inode.osd2.linux2.l_i_gid_high} << 16,
            .links = inode.i_links_count,
            .device = is_device(node) ? decode_device(inode) : 0};
}

void assign(Node& node, volume::Fields fields, const fs::Attributes& values) {
    Inode& inode = node.inode;
    if ((fields & protocol::field_mode) != 0) {
        inode.i_mode = (inode.i_mode & LINUX_S_IFMT) | values.mode;
    }
    if ((fields & protocol::field_owner) != 0) {
        inode.i_uid = values.owner;
        inode.osd2.linux2.l_i_uid_high = values.owner >> 16;
    }
    if ((fields & protocol::field_group) != 0) {
        inode.i_gid = values.group;
        inode.osd2.linux2.l_i_gid_high = values.group >> 16;
    }
    if ((fields & protocol::field_links) != 0) {
        inode.i_links_count = values.links;
    }
    if ((fields & protocol::field_changed) != 0) {
        encode(inode, &Inode::i_ctime, &Inode::i_ctime_extra, values.changed);
    }
    if ((fields & volume::field_accessed) != 0) {
        encode(inode, &Inode::i_atime, &Inode::i_atime_extra, values.accessed);
    }
    if ((fields & volume::field_modified) != 0) {
        encode(inode, &Inode::i_mtime, &Inode::i_mtime_extra, values.modified);
    }
}

void set_modified(Node& node, Time now) {
    encode(node.inode, &Inode::i_mtime, &Inode::i_mtime_extra, now);
    encode(node.inode, &Inode::i_ctime, &Inode::i_ctime_extra, now);
}

void assign_all(Node& node, const fs::Attributes& values) {
    node.kind = values.kind;
    node.inode.i_mode = kinds[values.kind].mode;
    assign(node, ~volume::Fields{}, values);
    encode(node.inode, &Inode::i_crtime, &Inode::i_crtime_extra, values.created);
    if (is_device(node)) {
        encode_device(node.inode, values.device);
    }
}

} // namespace ext
