// Opening a volume: its layout, its journal, and whether it may be changed.
#include <bit>

#include "libfs/block/foreign.h"
#include "servers/ext/layout/superblock.h"
#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr std::size_t most_changed_bytes = 4 << 20;
constexpr std::size_t least_budget = 200; // blocks; the smallest journal allows 255

// The library's channel while it reads the superblock and the descriptors. Those of an image that
// is cut short read as zeros, so that the groups before them can still be used.
class Reader final : public Channel {
public:
    Reader(Device& device, const Replay& replay) : device_(device), replay_(replay) {}

    Result<void> read(Offset offset, Bytes bytes) override {
        const Offset left = device_.size() - std::min(offset, device_.size());
        const Bytes present = bytes.first(std::min<Offset>(bytes.size(), left));
        std::ranges::fill(bytes.subspan(present.size()), std::byte{});
        return present.empty() ? Result<void>() : replay_.read(device_, offset, present);
    }
    Result<void> write(Offset, ConstBytes) override { return fail(Error::read_only); }
    Result<void> clear(Offset, Offset) override { return fail(Error::read_only); }
    Result<void> flush() override { return {}; }

private:
    Device& device_;
    const Replay& replay_;
};

} // namespace

Store::Store(volume::Mount& mount, Library opened, Replay replay)
    : device(mount.device), environment(mount.environment), health(mount.health),
      cache(mount.cache), block_size(opened->blocksize), block_bits(std::countr_zero(block_size)),
      blocks(mount, block_size, std::move(replay)), library(std::move(opened)),
      super(*library->super), cluster_bits(library->cluster_ratio_bits),
      cluster_mask((Block{1} << cluster_bits) - 1),
      end(ext2fs_blocks_count(&super) & ~cluster_mask), groups(*this), inodes(*this),
      survey(*this, mount), batch_(device, block_size), committed_(super) {
    serve_library();
}

Explained<std::unique_ptr<Store>> Store::read_layout(volume::Mount& mount, Replay replay) {
    Reader reader(mount.device, replay);
    Superblock super{};
    if (!reader.read(SUPERBLOCK_OFFSET, bytes_of(super))) {
        return std::unexpected("the volume's superblock can't be read");
    }
    if (super.s_magic != EXT2_SUPER_MAGIC) {
        const std::string_view foreign = block::identify_foreign(mount.device);
        return std::unexpected("this is no ext2, ext3 or ext4 volume" +
                               (foreign.empty() ? "" : ": it is " + std::string(foreign)));
    }
    TRY(check_readable(super, mount.environment.free_memory() / 4));
    auto library = reader.open_library();
    if (!library) {
        return std::unexpected("the volume can't be opened: " + explain(library.error()));
    }
    return std::unique_ptr<Store>(new Store(mount, *std::move(library), std::move(replay)));
}

// Also completes the zones. Null if the volume has no journal of its own.
Explained<std::unique_ptr<Journal>> Store::find_journal() {
    bool are_apart = zones.settle();
    const bool has_own = ext2fs_has_feature_journal(&super) != 0 && super.s_journal_inum != 0;
    Result<std::vector<Run>> runs;
    if (has_own) {
        std::set<Block> map_blocks;
        const Result<Node*> node = inodes.load(super.s_journal_inum);
        runs = node && (*node)->is_file() && (*node)->has_map() ? map.find_all(**node, map_blocks)
                                                                : fail(Error::input_output);
        if (node) {
            inodes.forget(**node);
        }
        for (const Run& run : runs.value_or(std::vector<Run>())) {
            zones.add({run.at, run.count});
        }
        for (const Block block : map_blocks) {
            zones.add({block, 1});
        }
        are_apart = zones.settle() && are_apart;
    }
    if (!are_apart && !is_cut_short()) {
        std::ignore = health.damage("parts of its metadata overlap");
    }
    if (!runs) {
        return std::unexpected("its journal can't be found");
    }
    return has_own ? Journal::open(device, block_size, *std::move(runs)) : nullptr;
}

// Afterwards the device has all that the journal held.
Result<void> Store::recover() {
    TRY(blocks.replay().apply(device));
    blocks.replay() = {};
    TRY(journal_->empty());
    is_marked_ = true;
    return {};
}

Explained<std::unique_ptr<Store>> Store::open(volume::Mount& mount) {
    std::unique_ptr<Store> store = TRY(read_layout(mount, {}));
    Explained<std::unique_ptr<Journal>> journal = store->find_journal();
    const bool needs_replay = ext2fs_has_feature_journal(&store->super) != 0 &&
                              ext2fs_has_feature_journal_needs_recovery(&store->super) != 0;
    Explained<Replay> replay;
    if (journal && *journal != nullptr) {
        replay = (*journal)->scan(mount.environment.free_memory() / 4);
    } else {
        replay = std::unexpected(journal ? "its journal is on another device" : journal.error());
    }
    // As on Linux, a log counts only if the superblock asks for it.
    if (needs_replay && !replay) {
        return std::unexpected("the volume was not unmounted, and " + replay.error() +
                               "; run e2fsck on it");
    }
    if (needs_replay && !replay->copies.empty()) {
        store.reset();
        store = TRY(read_layout(mount, *replay));
        if (store->block_size != replay->block_size || !store->find_journal()) {
            return std::unexpected("the volume's journal contradicts it; run e2fsck on it");
        }
    }
    if (ext2fs_verify_csum_type(store->library.get(), &store->super) == 0 ||
        ext2fs_superblock_csum_verify(store->library.get(), &store->super) == 0) {
        return std::unexpected("the volume's superblock fails its checksum; e2fsck can restore it");
    }
    store->groups.check();
    if (needs_replay && !replay->damage.empty()) {
        std::ignore = mount.health.damage(replay->damage);
    }

    std::string reason = why_read_only(store->super);
    if (store->is_cut_short()) {
        reason = "the image is cut short";
    } else if (reason.empty() && ext2fs_has_feature_journal(&store->super) != 0) {
        reason = replay ? (*journal)->why_read_only() : replay.error();
    }
    if (!reason.empty() && (!mount.read_only || reason.ends_with("e2fsck"))) {
        mount.environment.warn("the volume is read-only, since " + reason);
    }
    store->is_writable_ = !mount.read_only && reason.empty() && !mount.health.damaged();
    store->budget_ = std::max(least_budget, most_changed_bytes / store->block_size);
    if (store->is_writable_ && journal && *journal != nullptr) {
        store->journal_ = *std::move(journal);
        store->budget_ = std::min<std::size_t>(store->budget_, store->journal_->capacity() / 4);
        if ((needs_replay || !store->journal_->is_empty()) && !store->recover()) {
            return std::unexpected("the volume's journal can't be replayed: the device failed");
        }
    }
    return store;
}

} // namespace ext
