#include "servers/fat/table.h"

#include <cstring>

namespace fat {
namespace {

constexpr std::uint32_t first_entry = std::to_underlying(Cluster::first);
// An entry is read and written as the 32 bits that start at its first byte.
constexpr std::size_t padding = sizeof(std::uint32_t);
// How many entries past the first free one a search looks through for a run that is long enough.
constexpr std::uint32_t search_reach = 16384;

// The size is a multiple of 32.
bool all_zeros(ConstBytes bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += 32) {
        std::array<std::uint64_t, 4> words;
        std::memcpy(words.data(), &bytes[at], sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) != 0) {
            return false;
        }
    }
    return true;
}

} // namespace

Table::Table(Device& device, const Geometry& geometry, Health& health, Cluster next_free,
             std::size_t memory)
    : device_(device), geometry_(geometry), health_(health),
      bits_(std::to_underlying(geometry.type)), mask_((1U << std::min(bits_, 28U)) - 1),
      end_(first_entry + geometry.clusters), usable_end_(first_entry + geometry.whole_clusters),
      max_pages_(std::clamp<std::size_t>(memory / (page_entries * sizeof mask_), 64, absent)),
      cursor_(geometry.holds(next_free) ? std::to_underlying(next_free) : first_entry),
      summaries_((end_ + page_entries - 1) / page_entries) {
    pages_.reserve(std::min(max_pages_, summaries_.size()));
}

inline Result<Table::Page*> Table::page_of(std::uint32_t entry) {
    const std::uint16_t place = summaries_[entry / page_entries].cached_at;
    if (place == absent) [[unlikely]] {
        return load(entry / page_entries);
    }
    pages_[place].recent = true;
    return &pages_[place];
}

Result<Table::Page*> Table::load(std::uint32_t number) {
    const std::size_t place = TRY(vacate());
    const Offset page_size = page_entries * bits_ / 8;
    const Offset start = number * page_size;
    const Offset length = std::min(page_size, geometry_.table_size - start);
    Page& page = pages_[place];
    page.bytes.resize(length + padding);
    TRY(device_.read(geometry_.table_offset + start, Bytes(page.bytes).first(length)));
    page.number = number;
    page.recent = true;
    Summary& summary = summaries_[number];
    summary.cached_at = static_cast<std::uint16_t>(place);
    if (summary.free == uncounted) {
        summary.free = static_cast<std::uint16_t>(count_zeros(page, end_));
        usable_free_ += usable_end_ == end_ ? summary.free : count_zeros(page, usable_end_);
        --uncounted_pages_;
    }
    return &page;
}

// Gives a place in the cache, by the clock algorithm once it is full.
Result<std::size_t> Table::vacate() {
    if (pages_.size() < max_pages_) {
        pages_.emplace_back();
        return pages_.size() - 1;
    }
    do {
        hand_ = (hand_ + 1) % max_pages_;
    } while (std::exchange(pages_[hand_].recent, false));
    TRY(write_atoms(pages_[hand_], pages_[hand_].changed_atoms));
    // A place whose load failed holds no page.
    if (Summary& summary = summaries_[pages_[hand_].number]; summary.cached_at == hand_) {
        summary.cached_at = absent;
    }
    return hand_;
}

Result<void> Table::write_atoms(Page& page, std::uint32_t atoms) {
    while (atoms != 0) {
        if (health_.failed()) {
            return fail(Error::input_output);
        }
        const Offset first = std::countr_zero(atoms);
        const Offset count = std::countr_one(atoms >> first);
        const ConstBytes bytes = Bytes(page.bytes).subspan(first * atom_size, count * atom_size);
        const Offset start = Offset{page.number} * page_entries * bits_ / 8 + first * atom_size;
        written_ = true;
        for (std::uint32_t copy = 0; copy < geometry_.table_copies; ++copy) {
            const Offset table = geometry_.table_offset + copy * geometry_.table_size;
            TRY(health_.vital(device_.write(table + start, bytes)));
        }
        const auto written = static_cast<std::uint32_t>(((Offset{1} << count) - 1) << first);
        atoms &= ~written;
        page.changed_atoms &= ~written;
        page.needed_atoms &= ~written;
    }
    return {};
}

