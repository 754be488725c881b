#include "servers/ext/inodes/attributes.h"
#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr std::size_t node_weight = sizeof(Node) + 48;
constexpr std::uint32_t inherited_flags = EXT2_SYNC_FL | EXT2_NODUMP_FL | EXT2_NOATIME_FL;

} // namespace

Inodes::Inodes(Store& store)
    : store_(store), inode_size_(EXT2_INODE_SIZE(&store.super)),
      births_(*reinterpret_cast<std::uint32_t*>(store.environment.keepsake().data())),
      first_generation_([&] {
          Time now = store.environment.now();
          return crc32c(crc32c(0, bytes_of(store.super.s_uuid)), bytes_of(now));
      }()) {}

Result<Inodes::Place> Inodes::place_of(Number number) {
    if (number == 0 || number > store_.super.s_inodes_count) {
        return store_.damage("inode", number, "does not exist");
    }
    const dgrp_t group = (number - 1) / store_.super.s_inodes_per_group;
    const Offset offset = Offset{(number - 1) % store_.super.s_inodes_per_group} * inode_size_;
    const Block table = ext2fs_inode_table_loc(store_.library.get(), group);
    if (table == 0 || table >= store_.end) {
        return store_.damage("the descriptor of group", group, "is wrong");
    }
    const Offset used = Offset{store_.groups.inodes_touched(group)} * inode_size_;
    return Place{table + (offset >> store_.block_bits), offset & (store_.block_size - 1),
                 (used - std::min(used, offset + 1)) >> store_.block_bits};
}

Result<ext2_inode_large*> Inodes::find(Number number, bool changes) {
    const Place place = TRY(place_of(number));
    Buffer& buffer = *TRY(store_.blocks.get(place.block, place.ahead));
    if (changes) {
        store_.blocks.change(buffer);
    }
    return buffer.as<ext2_inode_large>(place.offset);
}

// Extended attributes may follow.
std::size_t Inodes::fixed_size(const ext2_inode_large& inode) const {
    const bool is_large = inode_size_ > EXT2_GOOD_OLD_INODE_SIZE;
    return EXT2_GOOD_OLD_INODE_SIZE + (is_large ? inode.i_extra_isize : 0);
}

void Inodes::copy_in(Node& node, const ext2_inode_large& stored) const {
    const std::size_t size = fixed_size(stored);
    std::memcpy(&node.inode, &stored, std::min(size, sizeof stored));
    node.has_inner_attributes =
        size + 4 < inode_size_ &&
        reinterpret_cast<const std::uint32_t*>(&stored)[size / 4] == EXT2_EXT_ATTR_MAGIC;
    // Other kinds once had another use for this word.
    if (!node.is_file() && (!node.is_directory() || !ext2fs_has_feature_largedir(&store_.super))) {
        node.inode.i_size_high = 0;
    }
}

Result<Node*> Inodes::load(Number number) {
    ext2_inode_large& stored = *TRY(find(number));
    if (fixed_size(stored) > inode_size_ || fixed_size(stored) % 4 != 0 ||
        ext2fs_inode_csum_verify(store_.library.get(), number, &stored) == 0) {
        return store_.damage("inode", number, "is corrupt");
    }
    auto node = std::make_unique<Node>();
    node->number = number;
    node->kind = kind_of(stored.i_mode);
    copy_in(*node, stored);
    const Offset largest = node->is_file()        ? Map::end_of_extents << store_.block_bits
                           : node->is_directory() ? store_.end << store_.block_bits
                                                  : store_.block_size;
    if (node->kind == protocol::kind_absent || node->size() > largest ||
        (node->is_inline() && !ext2fs_has_feature_inline_data(&store_.super))) {
        return store_.damage("inode", number, "is corrupt");
    }
    // As on Linux, its count of blocks tells. With ea_inode that has other inodes' blocks in it.
    const Offset attributes = ext2fs_file_acl_block(store_.library.get(), node->small()) != 0
                                  ? store_.block_size << store_.cluster_bits
                                  : 0;
    node->has_target_block = node->is_link() && storage_of(*node, store_.super) > attributes &&
                             ext2fs_has_feature_ea_inode(&store_.super) == 0;
    store_.cache.add_weight(node_weight);
    return &table_.adopt(node.release());
}

