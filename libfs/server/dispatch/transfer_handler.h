// idl/transfer.idl. Each mode only decides where the bytes are; read() and write() do the rest.
#pragma once

#include <l4/types.h>
#include <protocol/transfer.h>

#include <map>

#include "libfs/server/exports/exports.h"

namespace fs {

class TransferHandler {
public:
    using Word = l4::Word;
    using ReadRegistersReply = protocol::Transfer::ReadRegistersReply;

    explicit TransferHandler(Exports& exports);

    Result<ConstBytes> read_string(l4::ThreadId caller, Word id, Offset offset, Word length) {
        Capability& capability = *TRY(exports_.authorize_file(caller, id, protocol::right_read));
        return read(capability, offset, buffer_.first(std::min(length, buffer_.size())),
                    Mode::string);
    }
    Result<Written> write_string(l4::ThreadId caller, Word id, Offset offset, ConstBytes data);

    Result<ReadRegistersReply> read_registers(l4::ThreadId caller, Word id, Offset offset,
                                              Word length);
    Result<Written> write_registers(l4::ThreadId caller, Word id, Offset offset, Word length,
                                    const protocol::RegisterBytes& data);

    Result<Word> read_fpage(l4::ThreadId caller, Word id, Offset offset, Word length,
                            l4::MapItem pages);
    Result<Written> write_fpage(l4::ThreadId caller, Word id, Offset offset, Word length,
                                l4::MapItem pages);

    Result<l4::MapItem> open_window(l4::ThreadId caller, Word id);
    Result<Word> read_window(l4::ThreadId caller, Word id, Offset offset, Word length);
    Result<Written> write_window(l4::ThreadId caller, Word id, Offset offset, Word length);

    // Where lent pages arrive, and the dispatcher's hook for when some may have.
    [[nodiscard]] l4::Fpage borrow_window() const;
    void mapping_received();

    void close_window(task::Id task);

private:
    friend class LoanHandler;
    friend class RingHandler;

    // Gives a view of the bytes: in `buffer`, or where they lie in the object.
    Result<ConstBytes> read(Capability& capability, Offset offset, Bytes buffer, Mode mode) {
        const Extent range = TRY(locate(capability, offset, buffer.size()));
        exports_.held_pages().before_read(*capability.object, range);
        ConstBytes bytes = capability.object->resident();
        if (bytes.empty()) {
            bytes = TRY(capability.object->view(range.offset, buffer.first(range.length), mode));
        } else {
            bytes = bytes.subspan(std::min(range.offset, bytes.size()));
            bytes = bytes.first(std::min(range.length, bytes.size()));
        }
        count(mode, bytes.size());
        return bytes;
    }

    // The front of a request, in the object's own offsets.
    static Result<Extent> locate(const Capability& capability, Offset offset, Offset length) {
        if (capability.extents == nullptr) {
            return Extent{std::min(offset, max_offset - 1), length};
        }
        const auto extent = capability.extents->locate(offset);
        if (!extent) [[unlikely]] {
            return fail(Error::out_of_range);
        }
        return Extent{extent->offset, std::min(extent->length, length)};
    }

    void count(Mode mode, std::size_t bytes) {
        protocol::ModeCount& total = exports_.statistics().modes[static_cast<std::size_t>(mode)];
        ++total.requests;
        total.bytes += bytes;
    }

    Result<Word> read_into(l4::ThreadId caller, Word id, Offset offset, Bytes buffer, Mode mode);
    Result<Written> write(l4::ThreadId caller, Word id, Offset offset, ConstBytes data, Mode mode);
    Result<Bytes> borrowed(l4::MapItem pages, Word length);
    Result<Bytes> window_of(l4::ThreadId caller, Word length) const;

    struct Window {
        Bytes bytes;
        Charge charge;
    };

    Exports& exports_;
    Bytes buffer_;
    l4::Fpage in_use_; // the part of the borrow window that may hold pages
    std::map<task::Id, Window> windows_;
};

} // namespace fs
