#include "libfs/server/dispatch/transfer_handler.h"

#include <idl/stagger.h>
#include <l4/syscalls.h>
#include <task/memory.h>

#include <bit>
#include <cstring>

#include "libfs/client/transfers/lending.h"
#include "libfs/common/pages.h"
#include "libfs/server/dispatch/only_once.h"

namespace fs {
namespace {

l4::Fpage fpage_of(ConstBytes bytes, l4::Word rights) {
    return l4::Fpage::make(address_of(bytes), std::countr_zero(bytes.size()), rights);
}

Result<std::size_t> write_resident(Bytes file, Offset offset, ConstBytes data) {
    if (offset >= file.size()) {
        return fail(Error::no_space);
    }
    const std::size_t count = std::min(data.size(), file.size() - offset);
    std::memcpy(file.data() + offset, data.data(), count);
    return count;
}

[[gnu::noinline]] Result<Written> append_once(l4::ThreadId caller, Token token, Object& object,
                                              ConstBytes data, Mode mode) {
    const OnlyOnce request(token, Deed::append, token.step());
    TRY(request.check(caller));
    if (const auto earlier = request.recall()) {
        return earlier->length <= data.size() ? Result<Written>(*earlier)
                                              : fail(Error::input_output);
    }
    const Written written = TRY(object.append(data, mode));
    request.record(written);
    return written;
}

} // namespace

TransferHandler::TransferHandler(Exports& exports)
    : exports_(exports),
      buffer_(
          idl::stagger(task::allocate(protocol::max_string_bytes + idl::stagger_bytes).value())),
      in_use_(borrow_window()) {}

Result<l4::Word> TransferHandler::read_into(l4::ThreadId caller, Word id, Offset offset,
                                            Bytes buffer, Mode mode) {
    Capability& capability = *TRY(exports_.authorize_file(caller, id, protocol::right_read));
    const ConstBytes bytes = TRY(read(capability, offset, buffer, mode));
    if (bytes.data() != buffer.data()) {
        std::memcpy(buffer.data(), bytes.data(), bytes.size());
    }
    return bytes.size();
}

Result<Written> TransferHandler::write(l4::ThreadId caller, Word id, Offset offset, ConstBytes data,
                                       Mode mode) {
    const bool appends = is_append(offset);
    const Rights needed = protocol::right_write | (appends ? protocol::right_change : 0);
    Capability& capability = *TRY(exports_.authorize_file(caller, id, needed));
    Object& object = *capability.object;
    if (offset >= max_offset && !appends) {
        return fail(Error::file_too_large);
    }
    Extent range = TRY(locate(capability, offset, data.size()));
    Written written{offset, 0};
    object.end_trays();
    exports_.held_pages().before_change(object, appends ? Extent{max_offset, 0} : range);
    if (!object.resident().empty()) {
        written.length =
            TRY(write_resident(object.resident(), range.offset, data.first(range.length)));
    } else if (appends) {
        written = TRY(append_once(caller, Token::in(offset), object, data, mode));
    } else {
        if (!includes(capability.rights, protocol::right_change)) {
            const Offset size = TRY(object.size());
            if (range.offset >= size) {
                return fail(Error::out_of_range);
            }
            range.length = std::min(range.length, size - range.offset);
        }
        written.length = TRY(object.write(range.offset, data.first(range.length), mode));
    }
    exports_.table().mark_written(capability);
    count(mode, written.length);
    if (object.resident().empty()) {
        exports_.count_write(capability);
    }
    return written;
}

Result<Written> TransferHandler::write_string(l4::ThreadId caller, Word id, Offset offset,
                                              ConstBytes data) {
    return write(caller, id, offset, data, Mode::string);
}

Result<TransferHandler::ReadRegistersReply>
TransferHandler::read_registers(l4::ThreadId caller, Word id, Offset offset, Word length) {
    Result<ReadRegistersReply> reply{};
    const Bytes all = std::as_writable_bytes(std::span(reply->data.words));
    const auto count =
        read_into(caller, id, offset, all.first(std::min(length, all.size())), Mode::registers);
    if (count) {
        reply->count = *count;
    } else {
        reply = fail(count.error());
    }
    return reply;
}

Result<Written> TransferHandler::write_registers(l4::ThreadId caller, Word id, Offset offset,
                                                 Word length, const protocol::RegisterBytes& data) {
    const ConstBytes all = std::as_bytes(std::span(data.words));
    return write(caller, id, offset, all.first(std::min(length, all.size())), Mode::registers);
}

l4::Fpage TransferHandler::borrow_window() const {
    return fpage_of(task::borrow_window(), l4::rights::all);
}

Result<Bytes> TransferHandler::borrowed(l4::MapItem pages, Word length) {
    const Bytes window = task::borrow_window();
    const unsigned bits = pages.fpage.size_bits();
    if (pages.send_base() != 0 || bits < l4::page_bits || pages.fpage.size() > window.size() ||
        length > pages.fpage.size()) {
        return fail(Error::bad_address);
    }
    in_use_ = fpage_of(window.first(pages.fpage.size()), l4::rights::all);
    return window.first(length);
}

void TransferHandler::mapping_received() {
    l4::flush(std::exchange(in_use_, borrow_window()));
    static_cast<void>(task::take_window_fault());
}

Result<l4::Word> TransferHandler::read_fpage(l4::ThreadId caller, Word id, Offset offset,
                                             Word length, l4::MapItem pages) {
    const auto count = read_into(caller, id, offset, TRY(borrowed(pages, length)), Mode::fpage);
    return task::take_window_fault() ? fail(Error::bad_address) : count;
}

Result<Written> TransferHandler::write_fpage(l4::ThreadId caller, Word id, Offset offset,
                                             Word length, l4::MapItem pages) {
    // A missing page reads as a filler page, so look for one before the file changes. Only a
    // client that unmaps in mid-call can still get those bytes into its own file.
    const Bytes data = TRY(borrowed(pages, length));
    touch_for_reading(data);
    if (task::take_window_fault()) {
        return fail(Error::bad_address);
    }
    const auto written = write(caller, id, offset, data, Mode::fpage);
    return task::take_window_fault() ? fail(Error::bad_address) : written;
}

Result<l4::MapItem> TransferHandler::open_window(l4::ThreadId caller, Word id) {
    const Account account = TRY(exports_.authorize(caller, id, 0))->account;
    const task::Id task = task::id_of(caller.raw);
    if (!windows_.contains(task)) {
        Charge charge(exports_.accounts(), account);
        TRY(charge.add_bytes(protocol::window_bytes));
        const Bytes bytes = TRY(task::allocate(protocol::window_bytes));
        windows_.emplace(task, Window{bytes, std::move(charge)});
    }
    return l4::MapItem::map(fpage_of(windows_.at(task).bytes, l4::rights::read_write));
}

void TransferHandler::close_window(task::Id task) {
    if (const auto window = windows_.extract(task)) {
        task::release(window.mapped().bytes);
    }
}

Result<Bytes> TransferHandler::window_of(l4::ThreadId caller, Word length) const {
    const auto found = windows_.find(task::id_of(caller.raw));
    if (found == windows_.end()) {
        return fail(Error::invalid_argument);
    }
    clients_window = found->second.bytes;
    return found->second.bytes.first(std::min(length, protocol::window_bytes));
}

Result<l4::Word> TransferHandler::read_window(l4::ThreadId caller, Word id, Offset offset,
                                              Word length) {
    return read_into(caller, id, offset, TRY(window_of(caller, length)), Mode::window);
}

Result<Written> TransferHandler::write_window(l4::ThreadId caller, Word id, Offset offset,
                                              Word length) {
    return write(caller, id, offset, TRY(window_of(caller, length)), Mode::window);
}

} // namespace fs
