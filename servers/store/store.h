// A mounted store: all versions of a tree, on one device. The layers, from the top:
//
//   Commands  `branch`, `scrub`, and the guest's half of `push` and `pull` (commands/, transfer/)
//   Keeper    how versions begin and end, and who may use them (history/)
//   Tree      versions, as a volume::Format (tree/)
//   Store     commits, and keeping room for them
//   Records   what each version sees of the index, and the end of what none does (versions/)
//   Space     free blocks
//   Index     sorted runs, and their merging (index/)
//
// A commit overwrites nothing that the last one needs. It writes the index's changes to the
// journal, or else the index's top as a run and a new manifest; flushes; writes the root record;
// and flushes again. So a power cut leaves the last commit or this one, and file data was durable
// before the commit that names it. Mounting reads the root, the manifest and as much of the journal
// as the root says, and has nothing to repair.
#pragma once

#include "libfs/volume/format.h"
#include "servers/store/versions/records.h"

namespace store {

// Whoever has changes in memory that are not yet in the index.
class Writer {
public:
    [[nodiscard]] virtual Result<void> write_back() = 0;
    [[nodiscard]] virtual bool has_changes() const = 0;

protected:
    ~Writer() = default;
};

class Store {
public:
    // ---- Mounting: opening.cc. The errors are sentences for the user.

    // Makes an empty store with the branch `main`, unless the device holds something.
    [[nodiscard]] static std::expected<void, std::string> format_if_blank(volume::Mount& mount);
    // The mount must outlive it. Its keys are, for tests, `cache_bytes` and `segment_leaves`.
    [[nodiscard]] static std::expected<std::unique_ptr<Store>, std::string>
    open(volume::Mount& mount);

    Store(volume::Mount& mount, const Root& root);

    [[nodiscard]] block::Device& device() const { return mount_.device; }
    [[nodiscard]] block::Health& health() const { return mount_.health; }
    [[nodiscard]] volume::Environment& environment() const { return mount_.environment; }
    [[nodiscard]] const Root& root() const { return root_; }
    [[nodiscard]] const std::array<Spans, 2>& manifest_spans() const { return manifests_; }
    [[nodiscard]] Shelf& shelf() { return shelf_; }
    [[nodiscard]] Index& index() { return index_; }
    [[nodiscard]] Space& space() { return space_; }
    [[nodiscard]] Records& records() { return records_; }
    [[nodiscard]] Lineage& lineage() { return lineage_; }

    // ---- Versions: versions.cc. All that happens to the lineage between the first and
    // the last is one change. Nobody may hold a route for writing, or a reserve.

    [[nodiscard]] Result<void> begin_changing_versions();
    // If it is there. It must not be open. Its space comes back as tidy() goes on.
    void remove_version(std::string_view name);
    [[nodiscard]] Result<void> plant_root(const Version& empty_branch);
    [[nodiscard]] Result<void> commit_with_manifest() {
        note_manifest_changed();
        return commit();
    }
    // The next commit will store what was changed in the lineage.
    void note_manifest_changed() { is_manifest_changed_ = true; }

    // ---- Committing: store.cc

    void set_writer(Writer& writer) { writer_ = &writer; }

    // Comes before each operation, and may commit. Afterwards there is room for one that makes
    // nothing larger. With `frees`, it may also use the last of the spare room.
    [[nodiscard]] Result<void> begin_change(bool frees = false);
    // For an operation without a bound on its size, at a point where a commit would leave the tree
    // sound. It gives no_space as begin_change() does, and the operation must then stop there.
    [[nodiscard]] Result<void> pause();
    // For a store that will never be written: meanwhile records may change, but only in memory.
    void set_pretending(bool pretends) { has_pretended_ |= is_pretending_ = pretends; }
    // For a change that needs no room, and must not commit.
    void note_unsynced() { mount_.environment.note_unsynced(); }
    [[nodiscard]] Result<Object> make_object();
    // Of objects that another store has made.
    void note_objects_below(Object end) { root_.next_object = std::max(root_.next_object, end); }
    // Puts all that waits in memory into the index.
    [[nodiscard]] Result<void> write_back();

    [[nodiscard]] Result<void> sync();
    [[nodiscard]] Result<void> come_to_rest();
    [[nodiscard]] Result<void> stop();
    [[nodiscard]] bool settled() const;

    // ---- Room: room.cc

    // As users are told. A write that fits in the free blocks has room.
    [[nodiscard]] std::uint64_t total_blocks() const;
    [[nodiscard]] std::uint64_t free_blocks() const;
    // For an operation that adds records of up to that size.
    [[nodiscard]] Result<void> check_room(std::size_t bytes = 0) const;
    // How many of `count` blocks a file may now take. It may commit. One that only `moves`, and
    // gives its old blocks up, may take some of the spare room.
    [[nodiscard]] Result<std::uint64_t> make_room(std::uint64_t count, bool moves = false);
    // Takes a short step towards giving space back, and says whether there are more to take.
    [[nodiscard]] Result<bool> tidy();

private:
    enum class Spill : std::uint8_t { if_needed, always };

    [[nodiscard]] std::expected<void, std::string> read_manifest();
    [[nodiscard]] std::expected<void, std::string> replay_journal();

    [[nodiscard]] Result<void> check_writable() const;
    [[nodiscard]] Result<void> begin_writing();
    [[nodiscard]] bool puts_commit_off();
    [[nodiscard]] Result<void> commit(Spill spill = Spill::if_needed);
    [[nodiscard]] Result<void> write_commit(Spill spill);
    [[nodiscard]] Result<void> write_journal();
    [[nodiscard]] Result<void> write_manifest();
    [[nodiscard]] Result<void> merge_step();

    [[nodiscard]] std::uint64_t spare_blocks() const;
    [[nodiscard]] bool is_top_full(std::uint64_t blocks_wanted = 0) const;
    [[nodiscard]] Result<void> keep_up(std::uint64_t blocks_wanted = 0);
    [[nodiscard]] Result<void> reclaim(std::uint64_t blocks_wanted, bool compacts);
    [[nodiscard]] Result<void> prepare_room(bool frees);
    void renew_unit(std::size_t manifest_bytes);

    volume::Mount& mount_;
    Root root_;
    std::uint32_t segment_leaves_;
    std::size_t most_top_memory_;
    Shelf shelf_;
    Index index_;
    Space space_;
    Lineage lineage_;
    Records records_;
    std::array<Spans, 2> manifests_;
    Writer* writer_ = nullptr;
    std::uint64_t unit_ = 0;          // see room.cc
    std::size_t changed_at_wake_ = 0; // bytes, when a commit was last put off
    int wakes_passed_ = 0;            // since the last commit
    bool is_manifest_changed_ = false;
    bool copies_agree_ = true; // of the root record
    bool has_written_ = false;
    bool is_pretending_ = false;
    bool has_pretended_ = false;
    bool has_grown_ = false; // the index, since the mount
};

} // namespace store
