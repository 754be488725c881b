// Freeing inodes, and finishing what a power cut left undone.
#include "servers/ext/contents/contents.h"

namespace ext {

Result<bool> Contents::erase(Node& node, bool may_commit) {
    if (std::exchange(node.was_shortened, false)) {
        std::erase(shortened_, &node);
    }
    if (store_.health.damaged() || store_.health.failed()) {
        return fail(Error::input_output);
    }
    if (store_.is_overdue() && !may_commit) {
        return false;
    }
    TRY(end_step());
    if (node.has_map() && !TRY(release(node, 0, Map::end_of_extents, may_commit))) {
        return false;
    }
    TRY(store_.extended.release(node));
    TRY(store_.groups.retire_inode(node.id(), node.is_directory()));
    store_.orphans.remove(node);
    store_.inodes.set_size(node, 0);
    // e2fsck would take a small number for the remains of the orphans' list.
    node.inode.i_dtime =
        std::clamp<Time>(store_.environment.now() / second,
                         std::min(store_.super.s_inodes_count, UINT32_MAX - 1) + 1, UINT32_MAX);
    TRY(store_.health.vital(store_.inodes.store(node)));
    return true;
}

Result<Node*> Contents::load_orphan(Number number) {
    if (number < EXT2_FIRST_INO(&store_.super) || store_.inodes.cached(number) != nullptr) {
        return store_.damage("inode", number, "can't be an orphan");
    }
    return store_.inodes.load(number);
}

Result<void> Contents::recover(Node& node) {
    store_.orphans.add(node);
    if (node.inode.i_links_count == 0) {
        TRY(erase(node, true));
    } else if (node.is_file() && node.has_map()) {
        TRY(trim(node));
        TRY(clear_tail(node));
    } else {
        store_.orphans.remove(node);
    }
    TRY(store_.inodes.store(node));
    store_.inodes.forget(node);
    return end_step();
}

// With orphan_file, Linux keeps its orphans in a table. Ours are always on the list.
Result<void> Contents::empty_orphan_file() {
    Node& table = *TRY(load_orphan(store_.super.s_orphan_file_inum));
    ext2_filsys library = store_.library.get();
    const std::size_t slots = ext2fs_inodes_per_orphan_block(library);
    const Block count = std::min(table.size() >> store_.block_bits, store_.end);
    for (Block logical = 0; logical < count; ++logical) {
        const Run run = TRY(store_.map.find(table, logical)).from(logical);
        Buffer* buffer = run.is_stored() ? TRY(store_.blocks.get(run.at, run.count - 1)) : nullptr;
        if (buffer == nullptr || buffer->role != Role::unchecked ||
            buffer->as<Number>()[slots] != EXT4_ORPHAN_BLOCK_MAGIC ||
            ext2fs_orphan_file_block_csum_verify(library, table.id(), run.at, buffer->as<char>()) ==
                0) {
            return store_.damage("block", logical, "of the orphan file is corrupt");
        }
        const std::vector<Number> numbers(buffer->as<Number>(), buffer->as<Number>() + slots);
        for (std::size_t slot = 0; slot < slots; ++slot) {
            if (numbers[slot] != 0) {
                Node& node = *TRY(load_orphan(numbers[slot]));
                buffer = TRY(store_.blocks.get(run.at));
                store_.blocks.change(*buffer);
                buffer->as<Number>()[slot] = 0;
                ext2fs_orphan_file_block_csum_set(library, table.id(), run.at, buffer->as<char>());
                TRY(recover(node));
            }
        }
    }
    store_.inodes.forget(table);
    ext2fs_clear_feature_orphan_present(&store_.super);
    return {};
}

// A list that loops comes to an inode that is done, whose time of deletion is 0 or no inode.
Result<void> Contents::recover_orphans() {
    Superblock& super = store_.super;
    if (super.s_last_orphan != 0 || ext2fs_has_feature_orphan_present(&super) != 0) {
        store_.survey.before_changing();
    }
    if (store_.health.damaged()) {
        return fail(Error::input_output);
    }
    while (super.s_last_orphan != 0) {
        Node& node = *TRY(load_orphan(super.s_last_orphan));
        if (node.inode.i_dtime > super.s_inodes_count) {
            store_.inodes.forget(node);
            return store_.damage("inode", super.s_last_orphan, "can't be an orphan");
        }
        super.s_last_orphan = node.inode.i_dtime;
        TRY(recover(node));
    }
    if (ext2fs_has_feature_orphan_present(&super) != 0) {
        TRY(empty_orphan_file());
    }
    return commit();
}

} // namespace ext
