// FAT12, FAT16 and FAT32, as a format of libfs/volume. Its layers, from the top:
//
//   Fat         the operations on nodes
//   Tree        the directories that are in memory, and their nodes
//   Directory   one directory's entries, by name and by slot; scan.h reads them
//   WriteBack   the order in which changes reach the device
//   Table       cluster chains and free space
//
// A volume is a boot sector, copies of a table that gives each cluster's successor, and the
// clusters. A directory entry has a file's names, size, times and first cluster.
//
// Only metadata is cached. A file's bytes are always on the device, where routes reach them too.
// A volume that was left dirty is surveyed at mount, and perhaps repaired: see repair.h. A clean
// one is surveyed before the first byte of a file is read, and before its first change. Nothing
// read from the device is trusted: see block::Health for what a contradiction leads to.
//
// None of this serves a mount with `salvage`: see recovery/remains.h.
#pragma once

#include "libfs/volume/dos/calendar.h"
#include "servers/fat/directories/tree.h"

namespace fat {

// Its keys are `characters`, as CodePage takes it, `zone`, as Calendar does, and for tests
// `cache_bytes`, a lower limit for the cache.
[[nodiscard]] volume::Mounted mount(volume::Mount& mount);

class Fat final : public volume::Format {
public:
    using Place = volume::Place;

    Fat(volume::Mount& mount, const Geometry& geometry, Cluster next_free);

    // The volume and attributes: fat.cc.
    volume::Node& root() override { return tree_.root(); }
    Result<volume::Space> space() override;
    Result<volume::Nameplate> nameplate() override;
    Result<void> begin_change() override;
    Result<void> sync() override { return store_.write_back.sync(); }
    // Makes the metadata that waits in memory durable.
    [[nodiscard]] Result<void> commit() { return store_.write_back.commit(); }
    Result<void> come_to_rest() override { return store_.write_back.come_to_rest(); }
    Result<void> make_clean() override { return store_.write_back.stop(); }
    Result<void> stop() override;
    [[nodiscard]] bool settled() const override { return !store_.write_back.has_staged(); }

    [[nodiscard]] fs::Attributes describe(const volume::Node& node) const override;
    [[nodiscard]] Offset size_of(const volume::Node& file) const override {
        return own(file).entry.size;
    }
    [[nodiscard]] bool is_read_only(const volume::Node& file) const override {
        return (own(file).entry.attributes & attribute_read_only) != 0;
    }
    [[nodiscard]] std::string mention(const volume::Node& file) const override {
        return '"' + std::string(own(file).name()) + '"';
    }
    Result<void> update(volume::Node& node, volume::Fields fields,
                        const fs::Attributes& values) override;
    Result<void> touch(volume::Node& node, Time now) override;

    Result<void> load(volume::Node& node) override { return tree_.read_chain(own(node)); }
    void note_opened(volume::Node& node) override;
    void note_idle(volume::Node& node) override { Tree::note_idle(own(node)); }
    Result<void> begin_eviction() override { return commit(); }
    void evict(volume::Node& node) override { tree_.unload(own(node)); }
    void shed(volume::Node& node) override { own(node).index->shed(); }
    void destroy(volume::Node& node) override { tree_.destroy(own(node)); }

    // Names: fat_names.cc.
    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override;
    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) override;
    Result<bool> is_empty(volume::Node& directory) override;
    Result<std::vector<std::uint32_t>> name_hashes(volume::Node& directory) override;
    Result<void> check_name(std::string_view name) const override { return dos::check_name(name); }
    Result<void> check_new_name(std::string_view name) const override;
    std::string_view stored_name(const Place& place) override;
    [[nodiscard]] std::string spell(std::string_view name) const override;
    Result<volume::Node*> create(const Place& place, const fs::Attributes& attributes,
                                 std::string_view target) override;
    Result<void> remove(const Place& place) override;
    Result<void> rename(const Place& from, const Place& to) override;

    // Bytes: fat_files.cc.
    Result<volume::Piece> locate(volume::Node& file, Offset offset, bool for_writing) override;
    Result<std::size_t> write(volume::Node& file, Offset offset, ConstBytes data,
                              Device& through) override;
    Result<void> resize(volume::Node& file, Offset size) override;
    // fat_reserves.cc
    Result<std::unique_ptr<volume::Reserve>> reserve(volume::Node& file, Offset end) override;

private:
    friend volume::Mounted mount(volume::Mount& mount);
    class Tail;

    // What a node had before a rename that takes two entries.
    struct Departure {
        Directory* directory;
        SlotRange slots;
        std::uint16_t accessed_date;
    };

    [[nodiscard]] static Result<void> write_entry(const Node& node);
    [[nodiscard]] bool stamp(Node& node, Time now);
    [[nodiscard]] ShortSlot new_entry(std::uint8_t attributes, Time now);
    void note_removal(const Node& node);
    void keep_identity(const Node& node);

    [[nodiscard]] Result<void> start_directory(Node& node, const Node& parent);
    [[nodiscard]] Result<void> move(Node& node, Directory& to, std::string_view new_name);
    [[nodiscard]] Result<void> replace(Node& node, Node& victim);
    [[nodiscard]] Result<Departure> start_move(Node& node);
    [[nodiscard]] Result<void> finish_move(Node& node, const Departure& departure);

    [[nodiscard]] Result<void> check_present(const Node& node, fs::Extent extent);
    [[nodiscard]] Result<Offset> lengthen(Node& node, Offset least, Offset wanted);
    [[nodiscard]] Result<void> shorten(Node& node, std::uint32_t clusters);
    [[nodiscard]] Result<std::size_t> put_bytes(Node& node, Offset offset, ConstBytes data,
                                                Device& through);
    [[nodiscard]] Result<void> cut(Node& node, Offset size);

    Environment& environment_;
    const Calendar calendar_;
    Store store_;
    Tree tree_;
    Time& last_birth_;
    std::uint32_t renames_ = 0;
    LatestStamp present_{calendar_};
    LatestStamp birth_{calendar_};
};

} // namespace fat
