// Handle's attributes, when they are not in memory already.
#include <task/memory.h>

#include <bitset>
#include <map>

#include "libfs/client/handle.h"

namespace fs {
namespace {

using protocol::AttributeSlot;

// Reading a file through meets its end twice: with the last bytes, and with the read after them.
constexpr unsigned ends_before_watching = 4;

// This task's board in the server of `target`, with the page of slot `number` in place.
Result<const AttributeSlot*> slot_at(const FileId& target, std::size_t number) {
    struct Board {
        Bytes pages = task::reserve_shared(protocol::max_board_pages * l4::page_size);
        std::bitset<protocol::max_board_pages> mapped;
    };
    static std::map<l4::Word, Board> boards;

    Board& board = boards[target.server];
    const std::size_t page = number / protocol::slots_per_board_page;
    if (page >= board.pages.size() / l4::page_size) {
        return fail(Error::no_memory);
    }
    if (!board.mapped[page]) {
        const auto place =
            l4::Fpage::make(address_of(board.pages) + page * l4::page_size, l4::page_bits);
        TRY(protocol::Board::Client{server_of(target)}.board_page(target.local_id, page, place));
        board.mapped[page] = true;
    }
    return reinterpret_cast<const AttributeSlot*>(board.pages.data()) + number;
}

Result<Attributes> ask(const FileId& target) {
    return protocol::File::Client{server_of(target)}.attributes(target.local_id);
}

bool has_ended(Error error) {
    return error == Error::bad_capability || error == Error::server_gone;
}

} // namespace

Result<void> SharedAttributes::watch(const FileId& target) {
    slot_ = nullptr;
    const std::size_t number =
        TRY(protocol::Board::Client{server_of(target)}.watch(target.local_id));
    slot_ = TRY(slot_at(target, number));
    capability_ = target.local_id;
    written_ = false;
    return {};
}

void Handle::watch_attributes() {
    const auto found = route(protocol::right_attributes, 0);
    if (shared_.unpublished_) {
        return;
    }
    const auto watched = shared_.watch(found && found->covers(0) ? found->target : base_);
    if (!watched && has_ended(watched.error())) {
        attributes_ = {};
    } else if (!watched) {
        shared_.unpublished_ = true;
    }
}

void Handle::note_end() {
    if (shared_.ends_met_ < ends_before_watching) {
        ++shared_.ends_met_;
    }
    if (shared_.ends_met_ == ends_before_watching && !shared_.unpublished_) {
        watch_attributes();
    }
}

Result<Attributes> Handle::ask_attributes() {
    // Most handles are asked once at most, and for those a route would cost more than it saves.
    if (std::exchange(shared_.asked_, true)) {
        watch_attributes();
        if (Attributes shown; shared_.read(shown)) {
            last_size_ = shown.size;
            return shown;
        }
    }
    const FileId target = attributes_.covers(0) ? attributes_.target : base_;
    auto result = ask(target);
    if (!result && has_ended(result.error()) && target != base_) {
        attributes_ = {};
        result = ask(base_);
    }
    if (result) {
        last_size_ = result->size;
    }
    return result;
}

} // namespace fs
