// The metadata of a mounted volume, and the order in which its changes reach the device.
//
// Changes wait in memory, and a commit takes all of them as one transaction. It comes only where
// the volume is sound: between operations, or between the steps of a long one. A file's bytes are
// written before the change that maps them, and the commit flushes them before it counts.
//
// With a journal, a commit goes to the log. The blocks follow to their places when the log is half
// full or the volume is made clean, and then the log is emptied. Without one, a commit goes
// straight to those places, and the superblock says for just that long that the volume needs
// e2fsck.
#pragma once

#include "servers/ext/inodes/extended.h"
#include "servers/ext/inodes/inodes.h"
#include "servers/ext/inodes/map.h"
#include "servers/ext/inodes/orphans.h"
#include "servers/ext/journal/journal.h"
#include "servers/ext/storage/groups.h"
#include "servers/ext/survey.h"

namespace ext {

class Store final : private Channel {
public:
    // Replays the journal: on the device if the volume can be changed, and otherwise in memory.
    // opening.cc
    [[nodiscard]] static Explained<std::unique_ptr<Store>> open(volume::Mount& mount);
    [[nodiscard]] bool is_writable() const { return is_writable_; }
    [[nodiscard]] bool has_journal() const { return journal_ != nullptr; }
    [[nodiscard]] bool is_cut_short() const { return end << block_bits > device.size(); }

    // Committing: store.cc.
    [[nodiscard]] bool has_changes() const;
    // Whether a commit should come before the next operation, or even before the next step of one.
    [[nodiscard]] bool is_due() const { return weight() >= budget_; }
    [[nodiscard]] bool is_overdue() const { return weight() >= budget_ + budget_ / 4; }
    [[nodiscard]] Result<void> commit();
    // The same, but the device is flushed even if no metadata has changed.
    [[nodiscard]] Result<void> sync();
    [[nodiscard]] Result<void> make_clean();

    [[nodiscard]] Block blocks_in(Offset bytes) const {
        return (bytes + block_size - 1) >> block_bits;
    }
    [[nodiscard]] Block clusters_for(Offset bytes) const {
        return (blocks_in(bytes) + cluster_mask) >> cluster_bits;
    }
    [[nodiscard]] Span clusters_of(Span span) const {
        const Block first = span.first >> cluster_bits;
        return {first, ((span.end() + cluster_mask) >> cluster_bits) - first};
    }
    [[nodiscard]] Span blocks_of(Span clusters) const {
        return {clusters.first << cluster_bits, clusters.count << cluster_bits};
    }
    // Whether a file could have these blocks.
    [[nodiscard]] bool may_be_owned(Span span) const {
        return span.end() <= end && !zones.meet(blocks_of(clusters_of(span)));
    }
    // Frees a block of metadata.
    [[nodiscard]] Result<void> retire_block(Block number);

    // Tells of damage, in a sentence around a number.
    [[nodiscard]] std::unexpected<Error> damage(std::string_view subject, std::uint64_t number,
                                                std::string_view fault);
    // What the library's answer means for us.
    [[nodiscard]] Result<void> check(errcode_t code, std::string_view subject,
                                     std::uint64_t number);

    Device& device;
    volume::Environment& environment;
    block::Health& health;
    volume::Cache& cache;
    const std::size_t block_size;
    const unsigned block_bits;
    Blocks blocks;
    const Library library;
    Superblock& super;
    const unsigned cluster_bits;
    const Block cluster_mask;
    const Block end;
    Zones zones;
    Groups groups;
    Inodes inodes;
    Orphans orphans{super, inodes};
    Map map{*this};
    Extended extended{*this};
    Survey survey;

    // What the blocks are for that the library writes, takes and frees in its present call.
    struct Lending {
        Number owner = 0;
        Role role = Role::unchecked;
        bool is_refused = false;
        std::int64_t clusters = 0;         // taken, less those freed
        std::uint32_t hidden_features = 0; // from the library, of s_feature_ro_compat
    } lending;

private:
    Store(volume::Mount& mount, Library opened, Replay replay);

    // As the library's Channel, and its allocator: lending.cc.
    void serve_library();
    Result<void> read(Offset offset, Bytes bytes) override;
    Result<void> write(Offset offset, ConstBytes bytes) override;
    Result<void> clear(Offset offset, Offset length) override;
    Result<void> flush() override { return {}; }

    // opening.cc
    [[nodiscard]] static Explained<std::unique_ptr<Store>> read_layout(volume::Mount& mount,
                                                                       Replay replay);
    [[nodiscard]] Explained<std::unique_ptr<Journal>> find_journal();
    [[nodiscard]] Result<void> recover();

    // store.cc
    [[nodiscard]] std::size_t weight() const {
        return blocks.changes() + inodes.changes() + groups.retirements() / 64;
    }
    [[nodiscard]] bool has_super_changed() const;
    [[nodiscard]] Result<void> write_state(bool is_clean);
    [[nodiscard]] Result<std::vector<Buffer*>> seal();
    [[nodiscard]] Result<void> commit_to_journal();
    [[nodiscard]] Result<void> commit_in_place();
    [[nodiscard]] Result<void> checkpoint();

    std::unique_ptr<Journal> journal_;
    Batch batch_;
    Superblock committed_;   // as the last commit left it
    std::size_t budget_ = 0; // in blocks
    bool is_writable_ = false;
    bool is_marked_ = false; // the device says that the volume is not clean, or may say so
};

} // namespace ext
