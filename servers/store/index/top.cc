#include "servers/store/index/top.h"

#include <utility>

namespace store {

char* Top::Arena::take(std::size_t bytes) {
    bytes = (bytes + alignof(Key) - 1) / alignof(Key) * alignof(Key);
    if (bytes > unused_.size()) [[unlikely]] {
        blocks_.push_back(std::make_unique_for_overwrite<char[]>(block_bytes));
        unused_ = {blocks_.back().get(), block_bytes};
    }
    return std::exchange(unused_, unused_.subspan(bytes)).data();
}

void Top::Arena::clear() {
    blocks_.clear();
    unused_ = {};
}

[[gnu::flatten]] bool Top::put(const Record& record) {
    const auto [place, is_new] = changes_.try_emplace(record.key);
    Change& change = place->second;
    const std::size_t old_size = is_new ? 0 : Record::head_size + change.size;
    if (is_new) {
        slots_[Filter::hash(record.key.slot) % slots_.size()] = true;
    }
    bytes_ += record.size() - old_size;
    cancelling_ += int{record.cancels} - int{change.cancels};
    changed_bytes_ += record.size() - (change.is_listed ? old_size : 0);
    if (!std::exchange(change.is_listed, true)) {
        changed_.push_back(place);
    }
    if (record.value.size() > change.room) {
        // A chunk grows a stretch at a time.
        change.room = std::max<std::size_t>(record.value.size(), 2 * change.room);
        change.value = arena_.take(change.room);
    }
    std::ranges::copy(record.value, change.value);
    change.size = record.value.size();
    change.cancels = record.cancels;
    return is_new;
}

void Top::clear() {
    changes_.clear();
    arena_.clear();
    slots_.reset();
    changed_.clear();
    cancelling_ = bytes_ = changed_bytes_ = 0;
}

void Top::take_changes(std::string& bytes) {
    std::size_t end = bytes.size();
    bytes.resize(end + std::exchange(changed_bytes_, 0));
    for (const Changes::iterator& change : changed_) {
        const Record record = at(change);
        record.pack(&bytes[end]);
        end += record.size();
        change->second.is_listed = false;
    }
    changed_.clear();
}

} // namespace store
