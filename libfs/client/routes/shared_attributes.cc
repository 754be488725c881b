#include "libfs/client/routes/shared_attributes.h"

#include <task/memory.h>

#include <bitset>
#include <map>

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

Result<Attributes> ask_at(const FileId& target) {
    return protocol::File::Client{server_of(target)}.attributes(target.local_id);
}

} // namespace

Result<void> SharedAttributes::watch_at(const FileId& target) {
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

Result<Route> SharedAttributes::route(const Anchor& file, Rights right, Offset offset) {
    if (route_.server == 0 || right != protocol::right_attributes) {
        const Route fresh =
            TRY(file.persist([&](const FileId& base) { return fetch_route(base, right, offset); }));
        route_ = fresh.empty() ? file.id() : fresh.target;
    }
    return Route{route_, 0, max_offset};
}

void SharedAttributes::watch(const Anchor& file) {
    const auto found = route(file, protocol::right_attributes, 0);
    if (unpublished_) {
        return;
    }
    const auto watched = watch_at(found ? found->target : file.id());
    if (!watched && is_end(watched.error())) {
        forget_route();
    } else if (!watched) {
        unpublished_ = true;
    }
}

void SharedAttributes::note_end(const Anchor& file) {
    if (ends_met_ < ends_before_watching) {
        ++ends_met_;
    }
    if (ends_met_ == ends_before_watching && !unpublished_) {
        watch(file);
    }
}

Result<Attributes> SharedAttributes::ask(const Anchor& file) {
    // Most handles are asked once at most, and for those a route would cost more than it saves.
    if (std::exchange(asked_, true)) {
        watch(file);
        if (Attributes shown; read(shown)) {
            return shown;
        }
    }
    if (route_.server != 0) {
        if (const auto result = ask_at(route_); result || !is_end(result.error())) {
            return result;
        }
        forget_route();
    }
    return file.persist(ask_at);
}

} // namespace fs
