#include "libfs/client/transfers/desk.h"

#include <l4/syscalls.h>

#include <algorithm>
#include <bit>
#include <new>

#include "libfs/client/transfers/file_tray.h"

namespace fs {
namespace {

l4::Fpage fpage_at(const volatile void* start, std::size_t size) {
    return l4::Fpage::make(reinterpret_cast<l4::Word>(start), std::countr_zero(size),
                           l4::rights::all);
}

// Null if the task is out of memory, and must then make its calls without a desk.
Desk* desk_in_slot(l4::Word slot) {
    struct Listed {
        l4::Word slot;
        Listed* next;
        Desk desk{};
    };
    static Listed* first = nullptr;
    for (Listed* each = first; each != nullptr; each = each->next) {
        if (each->slot == slot) {
            return &each->desk;
        }
    }
    auto* added = new (std::nothrow) Listed{slot, first};
    return added != nullptr ? &(first = added)->desk : nullptr;
}

} // namespace

// A capability of a dead server fails here, and so leaves its successor's desk alone.
Result<Desk*> Desk::find(const FileId& capability) {
    Desk* found = desk_in_slot(task::slot_of(capability.server));
    if (found == nullptr) {
        return fail(Error::no_memory);
    }
    Desk& desk = *found;
    if (desk.server_ == capability.server) {
        return latest_ = &desk;
    }
    if (desk.memory_.empty()) {
        desk.memory_ = task::reserve_shared(page_offset + l4::page_size);
    }
    if (desk.memory_.empty()) {
        return fail(Error::no_memory);
    }
    TRY(protocol::Desk::Client{server_of(capability)}.desk_page(
        capability.local_id, fpage_at(&desk.page(), l4::page_size)));
    for (FileTray* user : desk.users_) {
        if (user != nullptr) {
            user->let_go();
        }
    }
    desk.server_ = capability.server;
    desk.mapped_ = 0;
    return latest_ = &desk;
}

std::size_t Desk::claim_another(FileTray& user, const FileId& capability) {
    std::size_t tray = std::ranges::find(users_, nullptr) - users_.begin();
    if (tray == mapped_ && tray < protocol::max_trays) {
        const auto place = fpage_at(bytes_of(tray), protocol::tray_bytes);
        const protocol::Desk::Client server{server_of(capability)};
        mapped_ += server.desk_tray(capability.local_id, tray, place) ? 1 : 0;
    }
    for (std::size_t tried = 0; tray >= mapped_; ++tried) {
        if (tried == mapped_) {
            return protocol::max_trays;
        }
        hand_ = (hand_ + 1) % mapped_;
        if (users_[hand_]->reads()) {
            users_[hand_]->let_go();
            tray = hand_;
        }
    }
    users_[tray] = &user;
    return tray;
}

// A store to a dead server's page has gone to a filler, which must not pass for the desk.
bool Desk::survives() {
    if (page().server == server_) {
        return true;
    }
    l4::flush(fpage_at(&page(), l4::page_size));
    static_cast<void>(task::take_window_fault());
    return false;
}

} // namespace fs
