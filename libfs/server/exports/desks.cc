#include "libfs/server/exports/desks.h"

#include <task/memory.h>
#include <task/task.h>

#include <bit>

#include "libfs/common/pages.h"
#include "libfs/server/object.h"

namespace fs {
namespace {

static_assert(sizeof(protocol::DeskPage) <= l4::page_size);

std::uint64_t read_once(const std::uint64_t& shared) {
    return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

l4::MapItem writable(const void* start, std::size_t size) {
    return l4::MapItem::map(l4::Fpage::make(reinterpret_cast<l4::Word>(start),
                                            std::countr_zero(size), l4::rights::read_write));
}

} // namespace

void Tray::begin(Capability& user, Offset start, Offset length, Offset limit) {
    user_ = &user;
    link_ = &user.object->trays_;
    next_ = std::exchange(*link_, this);
    if (next_ != nullptr) {
        next_->link_ = &next_;
    }
    head_->start = start_ = start;
    head_->limit = limit;
    head_->intact = 1;
    keep_order();
    head_->length = length | protocol::tray_in_use;
}

// A failed write may leave a gap, so nothing behind it is stored either.
[[gnu::noinline]] void Tray::take_in(std::uint64_t length) {
    const Offset end = std::min(length & ~protocol::tray_in_use, room_);
    if (end <= taken_) [[likely]] {
        return;
    }
    desks_->taking_in_ = true;
    Object& file = *user_->object;
    const ConstBytes fresh = bytes_.subspan(taken_, end - taken_);
    // Lending the pages would end with taking them from everybody, the client too.
    const bool stored = file.write(start_ + taken_, fresh, Mode::string) == fresh.size();
    desks_->taking_in_ = false;
    desks_->table_.mark_written(*user_);
    desks_->note_moved(fresh.size());
    taken_ = end;
    if (!stored) [[unlikely]] {
        head_->failed = 1;
        taken_ = room_;
        file.latest_loss_ = desks_->table_.note_loss();
        file.note_lost_append();
        this->end();
    }
}

// A write of what was promised needs no other promise given up, so that request is ignored.
void Tray::end() {
    if (user_ == nullptr || (appends() && desks_->taking_in_)) {
        return;
    }
    if (appends()) {
        // The client's next compare-and-swap fails, even if it is in the middle of its copy.
        take_in(__atomic_exchange_n(&head_->length, 0, __ATOMIC_ACQ_REL));
        if (user_ == nullptr) {
            return;
        }
        std::erase(desks_->appending_, this);
        --desks_->open_work_;
        user_->object->release_room(std::exchange(room_, 0));
    }
    head_->length = 0;
    *link_ = next_;
    if (next_ != nullptr) {
        next_->link_ = link_;
    }
    user_ = nullptr;
}

// Backwards, since either step may take the one that it is at off its list.
void Desks::do_work() {
    for (std::size_t index = appending_.size(); index-- != 0;) {
        Tray& tray = *appending_[index];
        tray.take_in(read_once(tray.head_->length));
    }
    for (std::size_t index = marking_.size(); index-- != 0;) {
        Desk& desk = *marking_[index];
        if (desk.markable != 0) {
            take_closes(desk);
            continue;
        }
        desk.is_marking = false;
        marking_.erase(marking_.begin() + static_cast<std::ptrdiff_t>(index));
        --open_work_;
    }
    for (const Desk* desk : opening_) {
        take_opens(*desk);
    }
}

[[gnu::noinline]] void Desks::take_opens(const Desk& desk) const {
    desk.page->answering = 1;
    keep_order();
    for (protocol::OpenMark& mark : desk.page->opens) {
        std::uint64_t waiting = protocol::mark_waiting;
        if (read_once(mark.state) != waiting ||
            !__atomic_compare_exchange_n(&mark.state, &waiting, protocol::mark_taken, false,
                                         __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            continue;
        }
        const std::string path(mark.path, std::min(read_once(mark.length), sizeof mark.path));
        const auto reply = path.contains('\0')
                               ? fail(Error::invalid_argument)
                               : open_directory(desk.holder, read_once(mark.capability), path);
        if (reply) {
            mark.capability = reply->opened.local_id;
            mark.identity = reply->attributes.identity;
            mark.generation = reply->attributes.generation;
        }
        keep_order();
        mark.state = reply ? protocol::mark_opened : 0;
    }
}

inline void Desks::take_closes(Desk& desk) {
    const std::uint64_t made = read_once(desk.page->closes_made);
    if (made == desk.closes_taken) {
        return;
    }
    for (auto next = made - std::min(made - desk.closes_taken, protocol::max_closes); next != made;
         ++next) {
        const CapabilityId id = read_once(desk.page->closes[next % protocol::max_closes]);
        if (Capability* file = table_.find(desk.holder, id); file != nullptr && file->markable) {
            table_.close(*file);
        }
    }
    desk.page->closes_taken = desk.closes_taken = made;
}

Result<Bytes> Desks::allocate(std::vector<Charge>& charges, Account account, std::size_t size) {
    Charge charge(accounts_, account);
    TRY(charge.add_bytes(size));
    const Bytes memory = TRY(task::allocate(size));
    charges.push_back(std::move(charge));
    return memory;
}

Result<l4::MapItem> Desks::page(const Capability& capability) {
    const bool takes_opens = capability.object->takes_open_marks();
    if (!capability.object->uses_desks() && !takes_opens) {
        return fail(Error::not_supported);
    }
    if (find(capability.holder) == nullptr) {
        std::vector<Charge> charges;
        const Bytes memory = TRY(allocate(charges, capability.account, l4::page_size));
        auto* page = reinterpret_cast<protocol::DeskPage*>(memory.data());
        page->server = task::main_thread().raw;
        desks_.emplace(capability.holder, Desk{capability.holder, page, std::move(charges)});
        if (takes_opens) {
            opening_.push_back(find(capability.holder));
            ++open_work_;
        }
    }
    return writable(find(capability.holder)->page, l4::page_size);
}

Result<l4::MapItem> Desks::tray_pages(const Capability& capability, std::size_t number) {
    Desk* desk = find(capability.holder);
    if (!capability.object->uses_desks()) {
        return fail(Error::not_supported);
    }
    if (desk == nullptr || number >= protocol::max_trays) {
        return fail(Error::invalid_argument);
    }
    Tray& tray = desk->trays[number];
    if (tray.bytes_.empty()) {
        tray.bytes_ = TRY(allocate(desk->charges, capability.account, protocol::tray_bytes));
        tray.desks_ = this;
        tray.head_ = &desk->page->trays[number];
    }
    return writable(tray.bytes_.data(), tray.bytes_.size());
}

Result<std::uint64_t*> Desks::counter(task::Id holder, std::size_t number) {
    Desk* desk = find(holder);
    if (desk == nullptr || number >= protocol::max_counters) {
        return fail(Error::invalid_argument);
    }
    return &desk->page->counters[number];
}

Result<Tray*> Desks::free_tray(task::Id holder, std::size_t number) {
    Desk* desk = find(holder);
    if (desk == nullptr || number >= protocol::max_trays || desk->trays[number].bytes_.empty()) {
        return fail(Error::invalid_argument);
    }
    desk->trays[number].end();
    return &desk->trays[number];
}

Result<void> Desks::fill(Tray& tray, Capability& file, Offset size, Extent range) {
    Object& object = *file.object;
    if (!object.uses_desks() || object.has_writers()) {
        return fail(object.uses_desks() ? Error::busy : Error::not_supported);
    }
    const Offset start = std::min(range.offset, size);
    const Bytes buffer =
        tray.bytes_.first(std::min({range.length, size - start, protocol::tray_bytes}));
    const std::size_t count = buffer.empty() ? 0 : TRY(object.read(start, buffer, Mode::automatic));
    note_moved(count);
    tray.begin(file, start, count, size);
    return {};
}

[[gnu::noinline]] Result<void> Desks::reserve(Tray& tray, Capability& file) {
    Object& object = *file.object;
    object.end_trays();
    const Offset size = TRY(object.size());
    tray.room_ = TRY(object.promise_room(protocol::tray_bytes));
    tray.taken_ = 0;
    object.watchers_.hide();
    tray.begin(file, size, 0, tray.room_);
    appending_.push_back(&tray);
    ++open_work_;
    return {};
}

[[gnu::flatten]] void Desks::welcome(Capability& file, std::size_t number, Offset size,
                                     Offset max_size, Offset length) {
    Tray* tray = free_tray(file.holder, number).value_or(nullptr);
    if (file.rights != read_rights) {
        if (tray != nullptr && includes(file.rights, growth_rights) && size <= max_size) {
            static_cast<void>(reserve(*tray, file));
        }
        return;
    }
    Desk* desk = find(file.holder);
    file.markable = desk != nullptr;
    if (desk != nullptr && desk->markable++ == 0 && !std::exchange(desk->is_marking, true)) {
        marking_.push_back(desk);
        ++open_work_;
    }
    if (tray != nullptr) {
        static_cast<void>(fill(*tray, file, size, {0, size <= max_size ? length : 0}));
    }
}

void Desks::close(task::Id holder) {
    if (const auto desk = desks_.extract(holder)) {
        latest_ = nullptr;
        open_work_ -= std::erase(opening_, &desk.mapped()) + std::erase(marking_, &desk.mapped());
        for (const Tray& tray : desk.mapped().trays) {
            task::release(tray.bytes_);
        }
        task::release({reinterpret_cast<std::byte*>(desk.mapped().page), l4::page_size});
    }
}

} // namespace fs
