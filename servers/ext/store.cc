// Committing.
#include "servers/ext/store.h"

#include "servers/ext/layout/superblock.h"

namespace ext {
namespace {

constexpr std::size_t most_logged_bytes = 8 << 20;

} // namespace

std::unexpected<Error> Store::damage(std::string_view subject, std::uint64_t number,
                                     std::string_view fault) {
    return health.damage(std::string(subject) + ' ' + std::to_string(number) + ' ' +
                         std::string(fault));
}

Result<void> Store::retire_block(Block number) {
    blocks.forget(number);
    return groups.retire({number >> cluster_bits, 1});
}

// Linux and e2fsck take the counts of what is free from the groups, so those don't matter here.
bool Store::has_super_changed() const {
    return super.s_last_orphan != committed_.s_last_orphan ||
           super.s_feature_compat != committed_.s_feature_compat ||
           super.s_feature_ro_compat != committed_.s_feature_ro_compat;
}

bool Store::has_changes() const {
    return blocks.changes() != 0 || inodes.changes() != 0 || has_super_changed();
}

// Writes the superblock in its place, with none of the changes that wait.
Result<void> Store::write_state(bool is_clean) {
    const Superblock original = committed_;
    if (is_clean) {
        groups.tell_counts(committed_);
        committed_.s_wtime = environment.now() / second;
        committed_.s_state |= health.damaged() ? EXT2_ERROR_FS : 0;
    }
    if (has_journal()) {
        committed_.s_feature_incompat &= ~EXT3_FEATURE_INCOMPAT_RECOVER;
        committed_.s_feature_incompat |= is_clean ? 0 : EXT3_FEATURE_INCOMPAT_RECOVER;
    } else {
        committed_.s_state &= ~EXT2_VALID_FS;
        committed_.s_state |= is_clean ? EXT2_VALID_FS : 0;
    }
    super.s_feature_incompat = committed_.s_feature_incompat;
    super.s_state = committed_.s_state;
    keep_checksum(committed_, original);
    is_marked_ = true;
    return device.write(SUPERBLOCK_OFFSET, bytes_of(committed_).first(block::atom_size));
}

// Gives the changed blocks, complete with their checksums.
Result<std::vector<Buffer*>> Store::seal() {
    TRY(inodes.store_all());
    TRY(groups.seal());
    if (has_super_changed()) {
        groups.tell_counts(super);
        keep_checksum(super, committed_);
        committed_ = super;
        if (has_journal()) {
            Buffer& buffer = *TRY(blocks.get(SUPERBLOCK_OFFSET / block_size));
            blocks.change(buffer);
            *buffer.as<Superblock>(SUPERBLOCK_OFFSET % block_size) = super;
        }
    }
    std::vector<Buffer*> changed = blocks.sorted(&Buffer::is_changed);
    for (const Buffer* buffer : changed) {
        errcode_t code = 0;
        if (buffer->role == Role::directory) {
            code = ext2fs_dir_block_csum_set(library.get(), buffer->owner,
                                             buffer->as<ext2_dir_entry>());
        } else if (buffer->role == Role::extents) {
            code = ext2fs_extent_block_csum_set(library.get(), buffer->owner,
                                                buffer->as<ext3_extent_header>());
        }
        TRY(check(code, "block", buffer->number));
    }
    return changed;
}

// e2fsck doubts a log whose volume doesn't ask for it, so the request is durable first.
Result<void> Store::commit_to_journal() {
    if (ext2fs_has_feature_journal_needs_recovery(&committed_) == 0) {
        TRY(write_state(false));
        TRY(device.flush());
    }
    const std::vector<Buffer*> changed = TRY(seal());
    TRY(journal_->commit(super, changed, blocks.revoked(), environment.now()));
    blocks.note_logged();
    const bool is_full =
        journal_->is_half_full() || blocks.pinned() * block_size > most_logged_bytes;
    return is_full ? checkpoint() : Result<void>();
}

// Only right after a commit does each block in memory have the bytes that the log has.
Result<void> Store::checkpoint() {
    for (const Buffer* buffer : blocks.sorted(&Buffer::is_logged)) {
        TRY(batch_.add(buffer->number, {buffer->bytes.get(), block_size}));
    }
    TRY(batch_.send_and_flush());
    blocks.note_written();
    return journal_->empty();
}

// New blocks are durable before anything refers to them, so even a cut here shows no old bytes.
Result<void> Store::commit_in_place() {
    TRY(write_state(false));
    const std::vector<Buffer*> changed = TRY(seal());
    for (const bool is_new : {true, false}) {
        for (const Buffer* buffer : changed) {
            if (buffer->is_new == is_new) {
                TRY(batch_.add(buffer->number, {buffer->bytes.get(), block_size}));
            }
        }
        TRY(batch_.send_and_flush());
    }
    blocks.note_written();
    return write_state(true);
}

Result<void> Store::commit() {
    if (health.failed()) {
        return fail(Error::input_output);
    }
    if (!has_changes()) {
        return {};
    }
    return health.vital(has_journal() ? commit_to_journal() : commit_in_place());
}

Result<void> Store::sync() {
    if (!is_writable_) {
        return {};
    }
    return has_changes() || health.failed() ? commit() : health.vital(device.flush());
}

Result<void> Store::make_clean() {
    TRY(sync());
    if (!is_marked_) {
        return {};
    }
    if (has_journal() && !journal_->is_empty()) {
        TRY(health.vital(checkpoint()));
    }
    TRY(health.vital(write_state(true)));
    is_marked_ = false;
    return health.vital(device.flush());
}

} // namespace ext
