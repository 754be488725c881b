// How a handle gets its file's attributes: from the slot in which a server publishes them
// (idl/attributes.idl), or else by the attributes route, or else from the base server.
#pragma once

#include <protocol/attributes.h>

#include <memory>

#include "libfs/client/recovery/anchor.h"
#include "libfs/common/pages.h"

namespace fs {

class SharedAttributes {
public:
    struct Board;

    // False if the server must be asked; `attributes` may then hold anything.
    [[nodiscard, gnu::always_inline]] bool read(Attributes& attributes) const {
        return !written_ && copy([&] { attributes = slot_->attributes; });
    }

    // True only if a read at `offset` is certain to give no bytes.
    [[nodiscard]] bool ends_by(Offset offset) const {
        Offset size = 0;
        return ends_met_ != 0 && copy([&] { size = slot_->attributes.size; }) && offset >= size;
    }

    // The server learns of writes that bypass it only when it is asked.
    void note_write() { written_ = true; }

    // For when read() has failed.
    [[nodiscard]] Result<Attributes> ask(const Anchor& file);

    // A read has met the file's end. One that does so often learns it from the slot.
    void note_end(const Anchor& file);

    [[nodiscard]] Result<Route> route(const Anchor& file, Rights right, Offset offset);
    void forget_route() { route_ = {}; }
    void clear() {
        route_.server = 0;
        slot_ = nullptr;
        board_.reset();
        ends_met_ = 0;
        asked_ = written_ = unpublished_ = false;
    }

private:
    template <typename Copy>
    [[gnu::always_inline]] bool copy(Copy fields) const {
        if (slot_ == nullptr) {
            return false;
        }
        const std::uint64_t version = slot_->version;
        keep_order();
        fields();
        const bool is_mine = slot_->capability == capability_;
        keep_order();
        return is_mine && slot_->version == (version & ~std::uint64_t{1});
    }

    void watch(const Anchor& file);
    [[nodiscard]] Result<void> watch_at(const FileId& target);

    FileId route_{};
    std::shared_ptr<Board> board_; // in which the slot lies
    const protocol::AttributeSlot* slot_ = nullptr;
    std::uint64_t capability_ = 0;
    std::uint8_t ends_met_ = 0; // answers of the server, which also show that the handle may read
    bool asked_ = false;
    bool written_ = false;
    bool unpublished_ = false;
};

} // namespace fs
