// The records of one version: all that a Tree reads and writes goes through this.
#pragma once

#include "servers/store/layout/inode.h"
#include "servers/store/store.h"

namespace store {

class Branch {
public:
    Branch(Store& store, const Version& version)
        : store_(store), records_(store.records()), version_(version),
          sight_(store.lineage().sight(version.stamp)), seed_(store.lineage().seed(version.stamp)) {
    }

    [[nodiscard]] Store& store() const { return store_; }
    [[nodiscard]] Stamp stamp() const { return version_.stamp; }
    [[nodiscard]] const Seed& seed() const { return seed_; }
    // A snapshot or a fork moves a branch's stamp on.
    [[nodiscard]] const Sight& sight() {
        if (sight_.newest() != stamp()) [[unlikely]] {
            sight_ = store_.lineage().sight(stamp());
        }
        return sight_;
    }

    [[nodiscard]] Result<std::optional<Record>> find(Slot slot) {
        return records_.find(slot, sight());
    }
    [[nodiscard]] Result<void> scan(Slot first, Slot last, const Index::Visitor& visit) {
        return records_.scan(first, last, sight(), visit);
    }
    // Up to `most` of the slots [first, last] that have a record.
    [[nodiscard]] Result<std::vector<Slot>> slots(Slot first, Slot last, std::size_t most);

    // ---- What the records say. An entry's name lasts as long as its record's value.

    [[nodiscard]] Result<Entry> entry_in(const Record& record) const {
        const std::optional<Entry> entry = unpack_entry(record.value);
        return entry ? Result<Entry>(*entry) : impossible_entry(record.key.slot.object);
    }
    [[nodiscard]] Result<Inode> lone_inode(Object object, Stamp* stamp = nullptr);
    // The whole inode of an entry.
    [[nodiscard]] Result<Inode> inode_of(const Entry& entry);
    // The slot of a directory's entry, unless it is the top or is not there.
    [[nodiscard]] Result<std::optional<Slot>> place_of(Object directory);
    [[nodiscard]] Result<Chunk> chunk_at(Slot slot);

    // ---- Changing

    // As in Records. If one of these fails, the store writes nothing more.
    [[nodiscard]] Result<void> put(Slot slot, std::string_view value, Stamp replaced = no_stamp) {
        return store_.health().vital(records_.put({slot, stamp()}, value, replaced));
    }
    // The same, for a caller that has not looked what the slot has.
    [[nodiscard]] Result<void> replace(Slot slot, std::string_view value);
    [[nodiscard]] Result<void> erase(Slot slot, const Chunk* chunk = nullptr) {
        return store_.health().vital(records_.erase({slot, stamp()}, chunk));
    }

    // These may commit.
    [[nodiscard]] Result<void> erase_fields(Object object, Field first, Field last);
    // Those that a power cut or a full store left, or that were open when the version was forked.
    [[nodiscard]] Result<void> erase_orphans(const std::function<bool(Object)>& is_open = {});

    // A *text* has any length. It is stored with that length in front, in slots that follow each
    // other from `first`, and there are never more of those than this.
    static constexpr Field most_text_parts = 256;
    // Where the text of an extended attribute starts.
    [[nodiscard]] Slot extended_slot(Object object, std::string_view name) const {
        return {object, field::extended_base + (hash_name(seed_, name) >> 12) * most_text_parts};
    }
    [[nodiscard]] Result<std::optional<std::string>> find_text(Slot first);
    // Replaces the text that is there, if any.
    [[nodiscard]] Result<void> put_text(Slot first, std::string_view text);
    // From that part on.
    [[nodiscard]] Result<void> erase_text(Slot slot);

private:
    [[nodiscard, gnu::cold]] std::unexpected<Error> impossible_entry(Object directory) const;

    Store& store_;
    Records& records_;
    const Version& version_;
    Sight sight_;
    Seed seed_;
};

} // namespace store