Result<void> Table::write_changes(Reach reach) {
    for (Page* page : changed_pages_) {
        TRY(write_atoms(*page, reach == Reach::all ? page->changed_atoms : page->needed_atoms));
    }
    std::erase_if(changed_pages_, [](Page* page) {
        page->listed = page->changed_atoms != 0;
        return !page->listed;
    });
    return {};
}

inline std::uint32_t Table::decode(const Page& page, std::uint32_t entry) const {
    const std::uint32_t bit = entry % page_entries * bits_;
    std::uint32_t word = 0;
    std::memcpy(&word, &page.bytes[bit / 8], sizeof word);
    return word >> bit % 8 & mask_;
}

inline Result<std::uint32_t> Table::get(std::uint32_t entry) {
    return decode(*TRY(page_of(entry)), entry);
}

[[gnu::always_inline]] inline void Table::store(Page& page, std::uint32_t entry,
                                                std::uint32_t value) {
    // The mask keeps FAT12's neighbouring entry, and FAT32's four reserved bits.
    const std::uint32_t bit = entry % page_entries * bits_;
    std::byte* const bytes = &page.bytes[bit / 8];
    std::uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    const std::uint32_t old = word >> bit % 8 & mask_;
    word ^= (old ^ value) << bit % 8;
    std::memcpy(bytes, &word, sizeof word);
    if ((old == 0) != (value == 0) && entry >= first_entry) {
        const int freed = value == 0 ? 1 : -1;
        summaries_[page.number].free += freed;
        usable_free_ += entry < usable_end_ ? freed : 0;
    }
}

[[gnu::always_inline]] inline void Table::note_change(Page& page, std::uint32_t first,
                                                      std::uint32_t last) {
    constexpr std::uint32_t atom_bits = 8 * atom_size;
    const std::uint32_t atoms = (2U << ((last % page_entries + 1) * bits_ - 1) / atom_bits) -
                                (1U << first % page_entries * bits_ / atom_bits);
    page.changed_atoms |= atoms;
    page.needed_atoms |= atoms;
    changed_ = true;
    if (!std::exchange(page.listed, true)) {
        changed_pages_.push_back(&page);
    }
}

Result<void> Table::set(std::uint32_t entry, std::uint32_t value) {
    Page& page = *TRY(health_.vital(page_of(entry)));
    store(page, entry, value);
    note_change(page, entry, entry);
    return {};
}

Result<void> Table::set_run(Run run, std::uint32_t value, std::uint32_t step) {
    const std::uint32_t end = std::to_underlying(run.end());
    for (std::uint32_t entry = std::to_underlying(run.first); entry < end;) {
        Page& page = *TRY(health_.vital(page_of(entry)));
        const std::uint32_t last = std::min(end - 1, entry | (page_entries - 1));
        note_change(page, entry, last);
        for (; entry <= last; ++entry, value += step) {
            store(page, entry, value);
        }
    }
    return {};
}

Result<Cluster> Table::next_difference(Table& other, Cluster from) {
    for (std::uint32_t entry = std::to_underlying(from); entry < end_;) {
        const Page& ours = *TRY(page_of(entry));
        const Page& theirs = *TRY(other.page_of(entry));
        const std::uint32_t page_end = std::min((ours.number + 1) * page_entries, end_);
        if (entry % page_entries == 0 &&
            std::memcmp(ours.bytes.data(), theirs.bytes.data(), ours.bytes.size()) == 0) {
            entry = page_end;
        }
        for (; entry < page_end; ++entry) {
            if (decode(ours, entry) != decode(theirs, entry)) {
                return Cluster{entry};
            }
        }
    }
    return Cluster::none;
}

