// ext2, ext3 and ext4, as a format of libfs/volume. Its layers, from the top:
//
//   Ext           the operations on nodes
//   Directories   names
//   Contents      the bytes of files
//   Store         inodes, their maps, free space, cached blocks, and commits through the journal
//   libext2fs     the layout, extent trees, extended attributes, hashes and checksums
//
// Only metadata is cached. A file's bytes are always on the device, where routes reach them too.
// Nothing read from the device is trusted: see block::Health for what a contradiction leads to.
#pragma once

#include "servers/ext/contents/contents.h"
#include "servers/ext/directories/directories.h"

namespace ext {

// For tests it has the keys `cache_bytes`, a lower limit for each cache, and `survey_steps`.
[[nodiscard]] volume::Mounted mount(volume::Mount& mount);

class Ext : public volume::Format {
public:
    using Place = volume::Place;

    Ext(std::unique_ptr<Store> store, Node& root);

    // The volume, attributes and bytes: ext.cc.
    volume::Node& root() override { return root_; }
    Result<volume::Space> space() override;
    Result<volume::Nameplate> nameplate() override;
    Result<void> begin_change() override;
    Result<void> sync() override;
    Result<void> come_to_rest() override;
    Result<void> make_clean() override;
    Result<void> stop() override;
    [[nodiscard]] bool settled() const override { return !store_->has_changes(); }

    [[nodiscard]] fs::Attributes describe(const volume::Node& node) const override;
    [[nodiscard]] Offset size_of(const volume::Node& file) const override {
        return own(file).size();
    }
    [[nodiscard]] bool is_read_only(const volume::Node& file) const override {
        return own(file).has(EXT2_IMMUTABLE_FL);
    }
    [[nodiscard]] std::string mention(const volume::Node& file) const override {
        return "inode " + std::to_string(file.number);
    }
    Result<void> update(volume::Node& node, volume::Fields fields,
                        const fs::Attributes& values) override;
    Result<void> touch(volume::Node& node, Time now) override;

    Result<std::optional<std::string>> get_extended(volume::Node& node,
                                                    std::string_view name) override;
    Result<std::string> list_extended(volume::Node& node) override;
    Result<void> set_extended(volume::Node& node, std::string_view name,
                              std::string_view value) override;
    Result<void> remove_extended(volume::Node& node, std::string_view name) override;

    Result<volume::Piece> locate(volume::Node& file, Offset offset, bool for_writing) override;
    Result<void> read(volume::Node& file, Offset offset, Bytes buffer) override;
    Result<std::size_t> write(volume::Node& file, Offset offset, ConstBytes data,
                              Device& through) override;
    Result<void> resize(volume::Node& file, Offset size) override;
    Result<void> punch(volume::Node& file, fs::Extent range) override;
    Result<void> allocate(volume::Node& file, fs::Extent range) override;
    Result<std::unique_ptr<volume::Reserve>> reserve(volume::Node& file, Offset end) override;

    Result<void> load(volume::Node& node) override;
    Result<void> begin_eviction() override;
    void evict(volume::Node& node) override { store_->inodes.forget(own(node)); }
    void destroy(volume::Node& node) override;

    // Names: names.cc.
    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override;
    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) override;
    Result<bool> is_empty(volume::Node& directory) override;
    Result<std::vector<std::uint32_t>> name_hashes(volume::Node& directory) override;
    Result<std::string> read_link(volume::Node& link) override;
    Result<volume::Node*> create(const Place& place, const fs::Attributes& attributes,
                                 std::string_view target) override;
    Result<void> link(const Place& place, volume::Node& node) override;
    Result<void> remove(const Place& place) override;
    Result<void> rename(const Place& from, const Place& to) override;
    Result<void> exchange(const Place& one, const Place& other) override;

private:
    friend volume::Mounted mount(volume::Mount& mount);

    // Refuses a change of a node that is immutable or append-only, or has just one of those flags.
    [[nodiscard]] static Result<void> check_flags(const volume::Node& node,
                                                  std::uint32_t flags = EXT2_IMMUTABLE_FL |
                                                                        EXT2_APPEND_FL) {
        return own(node).has(flags) ? fail(Error::not_permitted) : Result<void>();
    }
    [[nodiscard]] Result<void> finish_destroying();

    [[nodiscard]] Result<Node*> child(Node& directory, Number number);
    [[nodiscard]] Result<void> furnish(Node& node, const Node& parent, std::string_view target);
    [[nodiscard]] Result<void> check_leaving(const Place& place, const volume::Node* destination);
    [[nodiscard]] Result<void> note_moved(const Place& from, volume::Node& destination);

    const std::unique_ptr<Store> store_;
    Node& root_;
    Directories directories_{*store_};
    Contents contents_{*store_};
    const Block overhead_;     // the clusters that no file can have
    std::vector<Node*> dying_; // too large to be freed within one operation
    bool has_stopped_ = false;
};

} // namespace ext
