// Servers are trusted with the bytes and nothing else: a count in a reply is checked before use.
#include "libfs/client/transfers/transfer.h"

#include <l4/syscalls.h>
#include <task/memory.h>
#include <task/pager.h>
#include <task/restart.h>
#include <task/task.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "libfs/client/capability.h"
#include "libfs/client/token.h"
#include "libfs/client/transfers/device_loan.h"
#include "libfs/client/transfers/lending.h"
#include "libfs/client/transfers/ring_channel.h"
#include "libfs/common/pages.h"

namespace fs {
namespace {

// From this size on, lending pages costs less than the server's second copy of a string.
constexpr std::size_t fpage_write_threshold = 32 * 1024;

protocol::Transfer::Client transfer_at(const FileId& target) {
    return {server_of(target)};
}

template <typename Byte>
std::span<Byte> at_most(std::span<Byte> bytes, std::size_t limit) {
    return bytes.first(std::min(bytes.size(), limit));
}

Result<std::size_t> copy_out(const void* source, std::size_t count, Bytes buffer) {
    if (count > buffer.size()) {
        return fail(Error::bad_message);
    }
    std::memcpy(buffer.data(), source, count);
    return count;
}

// A buffer in a mapped file can lose a page between the stub's touch and the copy, as when a small
// cache makes room for the next. A request that faults never reaches its handler, and a read can be
// repeated, so the call is tried again with ever less.
template <typename Byte, typename Call>
[[gnu::always_inline]] inline auto persist(std::span<Byte> bytes, Call call) {
    for (bytes = at_most(bytes, protocol::max_string_bytes);;
         bytes = bytes.first(bytes.size() / 2)) {
        const auto result = call(bytes);
        if (result || result.error() != Error::transfer_fault || bytes.size() <= 1) [[likely]] {
            return result;
        }
    }
}

Result<std::size_t> read_string(const FileId& target, Offset offset, Bytes buffer) {
    const auto call = [&](Bytes part) {
        return transfer_at(target).read_string(target.local_id, offset, part.size(), part);
    };
    return TRY(persist(buffer, call)).size();
}

Result<Written> write_string(const FileId& target, Offset offset, ConstBytes data) {
    return persist(data, [&](ConstBytes part) {
        return transfer_at(target).write_string(target.local_id, offset, part);
    });
}

[[gnu::noinline]] Result<std::size_t> read_registers(const FileId& target, Offset offset,
                                                     Bytes buffer) {
    buffer = at_most(buffer, protocol::max_register_bytes);
    const auto reply = transfer_at(target).read_registers(target.local_id, offset, buffer.size());
    return reply ? copy_out(&reply->data, reply->count, buffer) : fail(reply.error());
}

[[gnu::noinline]] Result<Written> write_registers(const FileId& target, Offset offset,
                                                  ConstBytes data) {
    data = at_most(data, protocol::max_register_bytes);
    protocol::RegisterBytes words{};
    std::memcpy(&words, data.data(), data.size());
    return transfer_at(target).write_registers(target.local_id, offset, data.size(), words);
}

// A mapped file's pages can go in mid-call, and the server would then have stored a hole.
bool can_lend(ConstBytes buffer) {
    return !task::PagedRegion::contains(buffer.data()) &&
           address_of(buffer) - address_of(clients_window) >= clients_window.size();
}

// The front of a buffer, lent to a server for one call. A part of a page travels in the bounce
// page, which is all zeros between calls, so that the server sees nothing but those bytes.
class Loan {
public:
    Loan(ConstBytes buffer, l4::Word access) {
        const l4::Word address = address_of(buffer);
        if (address % l4::page_size == 0 && buffer.size() >= l4::page_size) {
            pages_ = l4::Fpage::largest(address, buffer.size() / l4::page_size * l4::page_size,
                                        std::countr_zero(protocol::max_fpage_bytes), access);
            size_ = pages_.size();
        } else {
            pages_ = l4::Fpage::make(address_of(bounce_page), l4::page_bits, access);
            size_ = buffer.size() <= l4::page_size ? buffer.size() : bytes_to_page_end(address);
            bounce_ = std::span(bounce_page).first(size_);
        }
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
        recall();
        std::ranges::fill(bounce_, std::byte{});
    }

    [[nodiscard]] l4::MapItem item() const { return l4::MapItem::map(pages_); }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] Bytes bounce() const { return bounce_; }

private:
    void recall() const { l4::unmap(pages_.with_rights(l4::rights::all)); }

    alignas(l4::page_size) static inline std::array<std::byte, l4::page_size> bounce_page;