Result<void> Inodes::reload(Node& node) {
    const std::uint32_t size = node.inode.i_size;
    copy_in(node, *TRY(find(node.id())));
    node.inode.i_size = node.has_dirty_tail ? size : node.inode.i_size;
    return {};
}

Result<void> Inodes::peek(Number number, ext2_inode& inode) {
    const Node* node = cached(number);
    std::memcpy(&inode, node != nullptr ? &node->inode : TRY(find(number)), sizeof inode);
    return {};
}

Result<Node*> Inodes::make(const Node& directory, const fs::Attributes& attributes) {
    const auto [number, starts_block] = TRY(store_.groups.find_inode(directory.id()));
    const Place place = TRY(place_of(number));
    Buffer& buffer =
        starts_block ? store_.blocks.make(place.block) : *TRY(store_.blocks.get(place.block));
    auto* stored = buffer.as<ext2_inode>(place.offset);
    const bool was_used =
        (number - 1) % store_.super.s_inodes_per_group <
        store_.groups.inodes_touched((number - 1) / store_.super.s_inodes_per_group);
    if (cached(number) != nullptr || (was_used && stored->i_links_count != 0)) {
        return store_.damage("inode", number, "is in use, but marked free");
    }
    TRY(store_.groups.take_inode(number, attributes.kind == protocol::kind_directory));
    store_.blocks.change(buffer);
    std::memset(stored, 0, inode_size_);

    auto* node = new Node;
    node->number = number;
    if (inode_size_ > EXT2_GOOD_OLD_INODE_SIZE) {
        node->inode.i_extra_isize = sizeof node->inode - EXT2_GOOD_OLD_INODE_SIZE;
    }
    assign_all(*node, attributes);
    node->inode.i_generation = first_generation_ + ++births_;
    if (node->is_file() || node->is_directory()) {
        node->inode.i_flags = directory.inode.i_flags & inherited_flags;
    }
    change(*node);
    store_.cache.add_weight(node_weight);
    return &table_.adopt(node);
}

void Inodes::forget(Node& node) {
    store_.cache.remove_weight(node_weight + (node.names ? node.names->weighed : 0));
    table_.erase(node);
}

void Inodes::start_change(Node& node) {
    if (changed_.empty()) {
        store_.environment.note_unsynced();
    }
    changed_.push_back(&node);
    node.changed_index = changed_.size();
}

void Inodes::drop_change(Node& node) {
    if (node.changed_index != 0) {
        changed_.back()->changed_index = node.changed_index;
        changed_[std::exchange(node.changed_index, 0) - 1] = changed_.back();
        changed_.pop_back();
    }
}

// The library turns on the features that such a size needs.
void Inodes::set_size(Node& node, Offset size) {
    change(node);
    ext2fs_inode_size_set(store_.library.get(), node.small(), static_cast<ext2_off64_t>(size));
}

Result<void> Inodes::store(Node& node) {
    if (node.changed_index != 0) {
        ext2_inode_large* stored = TRY(find(node.id(), true));
        std::memcpy(stored, &node.inode, std::min(fixed_size(node.inode), sizeof node.inode));
        if (node.has_dirty_tail) { // e2fsck frees an orphan's further blocks, but clears no bytes
            stored->i_size &= ~(store_.block_size - 1);
        }
        ext2fs_inode_csum_set(store_.library.get(), node.id(), stored);
        drop_change(node);
    }
    return {};
}

Result<void> Inodes::store_all() {
    while (!changed_.empty()) {
        TRY(store(*changed_.back()));
    }
    return {};
}

} // namespace ext
