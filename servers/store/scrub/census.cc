#include "servers/store/scrub/census.h"

#include <protocol/calls.h>

#include "servers/store/history/whole_chunk.h"

namespace store {
namespace {

void count_inode(Facts& facts, const Inode& inode, int times) {
    facts.inodes += times;
    facts.kind += times * inode.kind;
    facts.flags += times * inode.flags;
    facts.links += times * inode.links;
    facts.size += times * inode.size;
    facts.reach += times * inode.reach;
    facts.blocks += times * inode.blocks;
    facts.target += inode.kind == protocol::kind_symbolic_link ? times * (inode.size + 1) : 0;
}

bool count_text(const Branch& version, const Record& record, Facts& facts, int times) {
    const Slot slot = record.key.slot;
    const bool is_target = slot.field < field::extended_base;
    const bool is_first = slot.field % Branch::most_text_parts == 0;
    Unpacker unpacker(record.value);
    const std::uint64_t length = is_first ? unpacker.take<std::uint32_t>() : 0;
    const std::string_view text = unpacker.rest();
    facts.texts += times * (length - text.size());
    if (is_target) {
        facts.target -= is_first ? times * (length + 1) : 0;
        return slot.field < field::target_base + Branch::most_text_parts && !text.contains('\0') &&
               !text.empty();
    }
    facts.extended += times;
    const std::size_t end = text.find('\0');
    return !is_first || (end != 0 && end <= protocol::max_extended_name &&
                         version.extended_slot(slot.object, text.substr(0, end)) == slot);
}

} // namespace

Result<Facts*> Census::touch(Object object, int times) {
    if (object % share_.divisor != share_.rest) {
        return nullptr;
    }
    if (!facts_.contains(object)) {
        TRY(allowance_.take(weight));
    }
    Facts& facts = facts_[object];
    if (!std::exchange(facts.is_touched, true)) {
        touched_.push_back(object);
    }
    facts.records += times;
    return &facts;
}

bool Census::count_chunk(const Record& record, Facts& facts, int times) const {
    const Slot slot = record.key.slot;
    const std::optional<Chunk> chunk = Chunk::unpack(record.value, store_.root().heap());
    if (!chunk || slot > last_chunk_of(slot.object)) {
        return false;
    }
    const std::uint64_t number = slot.field - field::chunks_base;
    facts.chunks += times;
    facts.blocks -= times * chunk->count_blocks();
    facts.chunks_end = std::max(facts.chunks_end, number + 1);
    facts.written_end = std::max(facts.written_end, number * chunk_blocks + chunk->written_end());
    return true;
}

bool Census::count_own(const Branch& version, const Record& record, Facts& facts, int times) const {
    const Slot slot = record.key.slot;
    if (is_chunk(slot)) {
        return count_chunk(record, facts, times);
    }
    if (slot.field == field::place || slot.field >= field::places_base) {
        facts.places -= times * checksum(record.value, slot.field);
        return true;
    }
    if (slot.field >= field::target_base) {
        return count_text(version, record, facts, times);
    }
    const std::optional<Inode> inode = unpack_inode(record.value);
    if (slot.field != field::inode || !inode || inode->object != slot.object ||
        (inode->kind == protocol::kind_directory) != (slot.object == root_directory)) {
        return false;
    }
    count_inode(facts, *inode, times);
    return true;
}

Result<void> Census::count_entry(const Branch& version, const Record& record, int times) {
    const Slot slot = record.key.slot;
    const std::optional<Entry> entry = unpack_entry(record.value);
    const bool is_directory = entry && entry->inode.kind == protocol::kind_directory;
    if (Facts* const directory = TRY(touch(slot.object, times))) {
        directory->entries += times;
        directory->subdirectories += is_directory ? times : 0;
        directory->impossible +=
            entry && entry_slot(version.seed(), slot.object, entry->name) == slot ? 0 : times;
    }
    Facts* const facts = entry ? TRY(touch(entry->inode.object, times)) : nullptr;
    if (!entry || facts == nullptr) {
        return {};
    }
    if (entry->inode.has(Inode::stands_alone)) {
        facts->heads += times;
        facts->head_kinds += times * entry->inode.kind;
    } else {
        count_inode(*facts, entry->inode, times);
        facts->parent += times * slot.object;
    }
    if (is_directory || entry->inode.has(Inode::stands_alone)) {
        facts->places += times * checksum(bytes_of(slot), place_slot(entry->inode, slot).field);
    }
    return {};
}

Result<void> Census::count(const Branch& version, const Record& record, int times) {
    const Slot slot = record.key.slot;
    store_.environment().note_progress();
    if (is_entry(slot)) {
        return count_entry(version, record, times);
    }
    if (Facts* const facts = TRY(touch(slot.object == orphans ? slot.field : slot.object, times))) {
        if (slot.object == orphans) {
            facts->as_orphan += times;
        } else if (!count_own(version, record, *facts, times)) {
            facts->impossible += times;
        }
    }
    return {};
}

Result<void> Census::take(Branch& version) {
    TRY(touch(root_directory, 1)); // It is judged even if it has no record.
    return version.scan({}, {objects_end - 1, field::last},
                        [&](const Record& record) -> Result<bool> {
                            TRY(count(version, record, 1));
                            return true;
                        });
}

// A slot may have many changes. It is counted at that of the newer of its two records.
Result<void> Census::move(Branch* from, Branch& to, const std::vector<KeyRange>& changes) {
    Index& index = store_.index();
    const auto count_change = [&](const Record& change) -> Result<bool> {
        const Key key{changed_by(change.key), change.key.slot.object & ~changes_base};
        store_.environment().note_progress();
        std::optional<Record> old =
            from != nullptr ? TRY(index.find(key.slot, from->sight())) : std::nullopt;
        const std::string value(old ? old->value : "");
        const std::optional<Record> now = TRY(index.find(key.slot, to.sight()));
        if (key.stamp != std::max(old ? old->key.stamp : 0, now ? now->key.stamp : 0)) {
            return true;
        }
        TRY(value.empty() ? Result<void>() : count(to, {key, value}, -1));
        TRY(now && !now->value.empty() ? count(to, *now, 1) : Result<void>());
        return true;
    };
    for (const KeyRange& range : changes) {
        TRY(index.scan(range, nullptr, count_change));
    }
    return {};
}

bool Census::has_inode(Object object) const {
    const auto found = facts_.find(object);
    return found != facts_.end() && found->second.inodes != 0 && found->second.as_orphan == 0;
}

Result<void> Census::visit_touched(const std::function<Result<void>(Object, const Facts&)>& judge) {
    for (const Object object : std::exchange(touched_, {})) {
        Facts& facts = facts_.at(object);
        facts.is_touched = false;
        store_.environment().note_progress();
        if (facts.records != 0) {
            TRY(judge(object, facts));
        } else {
            facts_.erase(object);
            allowance_.give_back(weight);
        }
    }
    return {};
}

} // namespace store
