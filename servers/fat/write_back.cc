#include "servers/fat/write_back.h"

#include <cstring>

namespace fat {
namespace {

constexpr std::size_t max_staged_sectors = 1024;
constexpr std::size_t max_waiting_runs = 16384;
// With more of the table unread than this, stopping leaves the free count as "unknown".
constexpr Offset max_counted_at_stop = 32 << 20;

} // namespace

Result<void> WriteBack::mark(Result<void> written) {
    data_written_ = true;
    return health_.vital(written ? barrier(Reach::all) : written);
}

// A volume is never dirty by our doing without its signature.
Result<void> WriteBack::start(Signature signature, Ending ending) {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    if (signature != marks_.signature()) {
        TRY(mark(marks_.write_signature(signature)));
    }
    if (ending == Ending::clean) {
        TRY(mark(marks_.write_dirty(true)));
    }
    ending_ = ending;
    changing_ = true;
    return {};
}

Result<void> WriteBack::begin_change() {
    if (health_.failed()) [[unlikely]] {
        return fail(Error::input_output);
    }
    if (sectors_.size() >= max_staged_sectors ||
        retired_.size() + settled_.size() >= max_waiting_runs) {
        return commit();
    }
    return {};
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
    TRY(start_cluster(run.first, {}));
    // A half link that is the whole link changes one atom, and must wait like any other.
    if (in_halves && Table::half_link(last, run.first) != run.first) {
        TRY(table_.link(last, Table::half_link(last, run.first)));
    } else {
        TRY(table_.end_chain(last)); // The directory may be removed before it is linked.
    }
    links_.push_back({last, run.first});
    settle(run.first);
    return run;
}

Result<void> WriteBack::start_cluster(Cluster cluster, std::span<const ShortSlot> slots) {
    std::vector<ShortSlot> all(geometry_.cluster_size / slot_size);
    std::ranges::copy(slots, all.begin());
    data_written_ = true;
    return health_.vital(
        sectors_.write_now(geometry_.offset_of(cluster), std::as_bytes(std::span(all))));
}

Result<void> WriteBack::erase_slots(Offset position, std::uint32_t count, std::uint8_t mark) {
    Sectors::Sector& sector = *TRY(sectors_.stage(position, Sectors::first));
    for (std::size_t at = position % atom_size; count-- > 0; at += slot_size) {
        sector.latest[at] = std::byte{mark};
        std::byte& early = (*sector.early)[at];
        if (early != std::byte{mark} && early != std::byte{mark_end}) {
            early = std::byte{mark};
            sector.due[Sectors::first] = true;
        }
    }
    return {};
}

Result<void> WriteBack::put_slots(Offset position, ConstBytes slots) {
    Sectors::Sector& sector = *TRY(sectors_.stage(position, Sectors::second));
    std::memcpy(&sector.latest[position % atom_size], slots.data(), slots.size());
    sector.due[Sectors::second] = true;
    return {};
}

Result<void> WriteBack::disown(const Chain& chain) {
    if (chain.empty()) {
        return {};
    }
    disowned_.push_back(chain.last());
    // A mark of our own is on the device already, or the next barrier writes it.
    const Cluster end = TRY(health_.vital(table_.next(chain.last())));
    return table_.is_own_end(end) ? Result<void>() : table_.end_chain(chain.last());
}

void WriteBack::prepare_to_disown(const Chain& chain) {
    if (!chain.empty()) {
        links_.push_back({chain.last(), table_.own_end()});
    }
}

void WriteBack::retire(Chain& chain) {
    while (!chain.empty()) {
        retired_.push_back(chain.pop(0));
        retired_clusters_ += table_.usable_in(retired_.back());
    }
}

Result<void> WriteBack::write_sectors(Sectors::Step step) {
    data_written_ = data_written_ || sectors_.is_due(step);
    return sectors_.write(step);
}

Result<void> WriteBack::barrier(Reach reach) {
    if (table_.take_changed() || reach == Reach::all) {
        TRY(table_.write_changes(reach));
    }
    const bool table_written = table_.take_written();
    if (std::exchange(data_written_, false) || table_written) {
        return device_.flush();
    }
    return {};
}

Result<void> WriteBack::settle_ends() {
    if (disowned_.size() > 1) {
        std::ranges::sort(disowned_);
    }
    for (const Cluster last : settled_) {
        if (table_.is_own_end(TRY(table_.next(last))) &&
            !std::ranges::binary_search(disowned_, last)) {
            TRY(table_.end_for_good_in_time(last));
        }
    }
    settled_.clear();
    disowned_.clear();
    return {};
}

Result<void> WriteBack::write_steps() {
    if (!disowned_.empty() && sectors_.is_due(Sectors::first)) {
        TRY(barrier());
    }
    TRY(write_sectors(Sectors::first));
    TRY(barrier());

    for (const Link& link : links_) {
        TRY(table_.link(link.from, link.to));
    }
    links_.clear();
    TRY(write_sectors(Sectors::second));
    sectors_.clear();
    TRY(barrier());

    TRY(settle_ends());
    TRY(table_.release_popped(retired_));
    retired_.clear();
    retired_clusters_ = 0;
    std::ignore = table_.take_changed(); // No barrier waits for step 3.
    return {};
}

Result<void> WriteBack::commit() {
    if (health_.failed()) {
        return fail(Error::input_output);
    }
    return pending() || data_written_ ? health_.vital(write_steps()) : Result<void>();
}

Result<void> WriteBack::come_to_rest() {
    TRY(commit());
    return health_.vital(barrier(Reach::all));
}

Result<void> WriteBack::sync() {
    // No route can write before the first change.
    data_written_ = changing_;
    return commit();
}

Result<void> WriteBack::write_hints() {
    if (!marks_.has_hints()) {
        return {};
    }
    // The count that was there may have been stale, so it is never built upon.
    const std::uint32_t free = table_.uncounted_bytes() <= max_counted_at_stop
                                   ? TRY(table_.count_free())
                                   : InfoSector::unknown;
    data_written_ = true;
    return marks_.write_hints(free, table_.next_free());
}

Result<void> WriteBack::stop() {
    TRY(sync());
    if (!changing_) {
        return {};
    }
    TRY(health_.vital(write_hints()));
    TRY(health_.vital(barrier(Reach::all)));
    changing_ = false;
    if (health_.damaged() || ending_ == Ending::dirty) {
        return {};
    }
    TRY(mark(marks_.write_dirty(false)));
    return marks_.signature() != Signature::none ? mark(marks_.write_signature(Signature::none))
                                                 : Result<void>();
}

} // namespace fat
