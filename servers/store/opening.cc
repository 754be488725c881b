// Making a store, and mounting one.
#include "libfs/block/foreign.h"
#include "servers/store/layout/inode.h"
#include "servers/store/store.h"

namespace store {
namespace {

// A segment is a 256th of a small volume, so that the room kept spare is a few hundredths of it.
std::uint32_t segment_leaves_for(const volume::Mount& mount, const Root& root) {
    const std::int64_t usual = root.blocks / 256;
    return std::clamp<std::int64_t>(mount.keys.number("segment_leaves", usual), 2, most_leaves);
}

std::size_t shelf_memory(const volume::Mount& mount) {
    const std::int64_t share = mount.environment.free_memory() / 6;
    return mount.keys.number("cache_bytes", share);
}

// A large top saves merging, but one call waits while it is written.
std::size_t top_memory(const volume::Mount& mount, const Root& root) {
    constexpr std::size_t most = 12 << 20;
    return std::min({most, shelf_memory(mount) * 3 / 4, root.blocks * block_size / 32});
}

} // namespace

Store::Store(volume::Mount& mount, const Root& root)
    : mount_(mount), root_(root), segment_leaves_(segment_leaves_for(mount, root)),
      most_top_memory_(top_memory(mount, root)),
      shelf_(mount.device, mount.health, shelf_memory(mount)),
      index_(shelf_, space_, segment_leaves_),
      space_(index_, mount.health, root_, mount.device.size() / block_size),
      records_(index_, space_, lineage_, mount.health, root.heap()) {
    renew_unit(0);
}

std::expected<void, std::string> Store::format_if_blank(volume::Mount& mount) {
    const Result<bool> is_blank = block::is_blank(mount.device);
    if (!is_blank) {
        return std::unexpected("the device can't be read");
    }
    if (!*is_blank) {
        return {};
    }
    Root root{.blocks = std::min(mount.device.size() / block_size, most_blocks),
              .identifier = {mount.blank.identifier(0), mount.blank.identifier(1)},
              .next_object = root_directory + 1};
    if (root.blocks < least_blocks) {
        return std::unexpected("a store needs at least 2 MiB");
    }
    const std::string_view label = mount.blank.label;
    if (label.size() > root.label.size()) {
        return std::unexpected("the label \"" + std::string(label) +
                               "\" doesn't fit a store, which takes 64 bytes");
    }
    label.copy(root.label.data(), root.label.size());
    root.journal_blocks = std::min(root.blocks / 64, most_journal_blocks);
    Store store(mount, root);
    const Seed seed{mount.blank.identifier(2), mount.blank.identifier(3)};
    if (!store.plant_root(store.lineage_.add_empty("main", seed, mount.environment.now())) ||
        !store.commit(Spill::always)) {
        return std::unexpected("the new store can't be written");
    }
    return {};
}

std::expected<void, std::string> Store::read_manifest() {
    const Span heap = root_.heap();
    std::optional<std::string> bytes;
    bool is_sound = true;
    for (std::size_t copy = 0; copy < manifests_.size(); ++copy) {
        Result<Chain> chain = read_chain(device(), heap, root_.manifests[copy]);
        if (!chain) {
            mount_.environment.warn(manifest_is_damaged(root_.manifests[copy]));
            is_manifest_changed_ = true;
            continue;
        }
        bytes = std::move(chain->bytes);
        manifests_[copy] = std::move(chain->spans);
        for (const Span& span : manifests_[copy]) {
            is_sound &= space_.note_in_index(span);
        }
    }
    if (!bytes) {
        return std::unexpected("both copies of the store's manifest are damaged");
    }
    Unpacker unpacker(*bytes);
    lineage_.unpack(unpacker);
    records_.unpack(unpacker);
    index_.unpack(unpacker, heap);
    for (const Run& run : index_.runs()) {
        for (const Segment& segment : run.segments) {
            for (const Span& span : segment.spans) {
                is_sound &= space_.note_in_index(span);
            }
        }
    }
    if (!is_sound || !unpacker.is_sound() || !unpacker.rest().empty()) {
        return std::unexpected("the store's manifest contradicts itself");
    }
    renew_unit(bytes->size());
    return {};
}

// Without the journal, files may show blocks that have become others' since. So only a user who
// asks gets that.
std::expected<void, std::string> Store::replay_journal() {
    if (const auto changes = read_journal(device(), root_); changes && index_.replay(*changes)) {
        return {};
    }
    if (!mount_.salvage) {
        return std::unexpected("the store's journal fails its checksum; salvaging shows the store "
                               "without its last changes");
    }
    static_cast<void>(health().damage("the journal fails its checksum, so the last changes are "
                                      "missing, and files may show bytes that replaced theirs"));
    return {};
}

std::expected<std::unique_ptr<Store>, std::string> Store::open(volume::Mount& mount) {
    const FoundRoot found = TRY(read_root(mount.device));
    if (!found.damage.empty()) {
        mount.environment.warn(found.damage + "; the other copy serves");
    }
    const bool is_short = found.root.blocks > mount.device.size() / block_size;
    auto store = std::make_unique<Store>(mount, found.root);
    store->copies_agree_ = found.copies_agree;
    auto opened = store->read_manifest();
    opened = opened ? store->replay_journal() : opened;
    if (!opened) {
        return std::unexpected((is_short ? "the image is cut short, and " : "") + opened.error());
    }
    if (is_short && store->space_.lacks_blocks().value_or(true)) {
        mount.environment.warn("the image is cut short, and lacks a part of what is stored in it");
        mount.health.unreadable();
    } else if (is_short) {
        mount.environment.warn("the image is cut short; new files use only the room that it has");
    }
    store->index_.fetch_summaries();
    if (store->records_.has_sweeps()) {
        mount.environment.commit_soon();
    }
    return store;
}

} // namespace store
