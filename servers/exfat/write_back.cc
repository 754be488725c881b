#include "servers/exfat/write_back.h"

namespace exfat {
namespace {

constexpr std::size_t max_staged_sectors = 1024;
constexpr std::size_t max_retired_runs = 16384;

} // namespace

Result<void> WriteBack::write_state(bool dirty, std::uint8_t percent) {
    unflushed_ = true;
    TRY(marks_.write_state(dirty, dirty && standing_ == Standing::tidy, percent));
    return barrier();
}

// An allowance from an earlier cut must be gone before a new signature could revive it.
Result<void> WriteBack::start(Standing standing, std::uint64_t lost) {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    standing_ = standing;
    unowned_ = at_risk_ = lost;
    TRY(health_.vital(write_allowance()));
    TRY(health_.vital(barrier()));
    TRY(health_.vital(write_state(true, BootSector::unknown_percent)));
    changing_ = true;
    return {};
}

Result<void> WriteBack::begin_change() {
    if (health_.failed()) [[unlikely]] {
        return fail(Error::input_output);
    }
    const bool is_full =
        sectors_.size() >= max_staged_sectors || retired_.size() >= max_retired_runs;
    return is_full ? commit() : Result<void>();
}

Result<std::uint32_t> WriteBack::room_for(std::uint64_t wanted) {
    if (wanted > bitmap_.free() && retired_clusters_ != 0) {
        TRY(commit());
    }
    return std::min<std::uint64_t>(wanted, bitmap_.free());
}

Run WriteBack::allocate(Cluster after, std::uint32_t wanted) {
    const Run run = bitmap_.take(after, wanted);
    note_claims(-std::int64_t{run.count});
    return run;
}

void WriteBack::note_claims(std::int64_t change) {
    unowned_ -= change;
    at_risk_ -= std::min<std::int64_t>(change, 0);
}

void WriteBack::release(Run run) {
    bitmap_.give_back(run);
    unowned_ -= run.count;
}

void WriteBack::retire(Chain& chain) {
    while (!chain.empty()) {
        retired_.push_back(chain.pop(0));
        retired_clusters_ += bitmap_.usable_in(retired_.back());
    }
}

Result<void> WriteBack::write_zeros(fs::Extent atoms) {
    const std::vector<std::byte> zeros(std::min<Offset>(atoms.length, 65536));
    unflushed_ = true;
    for (Offset done = 0; done < atoms.length; done += zeros.size()) {
        const ConstBytes piece =
            std::span(zeros).first(std::min(zeros.size(), atoms.length - done));
        TRY(health_.vital(sectors_.write_now(atoms.offset + done, piece)));
    }
    return {};
}

Result<void> WriteBack::get_slots(Offset position, std::span<Slot> slots) {
    const Sectors::Sector& sector = *TRY(sectors_.stage(position, Sectors::second));
    std::memcpy(slots.data(), &sector.latest[position % atom_size], slots.size_bytes());
    return {};
}

Result<bool> WriteBack::put_slots(Offset position, SetView slots) {
    Sectors::Sector& sector = *TRY(sectors_.stage(position, Sectors::second));
    std::byte* place = &sector.latest[position % atom_size];
    if (std::memcmp(place, slots.data(), slots.size_bytes()) == 0) {
        return false;
    }
    std::memcpy(place, slots.data(), slots.size_bytes());
    return sector.due[Sectors::second] = true;
}

// The rest of each slot stays, for whoever looks for deleted files.
Result<void> WriteBack::erase_slots(Offset position, std::uint32_t count, bool late) {
    const Sectors::Step step = late ? Sectors::second : Sectors::first;
    Sectors::Sector& sector = *TRY(sectors_.stage(position, step));
    constexpr std::byte in_use{type_in_use};
    for (std::size_t at = position % atom_size; count-- > 0; at += slot_size) {
        std::byte& written = late ? sector.latest[at] : (*sector.early)[at];
        sector.due[step] = sector.due[step] || (written & in_use) == in_use;
        written &= ~in_use;
        sector.latest[at] &= ~in_use;
    }
    return {};
}

Result<void> WriteBack::close_atom(Offset position) {
    Sectors::Sector& sector = *TRY(sectors_.stage(position, Sectors::first));
    for (std::size_t at = 0; at < atom_size; at += slot_size) {
        if ((*sector.early)[at] == std::byte{type_end}) {
            (*sector.early)[at] = std::byte{type_filler};
            sector.due[Sectors::first] = true;
        }
        if (sector.latest[at] == std::byte{type_end}) {
            sector.latest[at] = std::byte{type_filler};
        }
    }
    return {};
}

Result<void> WriteBack::barrier() {
    TRY(table_.write_changes());
    const bool table_written = table_.take_written();
    const bool allowance_written = std::exchange(allowance_unflushed_, false);
    if (std::exchange(unflushed_, false) || table_written || allowance_written) {
        return device_.flush();
    }
    return {};
}

Result<void> WriteBack::write_allowance() {
    const std::uint64_t lost = standing_ == Standing::tidy ? at_risk_ : 0;
    allowance_unflushed_ |= TRY(marks_.write_allowance(lost, bitmap_.taken().count()));
    return {};
}

Result<void> WriteBack::write_sectors(Sectors::Step step) {
    unflushed_ = unflushed_ || sectors_.is_due(step);
    return sectors_.write(step);
}

Result<void> WriteBack::write_steps() {
    TRY(write_allowance());
    // Without steps 1 and 2 there is nothing for which an allowance could come too late.
    if (allowance_unflushed_ && (bitmap_.has_changes() || sectors_.is_due(Sectors::first))) {
        TRY(barrier());
    }
    unflushed_ = unflushed_ || bitmap_.has_changes();
    TRY(bitmap_.write_changes());
    TRY(write_sectors(Sectors::first));
    TRY(barrier());

    for (const auto& [last, next] : std::exchange(root_links_, {})) {
        TRY(table_.link({last, 1}, next));
    }
    TRY(write_sectors(Sectors::second));
    sectors_.clear();
    TRY(barrier());

    at_risk_ = unowned_;
    TRY(write_allowance());
    for (const Run run : std::exchange(retired_, {})) {
        release(run);
    }
    retired_clusters_ = 0;
    return {};
}

Result<void> WriteBack::commit() {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    const bool is_due = has_staged() || unflushed_ || !retired_.empty() || bitmap_.has_changes() ||
                        table_.has_changes();
    return is_due ? health_.vital(write_steps()) : Result<void>();
}

Result<void> WriteBack::come_to_rest() {
    TRY(commit());
    TRY(commit());
    return health_.vital(barrier());
}

Result<void> WriteBack::sync() {
    // No route can write before the first change.
    unflushed_ = changing_;
    return commit();
}

Result<void> WriteBack::stop() {
    TRY(sync());
    if (!changing_) {
        return {};
    }
    TRY(commit());
    changing_ = false;
    const bool dirty = health_.damaged() || standing_ == Standing::left_dirty;
    const auto percent =
        static_cast<std::uint8_t>(Offset{bitmap_.taken().count()} * 100 / geometry_.clusters);
    return health_.vital(write_state(dirty, percent));
}

} // namespace exfat