Result<Chain> Table::follow(Cluster first, std::uint32_t limit, std::string_view owner,
                            std::uint32_t enough) {
    const auto damage = [&](const char* what) {
        return report_damage(health_,
                             "the cluster chain of \"" + std::string(owner) + "\" " + what);
    };
    Chain chain;
    std::uint32_t entry = std::to_underlying(first);
    // Brent's method: a loop comes back to a landmark that is moved at each power of two.
    std::uint32_t landmark = 0;
    for (std::uint32_t count = 1;; ++count) {
        if (!geometry_.holds(Cluster{entry})) {
            return damage(entry == 0 ? "runs into a free cluster" : "leaves the volume");
        }
        if (entry == landmark) {
            return damage("loops");
        }
        if (count > limit) {
            return damage("is too long");
        }
        if (std::has_single_bit(count)) {
            landmark = entry;
        }
        // Neighbours that follow each other are passed at once, while no test above can apply.
        const Page& page = *TRY(page_of(entry));
        const std::uint32_t most =
            std::min({limit, std::max(enough, count), 2 * std::bit_floor(count) - 1}) - count;
        const std::uint32_t last = std::min({entry + most, entry | (page_entries - 1), end_ - 1,
                                             landmark > entry ? landmark - 1 : end_});
        const std::uint32_t start = entry;
        while (entry < last && decode(page, entry) == entry + 1) {
            ++entry;
        }
        count += entry - start;
        followed_ += entry - start + 1;
        chain.append({Cluster{start}, entry - start + 1});
        const Cluster from{entry};
        entry = decode(page, entry);
        const Cluster to{entry};
        if (is_end(to) || count == enough) {
            return chain;
        }
        if (health_.unrepaired() && straddles(from) && !geometry_.holds(to) &&
            to == half_link(from, to)) {
            return chain;
        }
    }
}

Result<Cluster> Table::next(Cluster cluster) {
    return Cluster{TRY(get(std::to_underlying(cluster)))};
}

Result<Cluster> Table::next_taken(Cluster from) {
    for (std::uint32_t entry = std::to_underlying(from); entry < end_;) {
        const Page& page = *TRY(page_of(entry));
        const std::uint32_t start = page.number * page_entries;
        const std::uint32_t end = std::min(start + page_entries, end_);
        // Most of a large table is free, so zeros are passed a page or a word at a time.
        if (summaries_[page.number].free == end - start) {
            entry = end;
            continue;
        }
        std::size_t at = (entry - start) * bits_ / 8;
        for (std::uint64_t word = 0; at + sizeof word <= page.bytes.size(); at += sizeof word) {
            std::memcpy(&word, &page.bytes[at], sizeof word);
            if (word != 0) {
                break;
            }
        }
        entry = std::max<std::uint32_t>(entry, start + at * 8 / bits_);
        if (entry < end && decode(page, entry) != 0) {
            return Cluster{entry};
        }
        entry = std::min(entry + 1, end);
    }
    return Cluster::none;
}

bool Table::straddles(Cluster cluster) const {
    return geometry_.type == Type::fat12 &&
           std::to_underlying(cluster) * bits_ / 8 % atom_size == atom_size - 1;
}

bool Table::in_one_atom(Cluster one, Cluster other) const {
    const auto atom_of = [this](Cluster cluster) {
        return Offset{std::to_underlying(cluster)} * bits_ / 8 / atom_size;
    };
    return atom_of(one) == atom_of(other) && !straddles(one) && !straddles(other);
}

Cluster Table::half_link(Cluster from, Cluster to) {
    const std::uint32_t in_second_atom = std::to_underlying(from) % 2 == 0 ? 0xf00 : 0xff0;
    return Cluster{std::to_underlying(to) | in_second_atom};
}

Result<Run> Table::allocate_for_half_link(Cluster from) {
    for (Cluster to = Cluster::first; to < Cluster{usable_end_}; to = to + 1) {
        const Cluster half = half_link(from, to);
        if ((half == to || !geometry_.holds(half)) && TRY(next(to)) == Cluster::none) {
            TRY(end_chain(to));
            return Run{to, 1};
        }
    }
    return Run{};
}

// The page's free clusters before `end`.
std::uint32_t Table::count_zeros(const Page& page, std::uint32_t end) const {
    // So many entries fill whole words, whatever their width.
    constexpr std::uint32_t group = 64;
    const std::uint32_t start = page.number * page_entries;
    end = std::min(end, start + page_entries);
    std::uint32_t free = 0;
    for (std::uint32_t entry = std::max(start, first_entry); entry < end;) {
        const std::uint32_t stop = std::min((entry | (group - 1)) + 1, end);
        if (stop - entry == group &&
            all_zeros(
                ConstBytes(page.bytes).subspan((entry - start) * bits_ / 8, group * bits_ / 8))) {
            free += group;
            entry = stop;
        }
        for (; entry < stop; ++entry) {
            free += decode(page, entry) == 0 ? 1 : 0;
        }
    }
    return free;
}

Result<std::uint32_t> Table::free_in(std::uint32_t number) {
    if (summaries_[number].free == uncounted) {
        TRY(load(number));
    }
    return summaries_[number].free;
}

