#include "servers/fat/identities.h"

namespace fat {
namespace {

constexpr std::uint64_t first_spare = std::uint64_t{1} << 40; // beyond the largest volume's slots

void set_position(Keepsake::Record& record, Offset position) {
    asm volatile("" ::: "memory");
    record.position = position;
    asm volatile("" ::: "memory");
}

} // namespace

Identities::Identities(Keepsake& keepsake) : keepsake_(keepsake) {
    for (std::size_t index = 0; index < Keepsake::max_records; ++index) {
        if (const Keepsake::Record& record = keepsake.records[index]; record.position != 0) {
            by_position_[record.position] = by_identity_[record.identity] = index;
        }
    }
}

void Identities::assign(Node& node, Offset position) {
    if (const auto kept = by_position_.find(position); kept != by_position_.end()) {
        const Keepsake::Record& record = keepsake_.records[kept->second];
        if (record.generation == generation_of(node.entry)) {
            node.identity = record.identity;
            displace(node);
            return;
        }
    }
    const std::uint64_t own = position / slot_size;
    node.out_of_place = displaced_.contains(own) || by_identity_.contains(own);
    node.identity = node.out_of_place ? first_spare + keepsake_.spares_given++ : own;
}

void Identities::displace(Node& node) {
    node.out_of_place = true;
    displaced_.insert(node.identity);
}

void Identities::keep(const Node& node, Offset position) {
    const auto own = by_identity_.find(node.identity);
    if (own != by_identity_.end() && keepsake_.records[own->second].position == position) {
        keepers_[own->second] = &node;
        return;
    }
    drop_record(node);
    if (const auto other = by_position_.find(position); other != by_position_.end()) {
        erase_record(other->second);
    }
    const std::size_t index = vacant_record();
    Keepsake::Record& record = keepsake_.records[index];
    record.identity = node.identity;
    record.generation = generation_of(node.entry);
    set_position(record, position);
    by_position_[position] = by_identity_[node.identity] = index;
    keepers_[index] = &node;
}

void Identities::drop_record(const Node& node) {
    if (const auto own = by_identity_.find(node.identity); own != by_identity_.end()) {
        erase_record(own->second);
    }
}

void Identities::forget(const Node& node) {
    if (!node.out_of_place) {
        return;
    }
    displaced_.erase(node.identity);
    const auto own = by_identity_.find(node.identity);
    if (own != by_identity_.end() && keepers_[own->second] == &node) {
        keepers_[own->second] = nullptr;
    }
}

// A free record, or else the next in turn whose node is not open, or else simply the next.
std::size_t Identities::vacant_record() {
    const bool full = by_position_.size() == Keepsake::max_records;
    for (std::size_t tried = 0; tried <= Keepsake::max_records; ++tried) {
        hand_ = (hand_ + 1) % Keepsake::max_records;
        const Node* keeper = keepers_[hand_];
        if (full ? keeper == nullptr || keeper->holds == 0
                 : keepsake_.records[hand_].position == 0) {
            break;
        }
    }
    erase_record(hand_);
    return hand_;
}

void Identities::erase_record(std::size_t index) {
    Keepsake::Record& record = keepsake_.records[index];
    if (record.position != 0) {
        by_position_.erase(record.position);
        by_identity_.erase(record.identity);
        keepers_[index] = nullptr;
        set_position(record, 0);
    }
}

} // namespace fat
