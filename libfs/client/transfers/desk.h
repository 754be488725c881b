// This task's desk in one server: idl/desk.idl.
//
// A server's successor gets the same addresses, so a pointer into a desk never dangles. What a dead
// server shared reads as zeros, which say that no tray and no counter is in use.
#pragma once

#include <protocol/desk.h>
#include <task/memory.h>

#include <array>

#include "libfs/client/capability.h"
#include "libfs/common/pages.h"

namespace fs {

class FileTray;

class Desk {
public:
    // In the capability's server.
    [[nodiscard]] static Result<Desk*> at(const FileId& capability) {
        return latest_ != nullptr && latest_->server_ == capability.server ? latest_
                                                                           : find(capability);
    }

    [[nodiscard]] volatile protocol::DeskPage& page() const {
        return *reinterpret_cast<protocol::DeskPage*>(&memory_[page_offset]);
    }
    [[nodiscard]] std::byte* bytes_of(std::size_t tray) const {
        return &memory_[tray * protocol::tray_bytes];
    }

    // A tray for `user`, perhaps taken from one that only reads. max_trays if there is none.
    [[nodiscard]] std::size_t claim(FileTray& user, const FileId& capability) {
        if (users_[0] != nullptr || mapped_ == 0) {
            return claim_another(user, capability);
        }
        users_[0] = &user;
        return 0;
    }
    void give_back(std::size_t tray) { users_[tray] = nullptr; }

    // False if it takes a call.
    [[nodiscard]] bool close_by_mark(const FileId& capability);

    // After stores to the desk: whether they reached it. `holes` is task::shared_holes before them.
    [[nodiscard]] bool was_reached(unsigned holes) {
        keep_order();
        return task::shared_holes == holes || survives();
    }

private:
    static constexpr std::size_t page_offset = protocol::max_trays * protocol::tray_bytes;

    static Result<Desk*> find(const FileId& capability);
    std::size_t claim_another(FileTray& user, const FileId& capability);
    [[gnu::cold]] bool survives();

    static inline Desk* latest_ = nullptr;

    Bytes memory_;
    l4::Word server_ = 0;
    std::size_t mapped_ = 0; // trays, from the first
    std::size_t hand_ = 0;   // the tray to take away next
    std::array<FileTray*, protocol::max_trays> users_{};
};

// If the server dies meanwhile, the capability has ended with it.
inline bool Desk::close_by_mark(const FileId& capability) {
    volatile protocol::DeskPage& shared = page();
    const l4::Word made = shared.closes_made;
    if (shared.server != capability.server || made - shared.closes_taken >= protocol::max_closes) {
        return false;
    }
    const unsigned holes = task::shared_holes;
    shared.closes[made % protocol::max_closes] = capability.local_id;
    shared.closes_made = made + 1;
    static_cast<void>(was_reached(holes));
    return true;
}

} // namespace fs
