#include "libfs/volume/identities.h"

namespace volume {
namespace {

constexpr std::uint64_t first_spare = std::uint64_t{1} << 40; // beyond every place

void set_place(Identities::Record& record, std::uint64_t place) {
    asm volatile("" ::: "memory");
    record.place = place;
    asm volatile("" ::: "memory");
}

// No two low halves have the same hash.
std::uint32_t hash_of(std::uint64_t key) {
    const std::uint32_t product = static_cast<std::uint32_t>(key) * 0x9e3779b1;
    return product ^ product >> 16;
}

} // namespace

Identities::Identities(Memory& memory) : memory_(memory) {
    for (std::size_t index = 0; index < max_records; ++index) {
        if (memory.records[index].place != 0) {
            index_record(index);
        }
    }
}

inline Identities::Index Identities::find(const HashIndex& by, std::uint64_t Record::* field,
                                          std::uint64_t key) const {
    Index found;
    by.probe(hash_of(key), [&](std::uint32_t index) {
        found = memory_.records[index].*field == key ? Index(index) : std::nullopt;
        return found.has_value();
    });
    return found;
}

bool Identities::is_displaced(std::uint64_t number) const {
    return displaced_.contains(hash_of(number), number >> 32);
}

void Identities::assign(Node& node, std::uint64_t place, std::uint64_t generation) {
    if (const Index kept = record_at(place);
        kept && memory_.records[*kept].generation == generation) {
        node.number = memory_.records[*kept].number;
        displace(node);
        return;
    }
    node.out_of_place = is_displaced(place) || record_of(place);
    node.number = node.out_of_place ? first_spare + memory_.spares_given++ : place;
}

void Identities::displace(Node& node) {
    node.out_of_place = true;
    if (!is_displaced(node.number)) {
        displaced_.insert(hash_of(node.number), node.number >> 32);
    }
}

void Identities::keep(const Node& node, std::uint64_t place, std::uint64_t generation) {
    const Index own = record_of(node.number);
    if (own && memory_.records[*own].place == place) {
        keepers_[*own] = &node;
        return;
    }
    if (own) {
        erase_record(*own);
    }
    if (const Index other = record_at(place)) {
        erase_record(*other);
    }
    const std::size_t index = vacant_record();
    Record& record = memory_.records[index];
    record.number = node.number;
    record.generation = generation;
    set_place(record, place);
    index_record(index);
    keepers_[index] = &node;
}

void Identities::drop_record(const Node& node) {
    if (const Index own = record_of(node.number)) {
        erase_record(*own);
    }
}

void Identities::forget(const Node& node) {
    if (!node.out_of_place) {
        return;
    }
    if (is_displaced(node.number)) {
        displaced_.erase(hash_of(node.number), node.number >> 32);
    }
    if (const Index own = record_of(node.number); own && keepers_[*own] == &node) {
        keepers_[*own] = nullptr;
    }
}

void Identities::index_record(std::size_t index) {
    by_place_.insert(hash_of(memory_.records[index].place), index);
    by_number_.insert(hash_of(memory_.records[index].number), index);
    ++records_;
}

// A free record, or else the next in turn whose node is not open, or else simply the next.
std::size_t Identities::vacant_record() {
    const bool full = records_ == max_records;
    for (std::size_t tried = 0; tried <= max_records; ++tried) {
        hand_ = (hand_ + 1) % max_records;
        const Node* keeper = keepers_[hand_];
        if (full ? keeper == nullptr || !keeper->is_held() : memory_.records[hand_].place == 0) {
            break;
        }
    }
    erase_record(hand_);
    return hand_;
}

void Identities::erase_record(std::size_t index) {
    Record& record = memory_.records[index];
    if (record.place != 0) {
        by_place_.erase(hash_of(record.place), index);
        by_number_.erase(hash_of(record.number), index);
        --records_;
        keepers_[index] = nullptr;
        set_place(record, 0);
    }
}

} // namespace volume
