#include "libfs/server/exports/boards.h"

#include <task/memory.h>

#include "libfs/common/pages.h"

namespace fs {
namespace {

using protocol::AttributeSlot;
using protocol::slots_per_board_page;

static_assert(sizeof(AttributeSlot) * slots_per_board_page == l4::page_size);

// A client may be scheduled between any two of these stores.
void rewrite(AttributeSlot& slot, std::uint64_t capability, const Attributes& attributes) {
    ++slot.version;
    keep_order();
    slot.capability = capability;
    slot.attributes = attributes;
    keep_order();
    ++slot.version;
}

} // namespace

void Watchers::publish(const Attributes& attributes) const {
    for (const auto& [capability, watcher] : slots_) {
        rewrite(*watcher.slot, capability, attributes);
    }
}

void Watchers::hide() const {
    for (const auto& [capability, watcher] : slots_) {
        rewrite(*watcher.slot, 0, {});
    }
}

Result<void> Boards::add_page(Board& board, Charge charge) {
    if (board.pages.size() == protocol::max_board_pages) {
        return fail(Error::no_memory);
    }
    TRY(charge.add_bytes(l4::page_size));
    board.pages.push_back(TRY(task::allocate(l4::page_size)));
    board.charges.push_back(std::move(charge));
    for (std::size_t back = 1; back <= slots_per_board_page; ++back) {
        board.free_slots.push_back(board.pages.size() * slots_per_board_page - back);
    }
    return {};
}

Result<std::size_t> Boards::watch(task::Id holder, Charge charge, std::uint64_t capability,
                                  Watchers& watchers, const Attributes& attributes) {
    auto found = watchers.slots_.find(capability);
    if (found == watchers.slots_.end()) {
        Board& board = boards_[holder];
        if (board.free_slots.empty()) {
            TRY(add_page(board, std::move(charge)));
        }
        const std::size_t number = board.free_slots.back();
        board.free_slots.pop_back();
        auto* page =
            reinterpret_cast<AttributeSlot*>(board.pages[number / slots_per_board_page].data());
        const Watchers::Watcher watcher{page + number % slots_per_board_page, number};
        found = watchers.slots_.emplace(capability, watcher).first;
    }
    rewrite(*found->second.slot, capability, attributes);
    return found->second.number;
}

void Boards::unwatch(task::Id holder, std::uint64_t capability, Watchers& watchers) {
    if (const auto ended = watchers.slots_.extract(capability)) {
        rewrite(*ended.mapped().slot, 0, {});
        boards_[holder].free_slots.push_back(ended.mapped().number);
    }
}

Result<l4::MapItem> Boards::page(task::Id holder, std::size_t number) const {
    const auto found = boards_.find(holder);
    if (found == boards_.end() || number >= found->second.pages.size()) {
        return fail(Error::invalid_argument);
    }
    const l4::Word address = address_of(found->second.pages[number]);
    return l4::MapItem::map(l4::Fpage::make(address, l4::page_bits, l4::rights::read));
}

void Boards::close(task::Id holder) {
    if (const auto board = boards_.extract(holder)) {
        for (const Bytes page : board.mapped().pages) {
            task::release(page);
        }
    }
}

} // namespace fs
