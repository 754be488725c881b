// Goes through a remote tree in the order of its slots, and opens only the nodes that it is told
// to.
#pragma once

#include "servers/store/transfer/objects.h"

namespace store {

class Walk {
public:
    void start(const Hash& top) { pending_ = {{{.slot = {}, .height = unknown, .link = top}}}; }

    [[nodiscard]] bool is_done() const { return pending_.empty(); }
    [[nodiscard]] const Item& front() const { return pending_.back().item; }
    [[nodiscard]] bool is_at_top() const { return front().height == unknown; }
    // Where the item behind the front starts.
    [[nodiscard]] Slot bound() const { return bound_of(pending_.size() - 1); }
    Item pop();
    // Puts the items of the front's node in its place.
    [[nodiscard]] Told<> open(std::string_view object);

    // Whether it has an equal item, or may have one in a node that is not open yet.
    [[nodiscard]] bool may_have(const Item& item) const;
    // The links of the front's next few siblings that `is_needed`, each only once.
    [[nodiscard]] std::vector<Hash>
    look_ahead(const std::function<bool(const Item&, Slot bound)>& is_needed);

private:
    static constexpr std::uint8_t unknown = UINT8_MAX;

    struct Pending {
        Item item;
        bool is_hinted = false;
    };

    [[nodiscard]] Slot bound_of(std::size_t index) const {
        return index != 0 ? pending_[index - 1].item.slot : last_key.slot;
    }

    std::vector<Pending> pending_; // the front comes last
};

} // namespace store
