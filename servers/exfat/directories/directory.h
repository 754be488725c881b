// One directory in memory: an index of all its entries by name, and the nodes of as many as the
// cache has room for. Any other node costs one small read, however large the directory is.
//
// The index (attach, detach) and the slots on the device change separately, since a move leaves its
// old slots in place until the new ones are durable.
#pragma once

#include "libfs/volume/hash_index.h"
#include "servers/exfat/directories/slots.h"

namespace exfat {

class Directory {
public:
    enum class Extent : std::uint8_t { whole, gapped, cut_short };

    // The node's chain must have been read.
    Directory(Store& store, Node& node) : slots(store, node.chain), store_(store), node_(node) {}
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    [[nodiscard]] Result<void> load();
    // Frees the nodes that can be read again. Nothing may be waiting for a commit.
    void shed();

    [[nodiscard]] Node& node() const { return node_; }
    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] Extent extent() const { return extent_; }
    // The clusters of its benign entries, which go when it does.
    [[nodiscard]] const std::vector<Allocation>& belongings() const { return belongings_; }

    [[nodiscard]] Result<Node*> find(std::string_view name);
    [[nodiscard]] std::vector<std::uint32_t> hashes() const { return names_.hashes(); }
    // Adds the entries whose last slot is `slot` or a later one, and says if there was any.
    [[nodiscard]] Result<bool> list(std::uint64_t slot, volume::Lister& lister);
    // As volume::Identities takes it. A set has at least three slots.
    [[nodiscard]] std::uint64_t place_of(const Node& node) const {
        return slots.position_of(node.stored.first) / (Offset{3} * slot_size);
    }

    Node& attach(std::unique_ptr<Node> node);
    [[nodiscard]] std::unique_ptr<Node> detach(Node& node);

    Slots slots;

private:
    // Whether to read the entries that follow one that is not in memory, as a listing wants.
    enum class Nearby : std::uint8_t { no, too };

    [[nodiscard]] bool shows(const Found& found);
    [[nodiscard]] Result<void> add_entry(const Found& found);
    Node& make_node(std::string name, SetView set, SlotRange range);
    [[nodiscard]] Result<Node*> fetch(std::uint32_t wanted, Nearby nearby);
    void reweigh();

    Store& store_;
    Node& node_;
    volume::HashIndex names_;
    Entries<Node> entries_;
    std::vector<Allocation> belongings_;
    std::size_t weight_ = 0; // as the cache knows it
    Extent extent_ = Extent::whole;
};

} // namespace exfat
