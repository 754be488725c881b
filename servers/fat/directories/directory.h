// One directory in memory: an index of all its entries by both their names, and the nodes of as
// many as the cache has room for. Any other node costs one small read, however large the directory
// is.
//
// The index (attach, detach) and the slots on the device (write_*, erase) change separately, since
// a rename leaves its old slots in place until the new ones are durable.
#pragma once

#include <memory>

#include "libfs/volume/hash_index.h"
#include "servers/fat/directories/node.h"
#include "servers/fat/directories/scan.h"
#include "servers/fat/layout/names.h"

namespace fat {

class Directory final : private EntryTaker {
public:
    using Extent = Findings::Extent;

    // The node's chain must have been read.
    Directory(Store& store, Node& node) : store_(store), node_(node) {}
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    [[nodiscard]] Result<void> load();
    // Frees the nodes that can be read again. Nothing may be waiting for a commit.
    void shed();

    [[nodiscard]] Node& node() const { return node_; }
    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] Extent extent() const { return findings_.extent; }
    [[nodiscard]] std::optional<ShortName> label() const { return findings_.label; }
    [[nodiscard, gnu::always_inline]] Result<Node*> find(std::string_view name) {
        const std::uint32_t hash = hash_name(name);
        const std::optional<std::uint32_t> slot = names_.first(hash);
        if (!slot) {
            return nullptr;
        }
        Node* node = entries_.node_of(*slot);
        if (node != nullptr && fs::same_bytes(name, node->name()) && !has_twins_) [[likely]] {
            return node;
        }
        return find_any_spelling(name, hash);
    }
    [[nodiscard]] std::vector<std::uint32_t> hashes() const { return names_.hashes(); }
    // Adds the entries whose short slot is `slot` or a later one, and says if there was any.
    [[nodiscard]] Result<bool> list(std::uint64_t slot, volume::Lister& lister);
    [[nodiscard]] Offset position_of(std::uint32_t slot) const {
        return extent_from(store_.geometry, node_.chain, slot).offset;
    }
    // As volume::Identities takes it.
    [[nodiscard]] std::uint64_t place_of(const Node& node) const {
        return position_of(node.slots.last()) / slot_size;
    }

    // An alias that no entry but `ignored` has, as its long or its short name.
    [[nodiscard]] ShortName choose_alias(const NewName& name, const Node* ignored) const;
    // Finds free slots, and grows the directory if need be. They stay free until write_new.
    [[nodiscard]] Result<SlotRange> find_room(std::uint32_t count);

    // A node's names and slots may change only between these two.
    Node& attach(std::unique_ptr<Node> node);
    [[nodiscard]] std::unique_ptr<Node> detach(Node& node);

    [[nodiscard]] Result<void> write_new(const Node& node, const NewName& name);
    [[nodiscard]] Result<void> write_entry(const Node& node);
    [[nodiscard]] Result<void> erase(SlotRange slots);
    // Like erase, but durable only together with what else is written to the same atom.
    [[nodiscard]] Result<void> write_over(SlotRange slots);
    // Points ".." to `parent`, which is none for the root.
    [[nodiscard]] Result<void> set_parent(Cluster parent);
    // See Store::old_name.
    [[nodiscard]] Result<void> erase_old_name() { return erase(findings_.old_name); }

    [[nodiscard]] Result<void> sweep_litter();
    // Whether only a survey can tell what it holds.
    [[nodiscard]] bool is_doubtful() const {
        return !findings_.hidden.empty() || findings_.lacks_dot;
    }

private:
    // Whether to read the entries that follow one that is not in memory, as a listing wants.
    enum class Nearby : std::uint8_t { no, too };

    struct Hashes {
        std::uint32_t name;
        std::uint32_t alias; // the same if the entry has only one name
    };

    void note_taken(SlotRange slots) override { slots_.take(slots); }
    Result<void> add_entry(const ShortSlot& entry, SlotRange slots, std::string_view name) override;
    [[nodiscard]] Result<void> add_twin(const ShortSlot& entry, SlotRange slots,
                                        std::string_view name);
    Node& make_node(const ShortSlot& entry, SlotRange slots, std::string_view name);
    [[nodiscard, gnu::noinline]] Result<Node*> node_to_list(std::uint32_t entry);
    [[nodiscard]] Result<Node*> fetch(std::uint32_t wanted, Nearby nearby);
    [[nodiscard]] Result<Node*> find_any_spelling(std::string_view name, std::uint32_t hash);
    [[nodiscard]] Hashes hashes_of(const ShortSlot& entry, SlotRange slots,
                                   std::string_view name) const;
    void add_to_index(Hashes hashes, SlotRange slots);
    [[nodiscard]] Result<void> grow();
    [[nodiscard]] std::string alias_of(const ShortSlot& entry) const;
    void reweigh();

    Store& store_;
    Node& node_;
    volume::HashIndex names_;
    Entries<Node> entries_;
    SlotMap slots_;
    Findings findings_;
    std::size_t weight_ = 0; // as the cache knows it
    bool has_twins_ = false;
    bool erased_in_two_steps_ = false; // since find_room last committed
};

} // namespace fat
