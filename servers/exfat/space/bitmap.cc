#include "servers/exfat/space/bitmap.h"

namespace exfat {
namespace {

constexpr std::uint32_t atom_bits = atom_size * 8;
constexpr std::size_t max_transfer = 65536;

} // namespace

Result<void> Bitmap::load(Chain chain, std::size_t memory) {
    using Words = ClusterSet::Words;
    ClusterSet taken(geometry_.clusters);
    const Offset size = geometry_.bitmap_size();
    std::vector<Words> pages;
    for (Offset start = 0; start < size; start += max_transfer) {
        const Offset length = std::min<Offset>(size - start, max_transfer);
        pages.assign((length + sizeof(Words) - 1) / sizeof(Words), {});
        const Bytes bytes = std::as_writable_bytes(std::span(pages)).first(length);
        TRY(chain.for_each_extent(geometry_, start, length, [&](fs::Extent extent, Offset done) {
            return extent.offset + extent.length <= device_.size()
                       ? device_.read(extent.offset, bytes.subspan(done, extent.length))
                       : fail(Error::input_output);
        }));
        if (start + length == size) {
            bytes.back() &= static_cast<std::byte>(0xff >> (size * 8 - geometry_.clusters));
        }
        for (std::size_t index = 0; index < pages.size(); ++index) {
            taken.set_page(start / sizeof(Words) + index, pages[index]);
        }
        if (taken.weight() > memory) {
            return fail(Error::no_memory);
        }
    }
    taken_ = std::move(taken);
    chain_ = std::move(chain);
    free_ = geometry_.whole_clusters - taken_.count();
    for (Run run{Cluster::first + geometry_.whole_clusters, 0}; run.first != geometry_.end();) {
        run = taken_.next_run(run.end(), geometry_.end(), true);
        free_ += run.count;
    }
    return {};
}

Run Bitmap::take(Cluster after, std::uint32_t wanted) {
    const Cluster end = Cluster::first + geometry_.whole_clusters;
    Cluster first = after + 1;
    if (after == Cluster::none || first >= end || taken_.has_any({first, 1})) {
        first = taken_.next(cursor_, end, false);
        first = first != end ? first : taken_.next(Cluster::first, end, false);
    }
    const Cluster limit = first + usable_in({first, wanted});
    const Run run = ClusterSet::between(first, taken_.next(first, limit, true));
    taken_.add(run);
    free_ -= run.count;
    cursor_ = run.end();
    note_change(run);
    return run;
}

void Bitmap::give_back(Run run) {
    taken_.remove(run);
    free_ += usable_in(run);
    note_change(run);
}

void Bitmap::note_change(Run run) {
    const std::uint32_t last = index_of(run.last()) / atom_bits;
    for (std::uint32_t atom = index_of(run.first) / atom_bits; atom <= last; ++atom) {
        changed_atoms_.insert(atom);
    }
}

Result<void> Bitmap::write_changes() {
    constexpr std::size_t atom_words = atom_bits / 64;
    std::vector<std::uint64_t> words;
    while (has_changes()) {
        const std::uint32_t first = *changed_atoms_.begin();
        words.clear();
        for (std::uint32_t atom = first;
             atom - first < max_transfer / atom_size && changed_atoms_.erase(atom) != 0; ++atom) {
            for (std::size_t index = 0; index < atom_words; ++index) {
                words.push_back(taken_.word(atom * atom_words + index));
            }
        }
        const ConstBytes bytes = std::as_bytes(std::span(words));
        TRY(chain_.for_each_extent(
            geometry_, Offset{first} * atom_size, bytes.size(), [&](fs::Extent to, Offset done) {
                return device_.write(to.offset, bytes.subspan(done, to.length));
            }));
    }
    return {};
}

} // namespace exfat
