#include "servers/exfat/directories/slots.h"

namespace exfat {
namespace {

// Calls `visit(part)` for the slots in each atom.
template <typename Visit>
Result<void> for_each_atom(SlotRange slots, Visit visit) {
    for (std::uint32_t slot = slots.first; slot < slots.end();) {
        const std::uint32_t count = std::min(slots.end() - slot, atom_slots - slot % atom_slots);
        TRY(visit(SlotRange{slot, count}));
        slot += count;
    }
    return {};
}

std::uint32_t in_first_atom(SlotRange slots) {
    return std::min(slots.count, atom_slots - slots.first % atom_slots);
}

// A head lies in one atom. And Windows reads no set from three clusters, which may be one atom
// each.
std::uint32_t fit_start(std::uint32_t first, std::uint32_t count) {
    const std::uint32_t room = atom_slots - first % atom_slots;
    return room < (count > atom_slots ? 3 : 2) ? first + room : first;
}

} // namespace

void Slots::start(const Scanner& done) {
    end_ = done.end();
    open_atom_ = end_ / atom_slots;
}

// Rubbish must be gone from the device before the end mark that hides it is.
Result<void> Slots::sweep_rubbish() {
    WriteBack& write_back = store_.write_back;
    TRY(write_back.commit());
    const Set zeros(atom_slots - end_ % atom_slots);
    const Offset start = Offset{end_ + zeros.size()} * slot_size;
    TRY(chain_.for_each_extent(
        store_.geometry, start, Offset{map.size()} * slot_size - start,
        [&](fs::Extent extent, Offset /*done*/) { return write_back.write_zeros(extent); }));
    TRY(write_back.put_slots(position_of(end_), zeros));
    return write_back.commit();
}

// The search takes linear time, so it is not repeated until something is erased.
std::optional<std::uint32_t> Slots::find_across_atoms(std::uint32_t count) {
    if (count < no_gap_for_) {
        for (const std::uint32_t slack : {0, 2}) {
            const std::optional<SlotRange> room = map.find_across_atoms(count + slack);
            if (room && fit_start(room->first, count) <= room->first + slack) {
                return fit_start(room->first, count);
            }
        }
        no_gap_for_ = count;
    }
    const std::uint32_t first = fit_start(end_, count);
    return first + count <= map.size() ? std::optional(first) : std::nullopt;
}

Result<std::optional<std::uint32_t>> Slots::find_room(std::uint32_t count, bool last_resort) {
    if (store_.ownership.littered.erase(chain_.first()) != 0 && end_ < map.size()) [[unlikely]] {
        TRY(sweep_rubbish());
    }
    // Erasing a new set there would take the rest of the old one away before its primary.
    if (std::exchange(erased_in_two_steps_, false)) {
        TRY(store_.write_back.commit());
    }
    if (count > atom_slots || last_resort) {
        return find_across_atoms(count);
    }
    const std::optional<SlotRange> room = map.find_in_one_atom(count);
    return room ? std::optional(room->first) : std::nullopt;
}

Result<void> Slots::read_set(SlotRange slots, Set& set) {
    set.resize(slots.count);
    return for_each_atom(slots, [&](SlotRange part) {
        return store_.write_back.get_slots(
            position_of(part.first), std::span(set).subspan(part.first - slots.first, part.count));
    });
}

Result<void> Slots::write_set(std::uint32_t first, SetView set) {
    WriteBack& write_back = store_.write_back;
    const SlotRange slots{first, static_cast<std::uint32_t>(set.size())};
    for (; open_atom_ < slots.last() / atom_slots; ++open_atom_) {
        TRY(write_back.close_atom(position_of(open_atom_ * atom_slots)));
    }
    end_ = std::max(end_, slots.end());
    map.take(slots);
    const std::uint32_t split = in_first_atom(slots);
    bool rest_differs = false;
    TRY(for_each_atom({first + split, slots.count - split}, [&](SlotRange part) -> Result<void> {
        const SetView rest = set.subspan(part.first - first, part.count);
        rest_differs |= TRY(write_back.put_slots(position_of(part.first), rest));
        return {};
    }));
    if (rest_differs) {
        TRY(write_back.commit());
    }
    TRY(write_back.put_slots(position_of(first), set.first(split)));
    return {};
}

Result<void> Slots::write_head(const Node& node) {
    Set& set = store_.scratch;
    TRY(read_set({node.stored.first, node.head.file.secondaries + 1U}, set));
    const std::size_t count = node.head_straddles() ? 1 : 2;
    std::memcpy(set.data(), &node.head, count * slot_size);
    set[0].checksum = checksum_of(set);
    TRY(store_.write_back.put_slots(position_of(node.stored.first), SetView(set).first(count)));
    return {};
}

Result<void> Slots::erase(SlotRange slots) {
    const std::uint32_t split = in_first_atom(slots);
    TRY(store_.write_back.erase_slots(position_of(slots.first), split));
    erased_in_two_steps_ = erased_in_two_steps_ || split != slots.count;
    map.give_back(slots);
    return write_over({slots.first + split, slots.count - split});
}

Result<void> Slots::write_over(SlotRange slots) {
    map.give_back(slots);
    no_gap_for_ = UINT32_MAX;
    return for_each_atom(slots, [&](SlotRange part) {
        return store_.write_back.erase_slots(position_of(part.first), part.count, true);
    });
}

} // namespace exfat
