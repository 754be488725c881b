// The store's files, as a volume: one version, or all of them as directories of the *lobby*.
//
// Names and chunks go to the index at once. Only inodes wait, in their nodes, since most operations
// change one several times.
#pragma once

#include "servers/store/tree/contents.h"
#include "servers/store/tree/node_table.h"

namespace store {

class Tree : public volume::Format, private Writer {
public:
    using Place = volume::Place;

    Tree(std::unique_ptr<Store> store, volume::Mount& mount);

    [[nodiscard]] Store& store() const { return *store_; }

    // ---- Versions: lobby.cc

    // Once. "*" stands for the lobby.
    [[nodiscard]] Result<void> show(std::string_view name);
    [[nodiscard]] bool has_lobby() const { return lobby_.has_value(); }
    // The version that has a name's files now, or null.
    [[nodiscard]] Version* files_of(std::string_view name);
    [[nodiscard]] Result<OpenVersion*> open_version(std::string_view name);
    [[nodiscard]] bool is_in_use(std::string_view name);
    // Comes before a version is removed or replaced. It must not be in use.
    [[nodiscard]] Result<void> close_version(volume::Volume& volume, std::string_view name);
    void note_new_versions();
    // Until this, a branch that is reset at boot shows its origin.
    void note_resets_done() { are_resets_done_ = true; }
    [[nodiscard]] bool share_tree(const volume::Node& one, const volume::Node& other) const final {
        return own(one).home == own(other).home;
    }

    // ---- The volume and its nodes: tree.cc

    volume::Node& root() final { return *root_; }
    [[nodiscard]] fs::Attributes describe(const volume::Node& node) const final;
    [[nodiscard]] Offset size_of(const volume::Node& file) const final {
        return own(file).inode.size;
    }
    [[nodiscard]] bool is_read_only(const volume::Node& /*file*/) const final { return false; }
    Result<volume::Space> space() final;
    Result<volume::Nameplate> nameplate() final;
    Result<void> begin_change() final;
    Result<void> update(volume::Node& node, volume::Fields fields,
                        const fs::Attributes& values) final;
    Result<void> touch(volume::Node& node, volume::Time now) final;
    void destroy(volume::Node& node) final;
    Result<void> begin_eviction() final { return write_back(); }
    void evict(volume::Node& node) final;
    void note_idle(volume::Node& node) final;

    Result<void> sync() final { return store_->sync(); }
    Result<void> come_to_rest() final { return store_->come_to_rest(); }
    Result<void> stop() final;
    [[nodiscard]] bool settled() const final { return store_->settled(); }

    [[nodiscard]] Result<Node*> lone_node(OpenVersion& home, Object object);
    // To those who have cached the file, it is another from now on. A change must have begun.
    void renew(Node& file) {
        ++file.inode.renewals;
        note_changed(file);
    }

    // ---- Names: names.cc

    Result<volume::Node*> find(volume::Node& directory, std::string_view name) final;
    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) final;
    Result<std::vector<std::uint32_t>> name_hashes(volume::Node& directory) final;
    [[nodiscard]] bool can_list_within(volume::Node& directory, std::uint64_t blocks) final;
    Result<volume::Node*> create(const Place& place, const fs::Attributes& attributes,
                                 std::string_view target) final;
    Result<void> link(const Place& place, volume::Node& node) final;
    Result<void> remove(const Place& place) final;
    Result<void> rename(const Place& from, const Place& to) final;
    Result<void> exchange(const Place& one, const Place& other) final;

    // ---- Blind creates: blind.cc

    Result<volume::Node*> find_blindly(volume::Node& directory, std::string_view name) final;

    // ---- Unversioned files: unversioned.cc

    static constexpr Offset most_bytes_to_mark = Offset{64} << 20;
    // Of a file with one name. A change must have begun.
    [[nodiscard]] Result<void> set_unversioned(const Place& place, bool is_unversioned);

    // ---- Targets and extended attributes: texts.cc

