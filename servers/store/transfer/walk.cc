#include "servers/store/transfer/walk.h"

#include <ranges>

namespace store {

Item Walk::pop() {
    Item item = std::move(pending_.back().item);
    pending_.pop_back();
    return item;
}

// Heights only fall and slots only rise, so no tree takes longer than it has records.
Told<> Walk::open(std::string_view object) {
    std::vector<Item> items = TRY(unpack_node(object));
    const Item& first = items.front();
    if (items.back().slot >= bound() ||
        (!is_at_top() && (first.height + 1 != front().height || first.slot != front().slot))) {
        return malformed("tree");
    }
    pending_.pop_back();
    for (Item& item : std::views::reverse(items)) {
        pending_.push_back({std::move(item)});
    }
    return {};
}

bool Walk::may_have(const Item& item) const {
    const auto found = std::ranges::lower_bound(pending_, item.slot, std::greater(),
                                                [](const Pending& each) { return each.item.slot; });
    return found != pending_.end() && (found->item.height > item.height || found->item == item);
}

std::vector<Hash> Walk::look_ahead(const std::function<bool(const Item&, Slot)>& is_needed) {
    constexpr std::size_t most = 16;
    std::vector<Hash> links;
    std::size_t count = 0;
    for (std::size_t index = pending_.size() - 1; index-- != 0 && count < most;) {
        auto& [item, is_hinted] = pending_[index];
        if (item.height != front().height) {
            break;
        }
        if (item.link && (is_hinted || is_needed(item, bound_of(index)))) {
            ++count;
            links.insert(links.end(), std::exchange(is_hinted, true) ? 0 : 1, *item.link);
        }
    }
    return links;
}

} // namespace store
