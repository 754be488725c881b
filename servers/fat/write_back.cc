#include "servers/fat/write_back.h"

namespace fat {
namespace {

constexpr std::size_t max_staged_sectors = 1024;
constexpr std::size_t max_retired_runs = 16384;
constexpr std::size_t max_merged_write = 65536;
// With more of the table unread than this, stopping leaves the free count as "unknown".
constexpr Offset max_counted_at_stop = 32 << 20;

} // namespace

Result<bool> WriteBack::start() {
    std::uint8_t state = 0;
    if (geometry_.state_offset != 0) {
        TRY(device_.read(geometry_.state_offset, bytes_of(state)));
    }
    return (state & BootExtension::state_dirty) != 0 || !TRY(table_.marked_clean());
}

Result<void> WriteBack::begin_change() {
    if (health_.failed()) [[unlikely]] {
        return fail(Error::input_output);
    }
    if (!changing_) [[unlikely]] {
        TRY(health_.vital(write_marks(true)));
        changing_ = true;
    }
    if (sectors_.size() >= max_staged_sectors || retired_.size() >= max_retired_runs) {
        return commit();
    }
    return {};
}

// Linux looks at the mark in the boot sector, and the specification at the one in the table.
Result<void> WriteBack::write_marks(bool dirty) {
    if (geometry_.state_offset != 0) {
        std::uint8_t state = 0;
        TRY(device_.read(geometry_.state_offset, bytes_of(state)));
        state = dirty ? state | BootExtension::state_dirty : state & ~BootExtension::state_dirty;
        TRY(device_.write(geometry_.state_offset, bytes_of(state)));
        data_written_ = true;
    }
    TRY(table_.mark_clean(!dirty));
    return barrier();
}

template <typename Take>
Result<Run> WriteBack::allocate_by(Take take) {
    Run run = TRY(take());
    if (run.count == 0 && !retired_.empty()) {
        TRY(commit());
        run = TRY(take());
    }
    if (run.count == 0) {
        return fail(Error::no_space);
    }
    return run;
}

Result<Run> WriteBack::allocate(Cluster after, std::uint32_t wanted) {
    return allocate_by([&] { return table_.allocate(after, wanted); });
}

Result<Run> WriteBack::lengthen_directory(Cluster last) {
    const bool in_halves = table_.straddles(last);
    const Run run = TRY(allocate_by([&] {
        return in_halves ? table_.allocate_for_half_link(last) : table_.allocate(last, 1);
    }));
    data_written_ = true;
    TRY(health_.vital(
        write_zeros(device_, geometry_.offset_of(run.first), geometry_.cluster_size)));
    // A half link that is the whole link changes one atom, and must wait like any other.
    if (in_halves && Table::half_link(last, run.first) != run.first) {
        TRY(table_.link(last, Table::half_link(last, run.first)));
    }
    links_.push_back({last, run.first});
    return run;
}

Result<WriteBack::Sector*> WriteBack::stage(Offset position) {
    const Offset start = position - position % atom_size;
    const auto [place, is_new] = sectors_.try_emplace(start);
    Sector& sector = place->second;
    if (is_new) {
        environment_.note_unsynced();
        TRY(health_.vital(device_.read(start, sector.latest)));
        sector.erased = sector.latest;
    }
    return &sector;
}

Result<void> WriteBack::erase_slot(Offset position, std::uint8_t mark) {
    Sector& sector = *TRY(stage(position));
    const std::size_t at = position % atom_size;
    sector.latest[at] = std::byte{mark};
    if (sector.erased[at] != std::byte{mark} && sector.erased[at] != std::byte{mark_end}) {
        sector.erased[at] = std::byte{mark};
        sector.has_erasures = true;
    }
    return {};
}

Result<void> WriteBack::put_slots(Offset position, ConstBytes slots) {
    Sector& sector = *TRY(stage(position));
    std::ranges::copy(slots, &sector.latest[position % atom_size]);
    sector.has_additions = true;
    return {};
}

void WriteBack::retire(Chain& chain) {
    retired_clusters_ += chain.clusters();
    while (!chain.empty()) {
        retired_.push_back(chain.pop(0));
    }
}

Result<void> WriteBack::write_sectors(bool Sector::* chosen, Image Sector::* image) {
    std::vector<std::byte> merged;
    Offset start = 0;
    for (const auto& [position, sector] : sectors_) {
        if (!(sector.*chosen)) {
            continue;
        }
        if (!merged.empty() &&
            (position != start + merged.size() || merged.size() == max_merged_write)) {
            TRY(device_.write(start, merged));
            merged.clear();
        }
        start = position - merged.size();
        merged.insert(merged.end(), (sector.*image).begin(), (sector.*image).end());
    }
    if (merged.empty()) {
        return {};
    }
    data_written_ = true;
    return device_.write(start, merged);
}

Result<void> WriteBack::barrier() {
    TRY(table_.write_changes());
    const bool table_written = table_.take_written();
    if (std::exchange(data_written_, false) || table_written) {
        return device_.flush();
    }
    return {};
}

Result<void> WriteBack::write_steps() {
    TRY(write_sectors(&Sector::has_erasures, &Sector::erased));
    TRY(barrier());

    for (const Link& link : links_) {
        TRY(table_.link(link.from, link.to));
    }
    links_.clear();
    TRY(write_sectors(&Sector::has_additions, &Sector::latest));
    sectors_.clear();
    TRY(barrier());

    for (const Run& run : retired_) {
        TRY(table_.release(run));
    }
    retired_.clear();
    retired_clusters_ = 0;
    return {};
}

Result<void> WriteBack::commit() {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    return pending() || data_written_ ? health_.vital(write_steps()) : Result<void>();
}

Result<void> WriteBack::sync() {
    // No route can write before the first change.
    data_written_ = changing_;
    return commit();
}

Result<void> WriteBack::write_hints() {
    if (geometry_.info_offset == 0) {
        return {};
    }
    InfoSector info;
    TRY(device_.read(geometry_.info_offset, bytes_of(info)));
    if (!info.valid()) {
        return {};
    }
    // The count that was there may have been stale, so it is never built upon.
    info.free_clusters = table_.uncounted_bytes() <= max_counted_at_stop ? TRY(table_.count_free())
                                                                         : InfoSector::unknown;
    info.next_free = std::to_underlying(table_.next_free());
    data_written_ = true;
    return device_.write(geometry_.info_offset, bytes_of(info));
}

Result<void> WriteBack::stop() {
    TRY(sync());
    if (!changing_) {
        return {};
    }
    TRY(health_.vital(write_hints()));
    TRY(health_.vital(barrier()));
    changing_ = false;
    if (health_.damaged()) {
        return {};
    }
    return health_.vital(write_marks(false));
}

} // namespace fat
