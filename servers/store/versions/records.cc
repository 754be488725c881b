#include "servers/store/versions/records.h"

namespace store {
namespace {

// Few enough that a step's changes fit in what a full volume keeps spare.
constexpr std::size_t slots_per_step = 64;

} // namespace

Result<std::optional<Record>> Records::find(Slot slot, const Sight& sight) {
    const std::optional<Record> record = TRY(index_.find(slot, sight));
    return record && !record->value.empty() ? record : std::nullopt;
}

Result<void> Records::scan(Slot first, Slot last, const Sight& sight, const Index::Visitor& visit) {
    std::optional<Slot> settled;
    const auto choose = [&](const Record& record) -> Result<bool> {
        if (record.key.slot == settled || !sight.sees(record.key.stamp)) {
            return true;
        }
        settled = record.key.slot;
        return record.value.empty() ? true : visit(record);
    };
    return index_.scan({{first, sight.newest()}, last_key_of(last)}, &sight, std::ref(choose));
}

Result<Chunk> Records::chunk_in(const Record& record) {
    std::optional<Chunk> chunk = Chunk::unpack(record.value, heap_);
    if (!chunk) {
        return health_.damage("file " + std::to_string(record.key.slot.object) +
                              " has impossible blocks");
    }
    return *std::move(chunk);
}

Result<Records::History> Records::history(Slot slot) {
    History all;
    TRY(index_.scan({first_key_of(slot), last_key_of(slot)}, nullptr, [&](const Record& record) {
        all.stamps.push_back(record.key.stamp);
        all.values.emplace_back(record.value);
        return Result<bool>(true);
    }));
    return all;
}

// Nothing comes before the first stamp, and while a branch writes with it, nothing descends from
// it.
Result<BlockSet> Records::shared_blocks(const Key& key, const Chunk& chunk) {
    BlockSet shared;
    if (key.stamp != first_stamp) {
        const KeyRange all{first_key_of(key.slot), last_key_of(key.slot)};
        TRY(index_.scan(all, nullptr, [&](const Record& other) -> Result<bool> {
            if (other.key != key) {
                shared |= chunk.common(TRY(chunk_in(other)));
            }
            return true;
        }));
    }
    return shared;
}

void Records::add(const Key& key, std::string_view value) {
    index_.put(key, value);
    if (key.stamp != first_stamp) {
        index_.put(change_for(key), {});
    }
}

void Records::drop(const Key& key) {
    index_.erase(key);
    if (key.stamp != first_stamp) {
        index_.erase(change_for(key));
    }
}

Result<void> Records::put(const Key& key, std::string_view value, Stamp replaced) {
    if (replaced == key.stamp) {
        index_.put(key, value);
        return {};
    }
    add(key, value);
    return replaced != no_stamp ? prune(key.slot) : Result<void>();
}

Result<bool> Records::is_alone(const Key& key) {
    bool alone = true;
    const auto look = [&](const Record& record) -> Result<bool> {
        return alone = record.key == key;
    };
    if (key.stamp != first_stamp) {
        TRY(index_.scan({first_key_of(key.slot), last_key_of(key.slot)}, nullptr, std::ref(look)));
    }
    return alone;
}

Result<void> Records::erase(const Key& key, const Chunk* chunk) {
    if (!TRY(is_alone(key))) {
        return prune(key.slot, key.stamp);
    }
    if (chunk != nullptr) {
        for (const Stretch& stretch : chunk->stretches()) {
            TRY(space_.free(stretch.span()));
        }
    } else if (is_chunk(key.slot)) {
        if (const std::optional<Record> record = TRY(index_.find(key.slot, Sight({key.stamp})))) {
            TRY(free_blocks(TRY(chunk_in(*record)), {}));
        }
    }
    drop(key);
    return {};
}

// A whiteout is needed only if it hides a record that is.
std::vector<bool> Records::needed(const History& history) const {
    std::vector<bool> is_needed = lineage_.seen(history.stamps);
    std::vector<Stamp> kept;
    std::vector<bool> hides;
    for (std::size_t index = is_needed.size(); index-- != 0;) {
        const bool is_whiteout = history.values[index].empty();
        if (is_needed[index] && is_whiteout) {
            const std::size_t beneath = lineage_.nearest(history.stamps[index], kept);
            is_needed[index] = beneath != hides.size() && !hides[beneath];
        }
        if (is_needed[index]) {
            kept.insert(kept.begin(), history.stamps[index]);
            hides.insert(hides.begin(), is_whiteout);
        }
    }
    return is_needed;
}

Result<void> Records::free_blocks(const Chunk& gone, const std::vector<Chunk>& kept) {
    BlockSet shared;
    for (const Chunk& other : kept) {
        shared |= gone.common(other);
    }
    for (const Span& span : gone.without(shared)) {
        TRY(space_.free(span));
    }
    return {};
}

Result<void> Records::prune(Slot slot, Stamp hidden) {
    History all = TRY(history(slot));
    std::vector<std::string> lost;
    bool is_hidden_new = false;
    if (hidden != no_stamp) {
        const auto index =
            std::ranges::lower_bound(all.stamps, hidden, std::greater()) - all.stamps.begin();
        is_hidden_new = !std::ranges::binary_search(all.stamps, hidden, std::greater());
        if (is_hidden_new) {
            all.stamps.insert(all.stamps.begin() + index, hidden);
            all.values.emplace(all.values.begin() + index);
        } else {
            lost.push_back(std::exchange(all.values[index], {}));
        }
    }
    const std::vector<bool> is_needed = needed(all);
    for (std::size_t index = 0; index < all.stamps.size(); ++index) {
        const Key key{slot, all.stamps[index]};
        if (is_needed[index] && key.stamp == hidden) {
            add(key, {});
        } else if (!is_needed[index] && !(key.stamp == hidden && is_hidden_new)) {
            drop(key);
            lost.push_back(std::exchange(all.values[index], {}));
        }
    }
    if (!is_chunk(slot) || lost.empty()) {
        return {};
    }
    ++sharing_revision_;
    // Each that is lost joins those that are kept, so that no block is freed twice.
    std::vector<Chunk> kept;
    for (const std::string& value : all.values) {
        kept.push_back(TRY(chunk_in({{slot}, value})));
    }
    for (const std::string& value : lost) {
        Chunk gone = TRY(chunk_in({{slot}, value}));
        TRY(free_blocks(gone, kept));
        kept.push_back(std::move(gone));
    }
    return {};
}

void Records::add_sweeps(const std::vector<KeyRange>& ranges) {
    sweeps_.insert(sweeps_.end(), ranges.begin(), ranges.end());
}

Result<void> Records::sweep_step() {
    KeyRange& range = sweeps_.back();
    std::vector<Slot> slots;
    std::optional<Key> next;
    TRY(index_.scan(range, nullptr, [&](const Record& record) -> Result<bool> {
        const Slot slot = is_versioned(record.key.slot) ? record.key.slot : changed_by(record.key);
        if (!slots.empty() && slots.back() == slot) {
            return true;
        }
        if (slots.size() == slots_per_step) {
            next = record.key;
            return false;
        }
        slots.push_back(slot);
        return true;
    }));
    for (const Slot slot : slots) {
        if (is_versioned(slot)) {
            TRY(health_.vital(prune(slot)));
        }
    }
    if (next) {
        range.first = *next;
    } else {
        sweeps_.pop_back();
    }
    return {};
}

void Records::pack(Packer& packer) const {
    packer.put_count(sweeps_.size());
    packer.bytes += bytes_of_all(sweeps_);
}

void Records::unpack(Unpacker& unpacker) {
    for (std::size_t left = unpacker.take_count(sizeof(KeyRange)); left != 0; --left) {
        sweeps_.push_back(unpacker.take<KeyRange>());
    }
}

} // namespace store
