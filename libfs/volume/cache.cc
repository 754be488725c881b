#include "libfs/volume/cache.h"

#include <algorithm>

#include "libfs/volume/format.h"

namespace volume {

void Cache::admit(Node& node, Part part) {
    node.cache_index_ = entries_.size();
    entries_.push_back({&node, ++uses_, part});
    hold(node);
}

void Cache::dismiss(Node& node) {
    if (const std::uint32_t index = node.cache_index_; index != 0) {
        entries_[index] = entries_.back();
        entries_[index].node->cache_index_ = index;
        entries_.pop_back();
        node.cache_index_ = 0;
        release(node);
    }
}

// It frees a quarter of the limit at once, so that the sorting is rare.
void Cache::trim(Format& format) {
    std::vector<Entry> idle;
    for (const Entry& entry : std::span(entries_).subspan(1)) {
        const Node& node = *entry.node;
        const bool needed =
            node.held_children_ != 0 || (entry.part == Part::node && node.holds_ > 1);
        // The one that was used last is likely to be needed next, however large it is.
        if (!needed && entry.last_use != uses_) {
            idle.push_back(entry);
        }
    }
    std::ranges::sort(idle, {}, &Entry::last_use);
    for (const Entry& entry : idle) {
        if (weight_ > limit_ * 3 / 4) {
            dismiss(*entry.node);
            format.evict(*entry.node);
        }
    }
    trim_above_ = std::max(limit_, weight_ + limit_ / 4);
}

} // namespace volume
