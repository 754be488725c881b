#include "servers/store/transfer/tree_builder.h"

#include <ranges>

namespace store {
namespace {

// These are part of the format: with others, equal versions would have different trees.
constexpr std::size_t usual_leaf_bytes = 16 << 10;
constexpr std::size_t usual_node_bytes = 4 << 10;
constexpr std::size_t most_times_usual = 4;

} // namespace

bool TreeBuilder::takes(std::uint8_t height) const {
    return std::ranges::all_of(levels_ | std::views::take(height),
                               [](const Level& level) { return level.items.empty(); });
}

Item TreeBuilder::close(std::uint8_t height) {
    const Level level = std::exchange(levels_[height], {});
    return {level.items.front().slot, ++height, send_(pack_node(level.items))};
}

void TreeBuilder::add(Item item) {
    for (std::uint8_t height = item.height;; item = close(height++)) {
        const std::size_t usual = height == 0 ? usual_leaf_bytes : usual_node_bytes;
        const std::size_t size = sizeof(Slot) + (item.link ? sizeof(Hash) : 0) + item.value.size();
        const bool ends = checksum(bytes_of(item.slot), height) % usual < size;
        levels_.resize(std::max<std::size_t>(levels_.size(), height + 1));
        Level& level = levels_[height];
        level.items.push_back(std::move(item));
        level.bytes += size;
        if (!ends && level.bytes < most_times_usual * usual) {
            return;
        }
    }
}

Hash TreeBuilder::finish() {
    for (std::uint8_t height = 0;; ++height) {
        const std::vector<Item>& items = levels_[height].items;
        if (height != 0 && height + 1U == levels_.size() && items.size() == 1) {
            return items.front().link.value_or(Hash{});
        }
        if (!items.empty()) {
            add(close(height));
        }
    }
}

} // namespace store