    l4::Fpage pages_;
    std::size_t size_;
    Bytes bounce_;
};

[[gnu::noinline]] Result<std::size_t> read_fpage(const FileId& target, Offset offset,
                                                 Bytes buffer) {
    const Loan loan(buffer, l4::rights::read_write);
    buffer = buffer.first(loan.size());
    touch_for_writing(buffer);
    const std::size_t count =
        TRY(transfer_at(target).read_fpage(target.local_id, offset, loan.size(), loan.item()));
    if (count > loan.size()) {
        return fail(Error::bad_message);
    }
    return loan.bounce().empty() ? count : copy_out(loan.bounce().data(), count, buffer);
}

[[gnu::noinline]] Result<Written> write_fpage(const FileId& target, Offset offset,
                                              ConstBytes data) {
    const Loan loan(data, l4::rights::read);
    touch_for_reading(data.first(loan.size()));
    std::copy_n(data.data(), loan.bounce().size(), loan.bounce().data());
    return transfer_at(target).write_fpage(target.local_id, offset, loan.size(), loan.item());
}

// The window that this task shares with a server. It has holes once that has died.
class Window {
public:
    static Result<Window> with(const FileId& target) {
        struct Place {
            Bytes bytes = task::reserve_shared(protocol::window_bytes);
            l4::Word server = 0;
        };
        static auto& places = *new std::map<l4::Word, Place>;

        Place& place = places[task::slot_of(target.server)];
        if (place.bytes.empty()) {
            return fail(Error::no_memory);
        }
        if (place.server != target.server) {
            const auto pages =
                l4::Fpage::make(address_of(place.bytes), std::countr_zero(protocol::window_bytes));
            TRY(transfer_at(target).open_window(target.local_id, pages));
            place.server = target.server;
        }
        return Window(place.bytes);
    }

    [[nodiscard]] Bytes bytes() const { return bytes_; }

    // Whether it met no hole. That is for the copy that was just made to ask.
    [[nodiscard]] bool was_whole() const {
        keep_order();
        if (task::shared_holes == holes_) [[likely]] {
            return true;
        }
        static_cast<void>(task::take_window_fault());
        return false;
    }

private:
    explicit Window(Bytes bytes) : bytes_(bytes) {}

    Bytes bytes_;
    unsigned holes_ = task::shared_holes;
};

// After a hole, a string goes the same way, and finds out whether it was the server that died.
[[gnu::noinline]] Result<std::size_t> read_window(const FileId& target, Offset offset,
                                                  Bytes buffer) {
    const Window window = TRY(Window::with(target));
    buffer = at_most(buffer, window.bytes().size());
    const std::size_t count =
        TRY(transfer_at(target).read_window(target.local_id, offset, buffer.size()));
    TRY(copy_out(window.bytes().data(), count, buffer));
    return window.was_whole() ? count : read_string(target, offset, buffer);
}

[[gnu::noinline]] Result<Written> write_window(const FileId& target, Offset offset,
                                               ConstBytes data) {
    const Window window = TRY(Window::with(target));
    data = at_most(data, window.bytes().size());
    std::memcpy(window.bytes().data(), data.data(), data.size());
    return window.was_whole()
               ? transfer_at(target).write_window(target.local_id, offset, data.size())
               : write_string(target, offset, data);
}

// A server passes on pages that its client has lent. Should it die, the client takes them back, and
// the server below stores holes. Repeating a write repairs that, but an append is not repeated.
bool may_pass_on_pages(Offset offset) {
    return !is_append(offset) || !task::is_server(task::self());
}

Result<Written> write_in(Mode mode, const FileId& target, Offset offset, ConstBytes data) {
    switch (mode) {
    case Mode::registers:
        return write_registers(target, offset, data);
    case Mode::fpage:
        if (can_lend(data) && may_pass_on_pages(offset)) {
            return write_fpage(target, offset, data);
        }
        break;
    case Mode::window:
        return write_window(target, offset, data);
    case Mode::ring:
        return write_ring(target, offset, data);
    case Mode::automatic:
        if (is_worth_a_loan(offset, data) && can_lend(data)) [[unlikely]] {
            if (const std::size_t count = TRY(move_by_loan(target, offset, data, true))) {
                return Written{offset, count};
            }
        }
        // Only if the first fpage is large: a run of small ones loses to one string.
        if (data.size() >= fpage_write_threshold && address_of(data) % fpage_write_threshold == 0 &&
            can_lend(data)) {
            return write_fpage(target, offset, data);
        }
        break;
    case Mode::mapped: // the bytes that no whole page holds
    case Mode::string:
        break;
    }
    return write_string(target, offset, data);
}

} // namespace

Result<std::size_t> read_from(const FileId& target, Offset offset, Bytes buffer, Mode mode) {
    task::note_progress();
    switch (mode) {
    case Mode::registers:
        return read_registers(target, offset, buffer);
    case Mode::fpage:
        if (can_lend(buffer)) {
            return read_fpage(target, offset, buffer);
        }
        break;
    case Mode::window:
        return read_window(target, offset, buffer);
    case Mode::ring:
        return read_ring(target, offset, buffer);
    case Mode::automatic:
        if (is_worth_a_loan(offset, buffer) && can_lend(buffer)) [[unlikely]] {
            if (const auto count = move_by_loan(target, offset, buffer, false); count != 0) {
                return count;
            }
        }
        break; // a string is the one copy that every other way needs, and nothing more
    case Mode::mapped:
    case Mode::string:
        break;
    }
    return read_string(target, offset, buffer);
}

Result<Written> write_to(const FileId& target, Offset offset, ConstBytes data, Mode mode) {
    task::note_progress();
    const Written written = TRY(write_in(mode, target, offset, data));
    if (written.length > data.size() || (written.length == 0 && !data.empty())) {
        return fail(Error::bad_message);
    }
    return written;
}

} // namespace fs
