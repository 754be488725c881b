#include "servers/store/index/shelf.h"

#include "servers/store/index/record.h"

namespace store {
namespace {

std::size_t weight_of(const Summary& summary) {
    return bytes_of_all(summary.fences).size() + bytes_of_all(summary.filter.words).size();
}

// A checksum shows damage, but an image can also be made up. With these two, every key that a
// cursor meets is above the one before.
bool is_sound(const Segment& segment, const Summary& summary) {
    const Key* previous = nullptr;
    for (const Fence& fence : summary.fences) {
        if (fence.bytes > block_size ||
            (previous != nullptr ? !(*previous < fence.first) : fence.first != segment.first)) {
            return false;
        }
        previous = &fence.first;
    }
    return true;
}

bool is_sound(const Segment& segment, const Summary& summary, std::uint32_t leaf, const char* at) {
    const Fence& fence = summary.fences[leaf];
    std::string_view bytes(at, fence.bytes);
    if (checksum(bytes) != fence.checksum || !Record::starts(bytes)) {
        return false;
    }
    Key previous = fence.first;
    for (bool is_first = true; Record::starts(bytes); is_first = false) {
        const Record record = Record::at(&bytes.front());
        if (is_first ? record.key != previous : !(previous < record.key)) {
            return false;
        }
        previous = record.key;
        bytes.remove_prefix(record.size());
    }
    return bytes.empty() && (leaf + 1 < segment.leaves ? previous < summary.fences[leaf + 1].first
                                                       : previous == segment.last);
}

std::shared_ptr<Leaves> make_leaves(std::uint32_t first, std::uint32_t count, const Fence& fence) {
    return std::make_shared<Leaves>(first, count, fence.checksum, fence.bytes,
                                    std::make_unique_for_overwrite<char[]>(count * block_size));
}

} // namespace

// A summary saves reads for a hundred times its size, so most of the memory may go to those.
Shelf::Shelf(block::Device& device, block::Health& health, std::size_t memory)
    : device_(device), health_(health),
      leaves_(std::clamp<std::size_t>(memory / 3 / block_size, 1, 2048)),
      most_summary_bytes_(memory - memory / 3) {}

std::string Shelf::mention(const Run& run, const Segment& segment, std::uint32_t leaf) {
    Offset offset = 0;
    static_cast<void>(across(segment.spans, segment.offset_of(leaf), 1,
                             [&](Offset at, Offset /*done*/, Offset /*length*/) {
                                 offset = at;
                                 return Result<void>();
                             }));
    return std::string(leaf < segment.leaves ? "a leaf" : "a summary") + " of run " +
           std::to_string(run.number) + ", in block " + std::to_string(offset / block_size);
}

Result<void> Shelf::read(const Segment& segment, std::uint32_t leaf, std::span<char> bytes) {
    return across(segment.spans, segment.offset_of(leaf), bytes.size(),
                  [&](Offset at, Offset done, Offset length) {
                      return read_at(device_, at, bytes.subspan(done, length));
                  });
}

// Which one goes is as good as random, since lookups by hash favour none.
void Shelf::keep(const Segment& segment, Summary&& summary) {
    while (!summaries_.empty() && !has_room_for(segment)) {
        std::swap(summaries_[segment.summary_checksum % summaries_.size()], summaries_.back());
        summary_bytes_ -= weight_of(*summaries_.back());
        summaries_.pop_back();
    }
    summary_bytes_ += weight_of(summary);
    segment.summary = summaries_.emplace_back(std::make_shared<Summary>(std::move(summary)));
}

void Shelf::forget(const Segment& segment) {
    if (const auto kept = segment.summary.lock(); kept && std::erase(summaries_, kept) != 0) {
        summary_bytes_ -= weight_of(*kept);
    }
}

Result<std::shared_ptr<const Summary>> Shelf::read_summary(const Run& run, const Segment& segment) {
    std::string bytes(segment.summary_bytes(), '\0');
    TRY(read(segment, segment.leaves, bytes));
    Summary summary{std::vector<Fence>(segment.leaves), {}};
    summary.filter.words.resize(segment.filter_words);
    const std::size_t split = bytes_of_all(summary.fences).size();
    std::memcpy(summary.fences.data(), bytes.data(), split);
    std::memcpy(summary.filter.words.data(), &bytes[split], bytes.size() - split);
    if (checksum(bytes) != segment.summary_checksum || !is_sound(segment, summary)) {
        return health_.damage(mention(run, segment, segment.leaves) + ", fails its checksum");
    }
    forget(segment);
    keep(segment, std::move(summary));
    return summaries_.back();
}

Result<std::shared_ptr<const Leaves>> Shelf::read_leaves(const Run& run, const Segment& segment,
                                                         const Summary& summary,
                                                         std::uint32_t first, std::uint32_t count) {
    count = std::min(count, segment.leaves - first);
    std::shared_ptr<Leaves> leaves = make_leaves(first, count, summary.fences[first]);
    if (const auto got = read(segment, first, {leaves->bytes.get(), count * block_size}); !got) {
        return count > 1 ? read_leaves(run, segment, summary, first, 1) : fail(got.error());
    }
    // Trouble with a later one is for whoever needs that one.
    for (leaves->count = 0; leaves->count < count; ++leaves->count) {
        const std::uint32_t leaf = first + leaves->count;
        if (!is_sound(segment, summary, leaf, leaves->at(leaf))) {
            break;
        }
    }
    if (leaves->count == 0) {
        return health_.damage(mention(run, segment, first) + ", fails its checksum");
    }
    return leaves;
}

// A made-up image could give two leaves one checksum.
bool Shelf::has_leaf(const Summary& summary, std::uint32_t leaf) {
    const Fence& fence = summary.fences[leaf];
    const std::shared_ptr<const Leaves>& place = place_of(fence);
    return place && place->checksum == fence.checksum && place->first == leaf &&
           place->size == fence.bytes && load<Key>(place->bytes.get()) == fence.first;
}

Result<std::shared_ptr<const Leaves>> Shelf::leaf(const Run& run, const Segment& segment,
                                                  const Summary& summary, std::uint32_t leaf,
                                                  std::uint32_t count) {
    std::shared_ptr<const Leaves>& place = place_of(summary.fences[leaf]);
    if (has_leaf(summary, leaf)) {
        return place;
    }
    const auto leaves = TRY(read_leaves(run, segment, summary, leaf, count));
    if (count == 1) {
        return place = leaves;
    }
    for (std::uint32_t each = leaf; leaves->has(each); ++each) {
        std::shared_ptr<Leaves> single = make_leaves(each, 1, summary.fences[each]);
        std::copy_n(leaves->at(each), summary.fences[each].bytes, single->bytes.get());
        place_of(summary.fences[each]) = std::move(single);
    }
    return leaves;
}

} // namespace store