    Result<std::string> read_link(volume::Node& link) final;
    Result<std::optional<std::string>> get_extended(volume::Node& node,
                                                    std::string_view name) final;
    Result<std::string> list_extended(volume::Node& node) final;
    Result<void> set_extended(volume::Node& node, std::string_view name,
                              std::string_view value) final;
    Result<void> remove_extended(volume::Node& node, std::string_view name) final;

    // ---- Bytes

    Result<volume::Piece> locate(volume::Node& file, Offset offset, bool for_writing) final {
        return contents_.locate(own(file), offset, for_writing);
    }
    Result<std::size_t> write(volume::Node& file, Offset offset, fs::ConstBytes data,
                              block::Device& through) final {
        return contents_.write(own(file), offset, data, through);
    }
    Result<void> resize(volume::Node& file, Offset size) final {
        return contents_.resize(own(file), size);
    }
    Result<void> punch(volume::Node& file, fs::Extent range) final {
        return contents_.punch(own(file), range);
    }
    Result<void> allocate(volume::Node& file, fs::Extent range) final {
        return contents_.allocate(own(file), range);
    }
    Result<std::unique_ptr<volume::Reserve>> reserve(volume::Node& file, Offset end) final {
        return contents_.reserve(own(file), end);
    }

private:
    // The last name that was looked for, since an operation on a name follows its lookup.
    struct Sought {
        std::uint64_t directory = 0; // its node's number
        std::array<char, most_name_bytes> name{};
        std::size_t name_size = 0;
        Slot slot;
        bool is_blocked = false; // another name has the same hash
        bool is_blind = false;

        [[nodiscard]] bool is(const volume::Node& in, std::string_view wanted) const {
            return directory == in.number && fs::same_bytes({name.data(), name_size}, wanted);
        }
    };

    [[nodiscard]] Result<volume::Node*> find_version(std::string_view name);
    [[nodiscard]] Result<void> list_versions(std::uint64_t position, volume::Lister& lister);

    Result<void> write_back() final {
        TRY(settle_blind_names());
        return write_nodes();
    }
    [[nodiscard]] bool has_changes() const final { return !changed_.empty(); }
    void note_changed(Node& node) {
        if (!std::exchange(node.is_changed, true)) {
            changed_.push_back(&node);
        }
    }
    [[nodiscard]] Result<void> write_nodes();
    [[nodiscard]] Result<void> write_node(Node& node);
    Node& admit(std::unique_ptr<Node> node);
    [[nodiscard]] Result<void> erase_node(Node& node);

    [[nodiscard]] Slot slot_of(const volume::Node& directory, std::string_view name);
    [[nodiscard]] Result<Slot> free_slot(const Place& place);
    [[nodiscard]] Result<Node*> node_for(Node& directory, const Record& record, const Entry& entry);
    [[nodiscard]] Result<void> scan_entries(Node& directory, Field first,
                                            const Index::Visitor& visit);
    [[nodiscard]] Result<void> give_name(Node& node, Slot slot, std::string_view name);
    [[nodiscard]] Result<void> take_name(Node& node, Slot slot);

    // A file that takes an unversioned file's name is unversioned too.
    static void note_vacating(const Node& file);
    [[nodiscard]] Result<void> pass_unversioned_on(const Place& from, const Place& to);

    [[nodiscard]] Result<void> settle_blind_names();
    [[nodiscard]] Result<void> yield_name(Node& newcomer, const Record& rightful);

    std::unique_ptr<Store> store_;
    volume::Mount& mount_;
    std::map<std::string_view, std::unique_ptr<OpenVersion>> versions_;
    std::vector<OpenVersion*> with_orphans_; // as far as is known
    Contents contents_;
    NodeTable nodes_;
    std::optional<Node> lobby_;
    Node* root_ = nullptr;
    std::vector<Node*> changed_;
    std::vector<Node*> blind_;
    Sought sought_;
    bool are_resets_done_ = false;
    bool has_stopped_ = false;
};

} // namespace store
