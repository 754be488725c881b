// What libext2fs gets of a mounted volume: cached blocks, the nodes' inodes, and our allocator.
#include "servers/ext/store.h"

namespace ext {
namespace {

Store& store_of(ext2_filsys library) {
    return *static_cast<Store*>(library->priv_data);
}

// The allocator must see them all. Else it would verify no bitmap, and believe one that has never
// been written.
struct AllFeatures {
    explicit AllFeatures(Store& store) : store(store) {
        store.super.s_feature_ro_compat |= store.lending.hidden_features;
    }
    ~AllFeatures() { store.super.s_feature_ro_compat &= ~store.lending.hidden_features; }

    Store& store;
};

errcode_t lend_block(ext2_filsys library, blk64_t /*goal*/, blk64_t* block) {
    Store& store = store_of(library);
    const AllFeatures shown(store);
    const Result<Block> taken =
        store.lending.is_refused ? fail(Error::no_space) : store.groups.take_one();
    if (!taken) {
        return taken.error() == Error::no_space ? EXT2_ET_BLOCK_ALLOC_FAIL : channel_failure;
    }
    *block = *taken;
    store.blocks.make(*taken, store.lending.role, store.lending.owner).is_new = true;
    return 0;
}

void note_counted(ext2_filsys library, blk64_t block, int change) {
    Store& store = store_of(library);
    const AllFeatures shown(store);
    store.groups.uncount(block, change);
    store.lending.clusters += change;
    if (change < 0) {
        std::ignore = store.health.vital(store.retire_block(block));
    }
}

} // namespace

void Store::serve_library() {
    library->io->private_data = static_cast<Channel*>(this);
    library->priv_data = this;
    library->get_alloc_block = lend_block;
    library->block_alloc_stats = note_counted;
    library->read_inode = [](ext2_filsys library, Number number, ext2_inode* inode) -> errcode_t {
        return store_of(library).inodes.peek(number, *inode) ? 0 : channel_failure;
    };
    // It was given the node's own inode, and has changed that.
    library->write_inode = [](ext2_filsys, Number, ext2_inode*) -> errcode_t { return 0; };
}

Result<void> Store::read(Offset offset, Bytes bytes) {
    if (bytes.size() != block_size || offset >> block_bits >= end) {
        return damage("block", offset >> block_bits, "does not exist");
    }
    std::memcpy(bytes.data(), TRY(blocks.get(offset >> block_bits))->bytes.get(), block_size);
    return {};
}

// It writes only blocks that it has just read or taken, so they are cached.
Result<void> Store::write(Offset offset, ConstBytes bytes) {
    if (bytes.size() != block_size || !is_writable_) {
        return fail(Error::read_only);
    }
    Buffer& buffer = *TRY(blocks.get(offset >> block_bits));
    blocks.change(buffer);
    std::memcpy(buffer.bytes.get(), bytes.data(), block_size);
    return {};
}

// It clears only blocks that it has just taken, which are zeros.
Result<void> Store::clear(Offset /*offset*/, Offset /*length*/) {
    return {};
}

Result<void> Store::check(errcode_t code, std::string_view subject, std::uint64_t number) {
    switch (code) {
    case 0:
        return {};
    case EXT2_ET_BLOCK_ALLOC_FAIL:
    case EXT2_ET_EA_NO_SPACE:
        return fail(Error::no_space);
    case EXT2_ET_NO_MEMORY:
        return fail(Error::no_memory);
    case channel_failure:
        return fail(Error::input_output);
    default:
        return damage(subject, number, "gave this error: " + explain(code));
    }
}

} // namespace ext
