// Handle's attributes, when they are not in memory already.
#include <task/memory.h>

#include <bitset>
#include <map>

#include "libfs/client/handle.h"

namespace fs {

// This task's board in one server. That of a dead server reads as zeros.
struct SharedAttributes::Board {
    explicit Board(l4::Word its_server) : server(its_server) {}
    Board(const Board&) = delete;
    Board& operator=(const Board&) = delete;
    ~Board() { task::release(pages); }

    l4::Word server;
    Bytes pages = task::reserve_shared(protocol::max_board_pages * l4::page_size);
    std::bitset<protocol::max_board_pages> mapped;
};

namespace {

// Reading a file through meets its end twice: with the last bytes, and with the read after them.
constexpr unsigned ends_before_watching = 4;

// For a `server` that has just answered, and so is the latest in its slot.
std::shared_ptr<SharedAttributes::Board> board_in(l4::Word server) {
    static auto& boards = *new std::map<l4::Word, std::shared_ptr<SharedAttributes::Board>>;
    auto& board = boards[task::slot_of(server)];
    if (board == nullptr || board->server != server) {
        board = std::make_shared<SharedAttributes::Board>(server);
    }
    return board;
}

Result<Attributes> ask(const FileId& target) {
    return protocol::File::Client{server_of(target)}.attributes(target.local_id);
}

} // namespace

Result<void> SharedAttributes::watch(const FileId& target) {
    const protocol::Board::Client server{server_of(target)};
    slot_ = nullptr;
    const std::size_t number = TRY(server.watch(target.local_id));
    board_ = board_in(target.server);
    const std::size_t page = number / protocol::slots_per_board_page;
    if (page >= board_->pages.size() / l4::page_size) {
        return fail(Error::no_memory);
    }
    if (!board_->mapped[page]) {
        const auto place =
            l4::Fpage::make(address_of(board_->pages) + page * l4::page_size, l4::page_bits);
        TRY(server.board_page(target.local_id, page, place));
        board_->mapped[page] = true;
    }
    slot_ = reinterpret_cast<const protocol::AttributeSlot*>(board_->pages.data()) + number;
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
    if (!watched && is_end(watched.error())) {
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

Result<Attributes> Handle::ask_base() const {
    return persist([&] { return ask(base_); });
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
    auto result = attributes_.covers(0) ? ask(attributes_.target) : fail(Error::bad_capability);
    if (!result && is_end(result.error())) {
        attributes_ = {};
        result = ask_base();
    }
    if (result) {
        last_size_ = result->size;
    }
    return result;
}

} // namespace fs
