// Who may have which physical memory. Plain C++ that knows nothing of IPC.
#pragma once

#include <l4/types.h>
#include <optional>

namespace sigma0 {

using l4::Word;

enum class Use : std::uint8_t {
    refused,    // the kernel's and sigma0's own
    shared,     // devices: for anyone, any number of times
    ram,        // for the first thread that asks, by address or not
    by_address, // for the first thread that asks for it or faults on it
    by_request, // likewise, but not on a fault
    owned,
};

struct Status {
    Use use = Use::refused;
    l4::ThreadId owner{};

    bool operator==(const Status&) const = default;
};

/// Sorted regions that cover [0, limit), no two neighbours alike.
template <unsigned Capacity>
class MemoryMap {
public:
    static constexpr Word limit = Word{1} << 46;

    /// Fails, changing nothing, if the table is full.
    bool set(Word start, Word end, Status status) {
        end = end < limit ? end : limit;
        if (start >= end) {
            return true;
        }
        // Region starts in [start, end] go; at most two take their place.
        const unsigned first = start == 0 ? 0 : index_of(start - 1) + 1;
        const unsigned last = index_of(end);
        const Status behind = regions_[last].status;
        const bool opens = first == 0 || regions_[first - 1].status != status;
        const bool closes = end < limit && behind != status;
        const unsigned kept = count_ - (last + 1);
        const unsigned tail = first + unsigned(opens) + unsigned(closes);
        if (tail + kept > Capacity) {
            return false;
        }
        __builtin_memmove(regions_ + tail, regions_ + last + 1, kept * sizeof(Region));
        count_ = tail + kept;
        if (opens) {
            regions_[first] = {start, status};
        }
        if (closes) {
            regions_[tail - 1] = {end, behind};
        }
        return true;
    }

    /// Gives all of a range to `thread`, or none of it. Its shared parts stay shared.
    [[nodiscard]] bool claim(Word start, Word size, l4::ThreadId thread, bool on_fault) {
        if (start >= limit || size > limit - start) {
            return false;
        }
        const Word end = start + size;
        for (unsigned i = index_of(start); i < count_ && regions_[i].start < end; ++i) {
            const auto [use, owner] = regions_[i].status;
            if (use == Use::refused || (use == Use::owned && owner != thread) ||
                (use == Use::by_request && on_fault)) {
                return false;
            }
        }
        // Only the two ends can split a region, so with this much room no step below fails.
        if (count_ + 2 > Capacity) {
            return false;
        }
        for (Word next = start; next < end;) {
            const unsigned i = index_of(next);
            const Word stop = end_of(i) < end ? end_of(i) : end;
            if (regions_[i].status.use != Use::shared) {
                set(next, stop, {Use::owned, thread});
            }
            next = stop;
        }
        return true;
    }

    /// The lowest free RAM of `size` bytes, a power of two, aligned to it. Never address 0.
    [[nodiscard]] std::optional<Word> find_ram(Word size) const {
        for (unsigned i = 0; i < count_ && size < limit; ++i) {
            const Word low = regions_[i].start == 0 ? size : regions_[i].start;
            const Word start = (low + size - 1) & ~(size - 1);
            if (regions_[i].status.use == Use::ram && start + size <= end_of(i)) {
                return start;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] Status status_at(Word address) const {
        return regions_[index_of(address)].status;
    }
    [[nodiscard]] unsigned region_count() const { return count_; }

private:
    struct Region {
        Word start = 0;
        Status status;
    };

    [[nodiscard]] unsigned index_of(Word address) const {
        unsigned low = 0;
        for (unsigned high = count_; high - low > 1;) {
            const unsigned middle = (low + high) / 2;
            (regions_[middle].start <= address ? low : high) = middle;
        }
        return low;
    }
    [[nodiscard]] Word end_of(unsigned index) const {
        return index + 1 < count_ ? regions_[index + 1].start : limit;
    }

    Region regions_[Capacity]{};
    unsigned count_ = 1;
};

} // namespace sigma0
