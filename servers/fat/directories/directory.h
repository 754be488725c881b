// One directory, wholly in memory: a node for each entry, found by either of its names.
//
// The index (attach, detach) and the slots on the device (write_*, erase) change separately, since
// a rename leaves its old slots in place until the new ones are durable.
#pragma once

#include <memory>

#include "servers/fat/directories/name_index.h"
#include "servers/fat/directories/node.h"
#include "servers/fat/layout/names.h"
#include "servers/fat/store.h"

namespace fat {

class Directory {
public:
    // A slot that is no entry, but names a cluster that is taken.
    struct Hidden {
        Offset position;
        ShortSlot slot;
        bool behind_end; // or else it has the bit of a volume label
    };

    enum class Extent : std::uint8_t {
        whole,
        has_gap,   // entries were wiped out
        cut_short, // the device ends within it
    };

    // The node's chain must have been read.
    Directory(Store& store, Node& node) : store_(store), node_(node) {}
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    [[nodiscard]] Result<void> load();

    [[nodiscard]] Node& node() const { return node_; }
    [[nodiscard]] bool empty() const { return entries_ == 0; }
    [[nodiscard]] Extent extent() const { return extent_; }
    [[nodiscard, gnu::always_inline]] Node* find(std::string_view name) const {
        const std::uint32_t hash = hash_name(name);
        const std::optional<std::uint32_t> slot = names_.first(hash);
        if (!slot) {
            return nullptr;
        }
        Node* node = nodes_[*slot].get();
        return fs::same_bytes(name, node->name) && !has_twins_ ? node
                                                               : find_any_spelling(name, hash);
    }
    [[nodiscard]] std::vector<std::uint32_t> hashes() const { return names_.hashes(); }
    // Whether an earlier entry has the very same name, so that no path leads to this one.
    [[nodiscard]] bool is_shadowed(const Node& node) const {
        return has_twins_ && find_any_spelling(node.name, node.name_hash) != &node;
    }
    // The first entry whose short slot is `slot` or a later one.
    [[nodiscard]] Node* first_from(std::uint64_t slot) const {
        for (; slot < nodes_.size(); ++slot) {
            if (nodes_[slot]) {
                return nodes_[slot].get();
            }
        }
        return nullptr;
    }
    [[nodiscard]] Offset position_of(std::uint32_t slot) const;
    // As volume::Identities takes it.
    [[nodiscard]] std::uint64_t place_of(const Node& node) const {
        return position_of(node.slots.last()) / slot_size;
    }

    // An alias that no entry but `ignored` has, as its long or its short name.
    [[nodiscard]] ShortName choose_alias(const NewName& name, const Node* ignored) const;
    // Finds free slots, and grows the directory if need be. They stay free until write_new.
    [[nodiscard]] Result<SlotRange> find_room(std::uint32_t count);

    Node& attach(std::unique_ptr<Node> node);
    [[nodiscard]] std::unique_ptr<Node> detach(Node& node);

    [[nodiscard]] Result<void> write_new(const Node& node, const NewName& name);
    [[nodiscard]] Result<void> write_entry(const Node& node);
    [[nodiscard]] Result<void> erase(SlotRange slots);
    // Like erase, but durable only together with what write_new puts in the same atom.
    [[nodiscard]] Result<void> write_over(SlotRange slots);
    // Points ".." to `parent`, which is none for the root.
    [[nodiscard]] Result<void> set_parent(Cluster parent);
    // See Store::old_name.
    [[nodiscard]] Result<void> erase_old_name() { return erase(old_name_); }

    [[nodiscard]] bool has_litter() const { return !litter_.empty(); }
    [[nodiscard]] Result<void> sweep_litter();
    [[nodiscard]] const std::vector<Hidden>& hidden() const { return hidden_; }
    // Whether only a survey can tell what it holds.
    [[nodiscard]] bool is_doubtful() const { return !hidden_.empty() || lacks_dot_; }

private:
    struct Scan;

    [[nodiscard]] Node* find_any_spelling(std::string_view name, std::uint32_t hash) const;
    [[nodiscard]] Result<void> check_repeats();
    void scan_slot(Scan& scan, const ShortSlot& slot);
    void scan_behind_end(Scan& scan, const ShortSlot& slot);
    void scan_hidden(Scan& scan, const ShortSlot& slot);
    void add_entry(const Scan& scan, const ShortSlot& slot, SlotRange range);
    void tell_apart(Node& twin);
    void check_extent(std::uint32_t slots_read);
    void add_litter(std::uint32_t first, std::uint32_t end);
    void add_slots(std::uint32_t count);
    [[nodiscard]] Result<void> grow();
    [[nodiscard]] std::string alias_of(const Node& node) const;

    Store& store_;
    Node& node_;
    std::vector<std::unique_ptr<Node>> nodes_; // each at its short slot
    NameIndex names_;
    SlotMap slots_;
    std::uint32_t entries_ = 0;
    std::uint32_t end_ = 0; // the slot of the end mark
    // Long slots that belong to nothing, and old bytes behind the end mark. They count as free, and
    // are cleared before anything is added, or they could become part of it.
    std::vector<SlotRange> litter_;
    std::vector<Hidden> hidden_;
    SlotRange old_name_;
    std::optional<std::uint32_t> dot_dot_; // its slot
    Extent extent_ = Extent::whole;
    bool lacks_dot_ = false;
    bool has_twins_ = false;
    bool erased_in_two_steps_ = false; // since find_room last committed
};

// Whether the first atom has a "." that names `first`, which shows a directory to be one.
[[nodiscard]] bool starts_with_dot(Store& store, Cluster first);

} // namespace fat
