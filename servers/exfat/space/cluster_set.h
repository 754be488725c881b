// A bit for each cluster, in the order of the volume's own bitmap. A page whose bits are all alike
// takes no memory, so the set grows with a volume's disorder, and not with its size.
#pragma once

#include "servers/exfat/layout/on_disk.h"

namespace exfat {

class ClusterSet {
public:
    static constexpr std::uint32_t page_bits = 32768;
    using Words = std::array<std::uint64_t, page_bits / 64>;

    ClusterSet() = default;
    explicit ClusterSet(std::uint32_t clusters)
        : pages_((std::uint64_t{clusters} + page_bits - 1) / page_bits) {}

    [[nodiscard]] std::uint32_t count() const { return count_; }
    // In bytes.
    [[nodiscard]] std::size_t weight() const { return mixed_pages_ * sizeof(Words); }

    void add(Run run) { assign(run, true); }
    void remove(Run run) { assign(run, false); }

    // The first cluster from `from` on that is a member, or that is none; or else `end`.
    [[nodiscard]] Cluster next(Cluster from, Cluster end, bool member) const;
    // The first run of such clusters. It is empty if there is none.
    [[nodiscard]] Run next_run(Cluster from, Cluster end, bool member) const {
        const Cluster first = next(from, end, member);
        return between(first, next(first, end, !member));
    }
    [[nodiscard]] bool has_any(Run run) const {
        return count_ != 0 && next(run.first, run.end(), true) != run.end();
    }
    [[nodiscard]] bool has_all(Run run) const {
        return next(run.first, run.end(), false) == run.end();
    }

    void set_page(std::size_t number, const Words& words);
    [[nodiscard]] std::uint64_t word(std::size_t index) const {
        const Page& page = pages_[index / (page_bits / 64)];
        const std::uint64_t alike = page.count != 0 ? UINT64_MAX : 0;
        return page.words ? (*page.words)[index % (page_bits / 64)] : alike;
    }

    [[nodiscard]] static Run between(Cluster first, Cluster end) {
        return {first, std::to_underlying(end) - std::to_underlying(first)};
    }

private:
    struct Page {
        std::uint32_t count = 0;
        std::unique_ptr<Words> words; // none if the count is 0 or page_bits
    };

    void assign(Run run, bool member);
    Words& words_of(Page& page);
    void set_count(Page& page, std::uint32_t count);

    std::vector<Page> pages_;
    std::uint32_t count_ = 0;
    std::size_t mixed_pages_ = 0;
};

[[nodiscard]] inline std::uint64_t index_of(Cluster cluster) {
    return std::to_underlying(cluster) - 2;
}

inline Cluster ClusterSet::next(Cluster from, Cluster end, bool member) const {
    for (std::uint64_t bit = index_of(from); bit < index_of(end);) {
        if (pages_[bit / page_bits].count == (member ? 0 : page_bits)) {
            bit = (bit | (page_bits - 1)) + 1;
        } else if (const auto hits = (member ? word(bit / 64) : ~word(bit / 64)) >> bit % 64) {
            return Cluster::first + std::min(bit + std::countr_zero(hits), index_of(end));
        } else {
            bit = (bit | 63) + 1;
        }
    }
    return end;
}

inline ClusterSet::Words& ClusterSet::words_of(Page& page) {
    if (!page.words) {
        page.words = std::make_unique<Words>();
        page.words->fill(page.count != 0 ? UINT64_MAX : 0);
        ++mixed_pages_;
    }
    return *page.words;
}

inline void ClusterSet::set_count(Page& page, std::uint32_t count) {
    count_ += count - std::exchange(page.count, count);
    if (page.words && count % page_bits == 0) {
        page.words.reset();
        --mixed_pages_;
    }
}

inline void ClusterSet::set_page(std::size_t number, const Words& words) {
    std::uint32_t count = 0;
    for (const std::uint64_t word : words) {
        count += word != 0 ? std::popcount(word) : 0;
    }
    if (count % page_bits != 0) {
        words_of(pages_[number]) = words;
    }
    set_count(pages_[number], count);
}

inline void ClusterSet::assign(Run run, bool member) {
    for (std::uint64_t bit = index_of(run.first), end = bit + run.count; bit < end;) {
        Page& page = pages_[bit / page_bits];
        const std::uint64_t stop = std::min(end, (bit | (page_bits - 1)) + 1);
        std::uint32_t count = member ? page_bits : 0;
        if (stop - bit != page_bits) {
            Words& words = words_of(page);
            count = page.count;
            for (; bit < stop; bit = (bit | 63) + 1) {
                const std::uint64_t mask = UINT64_MAX >> (64 - std::min<Offset>(stop - bit, 64))
                                                             << bit % 64;
                std::uint64_t& word = words[bit % page_bits / 64];
                count -= std::popcount(word);
                word = member ? word | mask : word & ~mask;
                count += std::popcount(word);
            }
        }
        set_count(page, count);
        bit = stop;
    }
}

} // namespace exfat
