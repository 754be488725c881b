#include "servers/store/space.h"

#include <bit>

namespace store {
namespace {

using Bits = Space::Bits;

constexpr std::size_t most_idle_groups = 256;
// A search passes over this many holes that are smaller than a good piece.
constexpr int most_small_holes = 32;
constexpr std::uint64_t good_piece = 16;
constexpr std::uint64_t least_arena = 8192;

// Calls `visit(word, mask)` for the bits [first, end).
template <typename Visit>
void in_words(Bits& bits, unsigned first, unsigned end, Visit visit) {
    while (first < end) {
        const unsigned count = std::min(end - first, 64 - first % 64);
        visit(bits[first / 64], UINT64_MAX >> (64 - count) << first % 64);
        first += count;
    }
}

void set_bits(Bits& bits, unsigned first, unsigned end) {
    in_words(bits, first, end, [](std::uint64_t& word, std::uint64_t mask) { word |= mask; });
}

void clear_bits(Bits& bits, unsigned first, unsigned end) {
    in_words(bits, first, end, [](std::uint64_t& word, std::uint64_t mask) { word &= ~mask; });
}

// The first bit of [first, end) that has `value`, or else `end`.
unsigned find_bit(const Bits& bits, bool value, unsigned first, unsigned end) {
    for (; first < end; first += 64 - first % 64) {
        if (const std::uint64_t rest =
                (value ? bits[first / 64] : ~bits[first / 64]) >> first % 64) {
            return std::min<unsigned>(end, first + std::countr_zero(rest));
        }
    }
    return end;
}

Key key_of_group(std::uint64_t number) {
    return {{free_map, number}, first_stamp};
}

} // namespace

Space::Space(Index& index, block::Health& health, Root& root, Block end)
    : index_(index), health_(health), root_(root), heap_(root.heap()) {
    heap_.count = std::clamp(end, heap_.start, heap_.end()) - heap_.start;
    full_.resize((heap_.end() + group_blocks - 1) / group_blocks);
}

Result<bool> Space::lacks_blocks() {
    const std::uint64_t number = heap_.end() / group_blocks;
    bool lacks = is_in_index({heap_.end(), most_blocks}) ||
                 find_bit(TRY(group(number))->used, true, heap_.end() % group_blocks,
                          group_blocks) != group_blocks;
    TRY(index_.scan({key_of_group(number + 1), key_of_group(field::last)}, nullptr,
                    [&](const Record& /*used*/) -> Result<bool> {
                        lacks = true;
                        return false;
                    }));
    return lacks;
}

// A group without a record is free, and one with an empty record full.
std::optional<Bits> Space::unpack(std::string_view value) {
    Bits full;
    full.fill(UINT64_MAX);
    if (value.size() == sizeof(Bits)) {
        return load<Bits>(value);
    }
    return value.empty() ? std::optional(full) : std::nullopt;
}

void Space::write_back() {
    for (const std::uint64_t number : changed_) {
        Group& group = groups_.at(number);
        group.is_changed = false;
        if (find_bit(group.used, true, 0, group_blocks) == group_blocks) {
            index_.erase(key_of_group(number));
        } else {
            const bool is_full = find_bit(group.used, false, 0, group_blocks) == group_blocks;
            index_.put(key_of_group(number), is_full ? "" : bytes_of(group.used));
        }
    }
    changed_.clear();
}

Result<Space::Group*> Space::group(std::uint64_t number) {
    if (const auto kept = groups_.find(number); kept != groups_.end()) {
        return &kept->second;
    }
    Group group;
    if (const std::optional<Record> record = TRY(index_.find(key_of_group(number).slot, sight_))) {
        const std::optional<Bits> used = unpack(record->value);
        if (!used) {
            return health_.damage("the record of free space " + std::to_string(number) +
                                  " is impossible");
        }
        group.used = group.busy = *used;
    }
    const Block start = number * group_blocks;
    const auto bar = [&](Block from, Block to) {
        set_bits(group.busy, std::clamp(from, start, start + group_blocks) - start,
                 std::clamp(to, start, start + group_blocks) - start);
    };
    bar(0, heap_.start);
    bar(heap_.end(), UINT64_MAX);
    auto span = in_index_.lower_bound(start);
    for (span = span != in_index_.begin() ? std::prev(span) : span;
         span != in_index_.end() && span->first < start + group_blocks; ++span) {
        bar(span->first, span->second);
    }
    if (groups_.size() > most_idle_groups + 2 * groups_kept_) {
        std::erase_if(groups_, [](const auto& each) { return each.second.is_idle(); });
        groups_kept_ = groups_.size();
    }
    return &(groups_[number] = group);
}

template <typename Change>
void Space::in_groups(Span span, Change change) {
    for (Block at = span.start; at < span.end();) {
        const std::uint64_t number = at / group_blocks;
        const Block end = std::min(span.end(), (number + 1) * group_blocks);
        if (const auto kept = groups_.find(number); kept != groups_.end()) {
            change(kept->second, number, at % group_blocks, end - number * group_blocks);
        }
        at = end;
    }
}

void Space::note_changed(Group& group, std::uint64_t number) {
    if (!std::exchange(group.is_changed, true)) {
        changed_.push_back(number);
    }
}

// It ends with its group at the latest, and is empty if `start` is not free.
Result<Span> Space::free_from(Block start, std::uint64_t count) {
    const Group& holder = *TRY(group(start / group_blocks));
    const unsigned first = start % group_blocks;
    const unsigned end = first + std::min(count, group_blocks - first);
    return Span{start, find_bit(holder.busy, true, first, end) - first};
}

// The search goes round within twice the space that is in use. So it soon finds something, and a
// sparse image or a thin disk is not touched all over.
Result<Span> Space::search(std::uint64_t count) {
    const std::uint64_t in_use = heap_.count - free_blocks() + waiting_;
    Block at = root_.rotor < std::min(heap_.end(), 2 * in_use + least_arena) ? root_.rotor : 0;
    Span small;
    int small_holes = 0;
    for (std::size_t left = full_.size() + 1; left != 0 && small_holes < most_small_holes;) {
        const std::uint64_t number = at / group_blocks;
        unsigned first = group_blocks;
        if (!full_[number]) {
            first = find_bit(TRY(group(number))->busy, false, at % group_blocks, group_blocks);
            full_[number] = first == group_blocks && at % group_blocks == 0;
        }
        at = number * group_blocks + first;
        if (first != group_blocks) {
            const Span found = TRY(free_from(at, count));
            if (found.count >= std::min(count, good_piece)) {
                return found;
            }
            small = small_holes++ == 0 ? found : small;
            at = found.end();
        }
        if (at % group_blocks == 0) {
            at = at < heap_.end() ? at : 0;
            --left;
        }
    }
    return small.count != 0 ? Result<Span>(small) : fail(Error::no_space);
}

Result<Span> Space::hold(std::uint64_t count, Block goal, std::uint64_t headroom) {
    Span span = goal != 0 && goal < heap_.end() ? TRY(free_from(goal, count)) : Span{};
    if (span.count == 0) {
        span = TRY(search(count));
        root_.rotor = span.end() + headroom;
    } else if (span.contains({root_.rotor, 0})) {
        root_.rotor = span.end();
    }
    Group& holder = *TRY(group(span.start / group_blocks));
    set_bits(holder.busy, span.start % group_blocks, span.start % group_blocks + span.count);
    holder.held += span.count;
    held_ += span.count;
    return span;
}

void Space::use(Span span) {
    in_groups(span, [&](Group& group, std::uint64_t number, unsigned first, unsigned end) {
        set_bits(group.used, first, end);
        note_changed(group, number);
    });
    let_go(span);
    root_.data_blocks += span.count;
}

void Space::make_available(Span span) {
    in_groups(span, [](Group& group, std::uint64_t /*number*/, unsigned first, unsigned end) {
        clear_bits(group.busy, first, end);
    });
    for (Block at = span.start; at < span.end(); at += group_blocks - at % group_blocks) {
        full_[at / group_blocks] = false;
    }
}

void Space::let_go(Span span) {
    in_groups(span, [](Group& group, std::uint64_t /*number*/, unsigned first, unsigned end) {
        group.held -= end - first;
    });
    held_ -= span.count;
}

void Space::give_back(Span span) {
    make_available(span);
    let_go(span);
    root_.rotor = root_.rotor == span.end() ? span.start : root_.rotor;
}

Result<void> Space::free(Span span) {
    while (span.count != 0) {
        const std::uint64_t number = span.start / group_blocks;
        const unsigned first = span.start % group_blocks;
        const Span part{span.start, std::min(span.count, group_blocks - first)};
        const unsigned end = first + part.count;
        Group& holder = *TRY(group(number));
        if (find_bit(holder.used, false, first, end) != end || part.count > root_.data_blocks) {
            return health_.damage("a file has block " + std::to_string(span.start) +
                                  ", which counts as free");
        }
        clear_bits(holder.used, first, end);
        holder.has_freed = true;
        note_changed(holder, number);
        if (!freed_.empty() && freed_.back().end() == part.start) {
            freed_.back().count += part.count;
        } else {
            freed_.push_back(part);
        }
        root_.data_blocks -= part.count;
        waiting_ += part.count;
        span = {part.end(), span.count - part.count};
    }
    return {};
}

bool Space::is_in_index(Span span) const {
    const auto behind = in_index_.lower_bound(span.end());
    return behind != in_index_.begin() && std::prev(behind)->second > span.start;
}

bool Space::note_in_index(Span span) {
    if (is_in_index(span)) {
        return false;
    }
    in_index_.emplace(span.start, span.end());
    index_blocks_ += span.count;
    return true;
}

Result<Spans> Space::take_for_index(std::uint64_t count) {
    Spans spans;
    while (count != 0) {
        const Result<Span> span = hold(count, spans.empty() ? 0 : spans.back().end());
        if (!span) {
            std::ranges::for_each(spans, [&](Span held) { give_back(held); });
            return fail(span.error());
        }
        count -= span->count;
        if (!spans.empty() && spans.back().end() == span->start) {
            spans.back().count += span->count;
        } else {
            spans.push_back(*span);
        }
    }
    for (const Span& span : spans) {
        let_go(span);
        static_cast<void>(note_in_index(span)); // It was free.
    }
    return spans;
}

void Space::release_from_index(Span span) {
    released_.push_back(span);
    index_blocks_ -= span.count;
    waiting_ += span.count;
}

void Space::note_committed(bool with_manifest) {
    for (const Span& span : freed_) {
        in_groups(span, [](Group& group, auto... /*where*/) { group.has_freed = false; });
        make_available(span);
        waiting_ -= span.count;
    }
    freed_.clear();
    if (!with_manifest) {
        return;
    }
    // Each is the start of a span, or all of it, and they were released from the front.
    for (const Span& span : std::exchange(released_, {})) {
        const Block end = in_index_.extract(span.start).mapped();
        if (span.end() != end) {
            in_index_.emplace(span.end(), end);
        }
        make_available(span);
        waiting_ -= span.count;
    }
}

} // namespace store
