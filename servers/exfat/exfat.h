// exFAT, as a format of libfs/volume. Its layers, from the top:
//
//   Exfat          the operations on nodes
//   Tree           the directories that are in memory, and their nodes
//   Directory      one directory's entries by name; Slots changes them, and Scanner reads them
//   WriteBack      the order in which changes reach the device
//   Table, Bitmap  cluster chains, and free space
//
// A volume is a boot region and its backup, a table that gives a cluster's successor, and the
// clusters. Some of those hold the bitmap and the up-case table, which the root names. An entry has
// a file's name, times, size and first cluster. A file whose clusters are neighbours needs no
// chain.
//
// Only metadata is cached. A file's bytes are always on the device, where routes reach them too.
// A volume that was left dirty is surveyed at mount, and perhaps repaired: see repair.h. A clean
// one is surveyed before the first byte of a file is read, and before its first change. Nothing
// read from the device is trusted: see block::Health for what a contradiction leads to. A mount
// with `salvage` uses none of the first four layers: see remains.h.
#pragma once

#include "servers/exfat/directories/tree.h"
#include "servers/exfat/layout/times.h"

namespace exfat {

// Its keys are `zone`, as Calendar takes it, and for tests `cache_bytes`, a lower limit for the
// cache.
[[nodiscard]] volume::Mounted mount(volume::Mount& mount);

class Exfat final : public volume::Format {
public:
    using Place = volume::Place;

    Exfat(volume::Mount& mount, const Geometry& geometry);

    // The volume and attributes: exfat.cc.
    volume::Node& root() override { return tree_.root(); }
    Result<volume::Space> space() override;
    Result<volume::Nameplate> nameplate() override;
    Result<void> begin_change() override;
    Result<void> sync() override { return store_.write_back.sync(); }
    Result<void> come_to_rest() override { return store_.write_back.come_to_rest(); }
    Result<void> make_clean() override { return store_.write_back.stop(); }
    Result<void> stop() override;
    [[nodiscard]] bool settled() const override { return !store_.write_back.has_staged(); }

    [[nodiscard]] fs::Attributes describe(const volume::Node& node) const override;
    [[nodiscard]] Offset size_of(const volume::Node& file) const override {
        return own(file).size();
    }
    [[nodiscard]] bool is_read_only(const volume::Node& file) const override {
        return (own(file).head.file.attributes & attribute_read_only) != 0;
    }
    [[nodiscard]] std::string mention(const volume::Node& file) const override {
        return '"' + own(file).name + '"';
    }
    Result<void> update(volume::Node& node, volume::Fields fields,
                        const fs::Attributes& values) override;
    Result<void> touch(volume::Node& node, Time now) override;

    Result<void> load(volume::Node& node) override { return tree_.read_chain(own(node)); }
    void note_opened(volume::Node& node) override;
    void note_idle(volume::Node& node) override { Tree::note_idle(own(node)); }
    Result<void> begin_eviction() override { return store_.write_back.commit(); }
    void evict(volume::Node& node) override { tree_.unload(own(node)); }
    void shed(volume::Node& node) override { own(node).index->shed(); }
    void destroy(volume::Node& node) override { tree_.destroy(own(node)); }

    // Names: exfat_names.cc.
    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override;
    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) override;
    Result<bool> is_empty(volume::Node& directory) override;
    Result<std::vector<std::uint32_t>> name_hashes(volume::Node& directory) override;
    Result<void> check_name(std::string_view name) const override { return dos::check_name(name); }
    Result<void> check_new_name(std::string_view name) const override;
    std::string_view stored_name(const Place& place) override {
        return place.node != nullptr ? own(*place.node).name : trim_name(place.name);
    }
    [[nodiscard]] std::string spell(std::string_view name) const override {
        return store_.up_case.spell(name);
    }
    Result<volume::Node*> create(const Place& place, const fs::Attributes& attributes,
                                 std::string_view target) override;
    Result<void> remove(const Place& place) override;
    // exfat_moves.cc
    Result<void> rename(const Place& from, const Place& to) override;

    // Bytes: exfat_files.cc.
    Result<volume::Piece> locate(volume::Node& file, Offset offset, bool for_writing) override;
    Result<std::size_t> write(volume::Node& file, Offset offset, ConstBytes data,
                              Device& through) override;
    Result<void> resize(volume::Node& file, Offset size) override;
    Result<std::unique_ptr<volume::Reserve>> reserve(volume::Node& file, Offset end) override;

private:
    friend volume::Mounted mount(volume::Mount& mount);
    class Tail;

    // What a node had before a move that takes two sets.
    struct Departure {
        Directory* directory;
        SlotRange slots;
        std::uint32_t accessed;
    };

    [[nodiscard]] static Result<void> write_head(const Node& node) {
        return node.home() != nullptr ? node.home()->slots.write_head(node) : Result<void>();
    }
    [[nodiscard]] Head new_head(bool is_directory, Time now);
    void keep_identity(const Node& node);

    [[nodiscard]] Result<std::uint32_t> find_room(Directory& directory, std::uint32_t count);
    [[nodiscard]] Result<void> grow(Directory& directory);
    [[nodiscard]] Result<void> add_directory_cluster(Node& node);
    [[nodiscard]] Result<void> retire_benign(const Allocation& allocation);
    [[nodiscard]] Result<void> retire_extras(SetView set);
    [[nodiscard]] Result<void> discard(Node& node);

    [[nodiscard]] Result<void> move(Node& node, Directory& to, std::string_view new_name);
    [[nodiscard]] Result<void> replace(Node& node, Node& victim);
    [[nodiscard]] Result<void> make_resizable(Node& node);
    [[nodiscard]] Result<void> relocate(Node& node, Set set, std::uint32_t room);
    [[nodiscard]] Result<Departure> start_move(Node& node);
    [[nodiscard]] Result<void> finish_move(Node& node, const Departure& departure);

    [[nodiscard]] Result<Offset> lengthen(Node& node, Offset least, Offset wanted);
    [[nodiscard]] Result<void> shorten(Node& node);
    [[nodiscard]] Result<void> put_bytes(Node& node, Offset offset, ConstBytes data,
                                         Device& through);
    [[nodiscard]] Result<void> set_size(Node& node, Offset size, Offset valid);

    Times times_;
    Store store_;
    Tree tree_;
    std::uint32_t moves_ = 0;
    std::uint32_t relocating_ = 0; // how deeply nested
};

} // namespace exfat
