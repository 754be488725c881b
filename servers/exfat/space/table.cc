#include "servers/exfat/space/table.h"

#include "servers/exfat/space/cluster_set.h"

namespace exfat {
namespace {

// Without the clusters from the first on that comes a second time.
Chain before_loop(const Chain& chain) {
    std::map<Cluster, Cluster> seen; // the first of each run, by its last
    Chain start;
    for (std::size_t index = 0; index < chain.runs(); ++index) {
        const Run run = chain.run(index);
        const auto other = seen.lower_bound(run.first);
        if (other != seen.end() && other->second <= run.last()) {
            if (other->second > run.first) {
                start.append(ClusterSet::between(run.first, other->second));
            }
            break;
        }
        seen.emplace_hint(other, run.last(), run.first);
        start.append(run);
    }
    return start;
}

} // namespace

Result<Table::Page*> Table::page_of(Cluster cluster) {
    const std::uint32_t number = std::to_underlying(cluster) / page_entries;
    if (recent_ != nullptr && recent_->number == number) [[likely]] {
        return recent_;
    }
    if (const auto known = pages_.find(number); known != pages_.end()) {
        return recent_ = &known->second;
    }
    recent_ = nullptr;
    if (pages_.size() >= max_pages_) {
        TRY(health_.vital(write_changes()));
        pages_.clear();
    }
    Page& page = pages_[number];
    page.number = number;
    const Offset start = Offset{number} * sizeof page.entries;
    const Offset size = (Offset{geometry_.clusters} + 2) * sizeof(Cluster);
    const Offset left = (size - start + atom_size - 1) / atom_size * atom_size;
    const Bytes bytes = bytes_of(page.entries).first(std::min(left, sizeof page.entries));
    if (const Result<void> read = device_.read(geometry_.table_offset + start, bytes); !read) {
        pages_.erase(number);
        return fail(read.error());
    }
    return recent_ = &page;
}

Result<Cluster> Table::next(Cluster cluster) {
    return TRY(page_of(cluster))->entries[std::to_underlying(cluster) % page_entries];
}

Result<void> Table::link(Run run, Cluster next) {
    for (Cluster cluster = run.first; cluster != run.end(); cluster = cluster + 1) {
        Page& page = *TRY(health_.vital(page_of(cluster)));
        const std::uint32_t index = std::to_underlying(cluster) % page_entries;
        if (page.changed_atoms == 0) {
            changed_.push_back(&page);
        }
        page.changed_atoms |= 1U << index / atom_entries;
        page.entries[index] = cluster != run.last() ? cluster + 1 : next;
    }
    return {};
}

Result<void> Table::write_changes() {
    if (has_changes() && health_.failed()) {
        return fail(Error::input_output);
    }
    for (; has_changes(); changed_.pop_back()) {
        Page& page = *changed_.back();
        const Offset from = std::countr_zero(page.changed_atoms) * atom_size;
        const Offset to = std::bit_width(page.changed_atoms) * atom_size;
        written_ = true;
        TRY(device_.write(geometry_.table_offset + page.number * sizeof page.entries + from,
                          bytes_of(page.entries).subspan(from, to - from)));
        page.changed_atoms = 0;
    }
    return {};
}

Result<Followed> Table::follow(const Allocation& allocation) {
    constexpr std::string_view leaves = "has clusters that are not on the volume";
    constexpr std::string_view loops = "has a cluster chain that loops";
    const std::uint64_t wanted = geometry_.clusters_needed(allocation.size);
    Followed found;
    if (wanted == 0) {
        return found;
    }
    if (!geometry_.holds(allocation.first)) {
        return Followed{{}, leaves};
    }
    if (allocation.kind == Allocation::Kind::neighbours) {
        const std::uint64_t room = geometry_.clusters - index_of(allocation.first);
        found.chain.append({allocation.first, static_cast<std::uint32_t>(std::min(wanted, room))});
        found.fault = wanted > room ? leaves : "";
        return found;
    }
    const bool to_end = allocation.kind == Allocation::Kind::whole_chain;
    Cluster cluster = allocation.first;
    // A loop comes back to a landmark that is moved at each power of two.
    for (Cluster landmark = Cluster::none; geometry_.holds(cluster) && cluster != landmark;) {
        found.chain.append({cluster, 1});
        ++followed_;
        const std::uint32_t count = found.chain.clusters();
        landmark = std::has_single_bit(count) ? cluster : landmark;
        cluster = count < wanted || to_end ? TRY(next(cluster)) : end_of_chain;
        if (count == wanted) {
            break;
        }
    }
    const std::uint32_t count = found.chain.clusters();
    if (found.chain.runs() > 1) {
        found.chain = before_loop(found.chain);
    }
    if (found.chain.clusters() != count || geometry_.holds(cluster)) {
        found.fault = loops;
    } else if (cluster <= bad_cluster) { // Linux takes any greater value for the end.
        found.fault = "has a cluster chain that breaks off";
    } else if (count < wanted && !to_end) {
        found.fault = "is larger than its cluster chain";
    }
    return found;
}

} // namespace exfat