Result<std::uint32_t> Table::count_free() {
    std::uint32_t free = 0;
    for (std::uint32_t number = 0; number < summaries_.size(); ++number) {
        free += TRY(free_in(number));
    }
    return free;
}

Result<std::uint32_t> Table::count_usable() {
    if (uncounted_pages_ != 0) {
        TRY(count_free());
    }
    return usable_free_;
}

Offset Table::uncounted_bytes() const {
    return Offset{uncounted_pages_} * page_entries * bits_ / 8;
}

Result<Run> Table::free_run_at(std::uint32_t entry, std::uint32_t wanted) {
    Run run{Cluster{entry}, 0};
    const std::uint32_t end = entry + std::min(wanted, usable_end_ - std::min(usable_end_, entry));
    while (entry < end) {
        const Page& page = *TRY(page_of(entry));
        for (const std::uint32_t stop = std::min(end, (entry | (page_entries - 1)) + 1);
             entry < stop; ++entry, ++run.count) {
            if (decode(page, entry) != 0) {
                return run;
            }
        }
    }
    return run;
}

// Goes once round the table from the cursor, for the first run that is long enough, or else the
// longest within reach.
Result<Run> Table::search(std::uint32_t wanted) {
    Run best;
    std::uint32_t entry = cursor_;
    for (std::uint32_t left = geometry_.whole_clusters; left > 0;) {
        if (entry >= usable_end_) {
            entry = first_entry;
        }
        std::uint32_t step = std::min(page_entries - entry % page_entries, usable_end_ - entry);
        if (TRY(free_in(entry / page_entries)) != 0) {
            const Run run = TRY(free_run_at(entry, wanted));
            if (run.count == wanted) {
                return run;
            }
            if (run.count > best.count) {
                best = run;
                left = std::min(left, search_reach);
            }
            step = std::max(run.count, 1U);
        }
        entry += step;
        left -= std::min(left, step);
    }
    return best;
}

Result<Run> Table::allocate(Cluster after, std::uint32_t wanted) {
    Run run;
    if (after != Cluster::none) {
        run = TRY(free_run_at(std::to_underlying(after) + 1, wanted));
    }
    if (run.count == 0) {
        run = TRY(search(wanted));
    }
    if (run.count == 0) {
        return run;
    }
    if (run.count > 1) {
        TRY(set_run({run.first, run.count - 1}, std::to_underlying(run.first) + 1, 1));
    }
    TRY(end_chain(run.last()));
    cursor_ = geometry_.holds(run.end()) ? std::to_underlying(run.end()) : first_entry;
    return run;
}

Result<void> Table::link(Cluster from, Cluster to) {
    return set(std::to_underlying(from), std::to_underlying(to));
}

Result<void> Table::end_chain(Cluster last) {
    return link(last, own_end());
}

Result<void> Table::end_for_good(Cluster last) {
    return set(std::to_underlying(last), mask_);
}

Result<void> Table::end_for_good_in_time(Cluster last) {
    Page& page = *TRY(health_.vital(page_of(std::to_underlying(last))));
    const std::uint32_t needed = page.needed_atoms;
    TRY(end_for_good(last));
    page.needed_atoms = needed;
    return {};
}

Result<void> Table::release(Run run) {
    return set_run(run, 0, 0);
}

Result<void> Table::release_popped(std::span<const Run> runs) {
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
        TRY(release(*run));
    }
    return {};
}

std::uint32_t Table::clean_bit() const {
    return mask_ / 2 + 1;
}

Result<bool> Table::marked_clean() {
    if (geometry_.type == Type::fat12) {
        return true;
    }
    for (std::uint32_t copy = 0; copy < geometry_.table_copies; ++copy) {
        const Offset table = geometry_.table_offset + copy * geometry_.table_size;
        std::uint32_t value = 0;
        TRY(device_.read(table + bits_ / 8, bytes_of(value).first(bits_ / 8)));
        if ((value & clean_bit()) == 0) {
            return false;
        }
    }
    return true;
}

Result<void> Table::mark_clean(bool clean) {
    if (geometry_.type == Type::fat12) {
        return {};
    }
    const std::uint32_t others = TRY(get(1)) & ~clean_bit();
    return set(1, clean ? others | clean_bit() : others);
}

} // namespace fat
