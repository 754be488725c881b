#include "servers/store/transfer/outgoing.h"

#include "servers/store/history/changes.h"

namespace store {
namespace {

constexpr std::size_t slots_at_a_time = 256;
constexpr Slot last_slot{objects_end - 1, field::last};

std::optional<Offset> size_in(const std::vector<std::pair<Object, Offset>>& sizes, Object file) {
    const auto found = std::ranges::lower_bound(sizes, std::pair(file, Offset{0}));
    return found != sizes.end() && found->first == file ? std::optional(found->second)
                                                        : std::nullopt;
}

} // namespace

Result<void> Outgoing::note_size(const Branch& branch, const Record& record, Sizes& sizes,
                                 Allowance& allowance) {
    std::optional<Inode> inode;
    if (is_entry(record.key.slot)) {
        inode = TRY(branch.entry_in(record)).inode;
        inode = inode->has(Inode::stands_alone) ? std::nullopt : inode;
    } else if (record.key.slot.field == field::inode) {
        inode = unpack_inode(record.value);
    }
    const bool has_chunks = inode && inode->reach != 0;
    if (has_chunks) {
        sizes.emplace_back(inode->object, inode->size);
    }
    return allowance.take(has_chunks ? sizeof sizes.front() : 0);
}

// A chunk's item ends where the file does, so it can change although its record has not.
Result<void> Outgoing::leave_out(Branch& base) {
    Allowance allowance(base.store());
    std::vector<Slot> slots = TRY(changed_slots(base, branch_, allowance));
    Sizes old_sizes;
    Sizes new_sizes;
    for (const Slot slot : slots) {
        for (const auto& [side, sizes] : {std::pair(&base, &old_sizes), {&branch_, &new_sizes}}) {
            if (const auto record = is_chunk(slot) ? std::nullopt : TRY(side->find(slot))) {
                TRY(note_size(*side, *record, *sizes, allowance));
            }
        }
    }
    std::ranges::sort(new_sizes);
    for (const auto& [file, old_size] : old_sizes) {
        if (const Offset size = size_in(new_sizes, file).value_or(old_size); size != old_size) {
            TRY(allowance.take(2 * sizeof(Slot)));
            slots.push_back(chunk_slot(file, size / chunk_size));
            slots.push_back(chunk_slot(file, old_size / chunk_size));
        }
    }
    sort_uniquely(slots);
    slots_ = std::move(slots);
    sizes_ = std::move(new_sizes);
    unread_.reset();
    return {};
}

Result<Slot> Outgoing::front() {
    if (done_ == slots_.size() && unread_) {
        const std::size_t again = slots_.empty() ? 0 : 1;
        slots_ = TRY(branch_.slots(*unread_, last_slot, slots_at_a_time));
        done_ = std::min(again, slots_.size());
        unread_ = slots_.size() == slots_at_a_time ? std::optional(slots_.back()) : std::nullopt;
    }
    return done_ < slots_.size() ? slots_[done_] : last_key.slot;
}

bool Outgoing::has_any(Slot first, Slot bound) const {
    const std::span rest = std::span(slots_).subspan(done_);
    const auto found = std::ranges::lower_bound(rest, first);
    return found != rest.end() && *found < bound;
}

// Nothing leads from a file's number to its entry. But that has nearly always changed too.
Result<Offset> Outgoing::size_of(Object file) {
    if (!has_all_sizes_ && !size_in(sizes_, file)) {
        Allowance allowance(branch_.store());
        sizes_.clear();
        TRY(branch_.scan({root_directory, 0}, last_slot, [&](const Record& record) -> Result<bool> {
            TRY(note_size(branch_, record, sizes_, allowance));
            return true;
        }));
        std::ranges::sort(sizes_);
        has_all_sizes_ = true;
    }
    return size_in(sizes_, file).value_or(0);
}

} // namespace store
