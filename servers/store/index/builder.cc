#include "servers/store/index/builder.h"

namespace store {
namespace {

// No record is smaller than its head, or has more than two hashes.
constexpr std::size_t most_summary_bytes_per_leaf =
    sizeof(Fence) + 2 * (block_size / Record::head_size + 1) * Filter::bits_per_slot / 8;
static_assert(most_leaves * (block_size / Record::head_size) <= UINT16_MAX);

} // namespace

Builder::Builder(std::uint32_t leaves)
    : most_leaves_(leaves),
      bytes_(std::make_unique_for_overwrite<char[]>(
          (leaves + blocks_for(leaves * most_summary_bytes_per_leaf) + 1) * block_size)) {}

void Builder::seal_leaf() {
    Fence& fence = summary_.fences.back();
    char* const bytes = leaf(summary_.fences.size() - 1);
    std::fill(bytes + fence.bytes, bytes + block_size, 0);
    fence.checksum = checksum({bytes, fence.bytes});
    head_.presence.add(fence.presence);
}

bool Builder::add(const Record& record) {
    std::vector<Fence>& fences = summary_.fences;
    if (fences.empty() || fences.back().bytes + record.size() > block_size) {
        if (fences.size() == most_leaves_) {
            return false;
        }
        if (!fences.empty()) {
            seal_leaf();
        }
        fences.push_back({.first = record.key, .presence = {}});
    }
    Fence& fence = fences.back();
    record.pack(leaf(fences.size() - 1) + fence.bytes);
    fence.bytes += record.size();
    if (is_versioned(record.key.slot)) {
        fence.presence.add({Presence::bit(record.key.stamp), record.key.stamp});
        head_.newest = std::max(head_.newest, record.key.stamp);
    }
    if (empty() || record.key.slot != head_.last.slot) {
        hashes_.push_back(Filter::hash(record.key.slot));
    }
    if (Filter::has_directory_of(record.key.slot) && record.key.slot.object != directory_) {
        directory_ = record.key.slot.object;
        hashes_.push_back(Filter::hash_directory(directory_));
    }
    head_.last = record.key;
    ++head_.records;
    head_.cancelling += record.cancels ? 1 : 0;
    return true;
}

Result<Segment> Builder::write(Shelf& shelf, Room& room) && {
    seal_leaf();
    head_.first = summary_.fences.front().first;
    head_.leaves = summary_.fences.size();
    head_.filter_words = hashes_.size() * Filter::bits_per_slot / 64 + 1;
    summary_.filter.words.resize(head_.filter_words);
    for (const std::uint64_t hash : hashes_) {
        summary_.filter.add(hash);
    }
    char* const summary = leaf(head_.leaves);
    char* end = std::ranges::copy(bytes_of_all(summary_.fences), summary).out;
    end = std::ranges::copy(bytes_of_all(summary_.filter.words), end).out;
    std::fill(end, leaf(head_.blocks()), 0);
    head_.summary_checksum = checksum({summary, end});

    Segment segment{head_, TRY(room.take_for_index(head_.blocks())), {}};
    TRY(across(segment.spans, 0, head_.blocks() * block_size,
               [&](Offset at, Offset done, Offset length) {
                   return write_at(shelf.device(), at, {bytes_.get() + done, length});
               }));
    shelf.keep(segment, std::move(summary_));
    return segment;
}

} // namespace store
