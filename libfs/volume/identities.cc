#include "libfs/volume/identities.h"

namespace volume {
namespace {

constexpr std::uint64_t first_spare = std::uint64_t{1} << 40; // beyond every place

void set_place(Identities::Record& record, std::uint64_t place) {
    asm volatile("" ::: "memory");
    record.place = place;
    asm volatile("" ::: "memory");
}

} // namespace

Identities::Identities(Memory& memory) : memory_(memory) {
    for (std::size_t index = 0; index < max_records; ++index) {
        if (const Record& record = memory.records[index]; record.place != 0) {
            by_place_[record.place] = by_number_[record.number] = index;
        }
    }
}

void Identities::assign(Node& node, std::uint64_t place, std::uint64_t generation) {
    if (const auto kept = by_place_.find(place); kept != by_place_.end()) {
        const Record& record = memory_.records[kept->second];
        if (record.generation == generation) {
            node.number = record.number;
            displace(node);
            return;
        }
    }
    node.out_of_place = displaced_.contains(place) || by_number_.contains(place);
    node.number = node.out_of_place ? first_spare + memory_.spares_given++ : place;
}

void Identities::displace(Node& node) {
    node.out_of_place = true;
    displaced_.insert(node.number);
}

void Identities::keep(const Node& node, std::uint64_t place, std::uint64_t generation) {
    const auto own = by_number_.find(node.number);
    if (own != by_number_.end() && memory_.records[own->second].place == place) {
        keepers_[own->second] = &node;
        return;
    }
    drop_record(node);
    if (const auto other = by_place_.find(place); other != by_place_.end()) {
        erase_record(other->second);
    }
    const std::size_t index = vacant_record();
    Record& record = memory_.records[index];
    record.number = node.number;
    record.generation = generation;
    set_place(record, place);
    by_place_[place] = by_number_[node.number] = index;
    keepers_[index] = &node;
}

void Identities::drop_record(const Node& node) {
    if (const auto own = by_number_.find(node.number); own != by_number_.end()) {
        erase_record(own->second);
    }
}

void Identities::forget(const Node& node) {
    if (!node.out_of_place) {
        return;
    }
    displaced_.erase(node.number);
    const auto own = by_number_.find(node.number);
    if (own != by_number_.end() && keepers_[own->second] == &node) {
        keepers_[own->second] = nullptr;
    }
}

// A free record, or else the next in turn whose node is not open, or else simply the next.
std::size_t Identities::vacant_record() {
    const bool full = by_place_.size() == max_records;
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
        by_place_.erase(record.place);
        by_number_.erase(record.number);
        keepers_[index] = nullptr;
        set_place(record, 0);
    }
}

} // namespace volume
