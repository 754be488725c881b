#include "libfs/server/exports/held_pages.h"

#include <l4/syscalls.h>
#include <protocol/pages.h>
#include <task/task.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "libfs/common/pages.h"
#include "libfs/server/claims.h"
#include "libfs/server/object.h"

namespace fs {
namespace {

using l4::page_size;

// One instruction can need this many at once, and would never complete with fewer.
constexpr std::size_t least_pages = 4;

bool is_writer(const Capability& mapper) {
    return includes(mapper.rights, protocol::right_write);
}

// Gives the count, which is short only where the file ends.
Result<std::size_t> read_fully(Object& file, Offset offset, Bytes buffer) {
    if (!file.resident().empty()) {
        std::memcpy(buffer.data(), &file.resident()[offset], buffer.size());
        return buffer.size();
    }
    std::size_t done = 0;
    for (std::size_t count = 1; count != 0 && done < buffer.size(); done += count) {
        const ConstBytes got = TRY(file.view(offset + done, buffer.subspan(done), Mode::automatic));
        count = got.size();
        std::memmove(&buffer[done], got.data(), count);
    }
    return done;
}

Result<void> write_fully(Object& file, Offset offset, ConstBytes data) {
    if (!file.resident().empty()) {
        std::memcpy(&file.resident()[offset], data.data(), data.size());
        return {};
    }
    for (std::size_t done = 0; done < data.size();) {
        const std::size_t count =
            TRY(file.write(offset + done, data.subspan(done), Mode::automatic));
        if (count == 0) {
            return fail(Error::input_output);
        }
        done += count;
    }
    return {};
}

// Writes the bytes of `now` that differ from `before`. Those between them are read anew, since an
// app that stands beneath a layer may have written them. The file never grows.
Result<void> merge(Object& file, Offset offset, ConstBytes now, ConstBytes before) {
    const Offset size = TRY(file.size());
    std::size_t end = std::min<Offset>(now.size(), size - std::min(size, offset));
    std::size_t first = 0;
    while (first < end && now[first] == before[first]) {
        ++first;
    }
    while (first < end && now[end - 1] == before[end - 1]) {
        --end;
    }
    if (first == end) {
        return {};
    }
    std::array<std::byte, page_size> buffer{};
    const Bytes merged = std::span(buffer).subspan(first, end - first);
    TRY(read_fully(file, offset + first, merged));
    for (std::size_t at = first; at < end; ++at) {
        buffer[at] = now[at] != before[at] ? now[at] : buffer[at];
    }
    return write_fully(file, offset + first, merged);
}

// Leaves of a shortcut through extents what lies in [low, high).
void clip_extents(Shortcut& shortcut, Offset low, Offset high) {
    std::vector<Extent> kept;
    Offset at = shortcut.start;
    for (const Extent& extent : shortcut.extents) {
        const Offset first = std::max(at, low);
        const Offset end = std::min(at + extent.length, high);
        if (first < end) {
            kept.push_back({extent.offset + (first - at), end - first});
        }
        at += extent.length;
    }
    shortcut.start = std::max(shortcut.start, low);
    shortcut.extents = std::move(kept);
}

} // namespace

void HeldPages::Free::operator()(Memory* memory) const {
    std::free(memory);
}

// Mappers.

Result<HeldPages::Identity> HeldPages::identity_of(Object& file) {
    if (const auto known = identities_.find(&file); known != identities_.end()) {
        return known->second;
    }
    const Identity identity = TRY(file.attributes()).identity;
    identities_.emplace(&file, identity);
    return identity;
}

// A server that can't pass the claim on has no file of the same bytes below it.
Result<void> HeldPages::claim(Object& object, const MappedFile& file) {
    const Result<void> claimed =
        object.claim({as_keeper(task::slot_of(task::self().raw)),
                      file.mappers != 0 ? keepers_byte : Extent{}, file.writers != 0});
    return claimed == fail(Error::busy) ? claimed : Result<void>();
}

Result<void> HeldPages::enlist(const Capability& mapper, bool reads_pass) {
    const Identity identity = TRY(identity_of(*mapper.object));
    mappers_.emplace(&mapper, Mapper{identity, {}});
    MappedFile& file = files_[identity];
    ++file.mappers;
    file.writers += is_writer(mapper) ? 1 : 0;
    file.reads_pass |= reads_pass;
    return claim(*mapper.object, file);
}

// Unmapping takes a page from everybody, and the other mappers fault it in again.
void HeldPages::dismiss(const Capability& capability, bool is_last_of_object) {
    Object& object = *capability.object;
    if (const auto mapper = mappers_.find(&capability); mapper != mappers_.end()) {
        const Identity identity = mapper->second.file;
        give_up(identity, everything, [&](const Page& page) { return page.object == &object; });
        if (mapper->second.loss) {
            task::report("changes to a mapped file could not be stored");
        }
        mappers_.erase(mapper);
        MappedFile& file = files_[identity];
        --file.mappers;
        file.writers -= is_writer(capability) ? 1 : 0;
        static_cast<void>(claim(object, file));
        if (file.mappers == 0) {
            files_.erase(identity);
        }
    }
    if (mappers_.empty()) {
        identities_.clear();
    } else if (is_last_of_object) {
        identities_.erase(&object);
    }
}

Result<void> HeldPages::take_loss(Mapper& mapper) {
    const std::optional<Error> loss = std::exchange(mapper.loss, {});
    untold_ -= loss ? 1 : 0;
    renew_stake();
    return loss ? fail(*loss) : Result<void>();
}

void HeldPages::renew_stake() const {
    task::set_stake(task::Stake::mapped_pages, writable_ != 0 || untold_ != 0);
}

// Taking pages up.

Result<Bytes> HeldPages::hold(const Capability& mapper, Offset offset, bool writable) {
    const auto known = mappers_.find(&mapper);
    if (known == mappers_.end() || offset % page_size != 0 || offset >= max_offset) {
        return fail(Error::invalid_argument);
    }
    const Place place{known->second.file, offset, mapper.object.get()};
    give_up(place.file, {offset, page_size}, [&](const Page& page) {
        return page.object != place.object && (writable || page.writable);
    });
    auto found = pages_.find(place);
    if (found == pages_.end()) {
        found = TRY(load(place, mapper.account));
    }
    Page& page = found->second;
    if (writable && !std::exchange(page.writable, true)) {
        ++writable_;
        renew_stake();
    }
    return page.memory->shown;
}

Result<Charge> HeldPages::make_room(Account payer) {
    const std::list<Place>& queue = queues_[payer];
    Charge charge(accounts_, payer);
    while (queue.size() >= protocol::max_held_pages || !charge.add_bytes(sizeof(Memory))) {
        if (queue.size() < least_pages) {
            return fail(Error::no_memory);
        }
        give_up(pages_.find(queue.front()));
    }
    return charge;
}

// A route that is the file below can't be clipped, so there is none while any page is held.
void HeldPages::revoke_routes_to(const Place& place) {
    place.object->revoke_routes({place.offset, page_size});
    if (!files_[place.file].reads_pass || has_pages(*place.object)) {
        return;
    }
    for (std::size_t index = 0; index < table_.slots(); ++index) {
        const Capability* other = table_.slot(index);
        if (other != nullptr && other->object != nullptr && !other->directory &&
            identity_of(*other->object) == place.file) {
            other->object->revoke_routes();
        }
    }
}

Result<HeldPages::Pages::iterator> HeldPages::load(const Place& place, Account payer) {
    Object& object = *place.object;
    object.end_trays();
    const Offset size = TRY(object.size());
    if (place.offset >= size) {
        return fail(Error::out_of_range);
    }
    TRY(claim(object, files_[place.file])); // The server that had the claim may have restarted.
    Charge charge = TRY(make_room(payer));
    std::unique_ptr<Memory, Free> memory(
        static_cast<Memory*>(std::aligned_alloc(page_size, sizeof(Memory))));
    if (memory == nullptr) {
        return fail(Error::no_memory);
    }
    revoke_routes_to(place);
    const Bytes shown = memory->shown;
    const std::size_t length = TRY(
        read_fully(object, place.offset, shown.first(std::min(page_size, size - place.offset))));
    std::ranges::fill(shown.subspan(length), std::byte{});
    memory->stored = memory->shown;
    std::list<Place>& queue = queues_[payer];
    return pages_
        .emplace(place, Page{std::move(memory), std::move(charge), payer, &object,
                             queue.insert(queue.end(), place), length})
        .first;
}

// Writing them, and giving them up.

std::pair<HeldPages::Pages::iterator, HeldPages::Pages::iterator>
HeldPages::pages_in(Identity file, Extent range) {
    const Offset start = std::min(range.offset, max_offset);
    return {pages_.lower_bound({file, start & -page_size, nullptr}),
            pages_.lower_bound({file, start + std::min(range.length, max_offset), nullptr})};
}

bool HeldPages::has_pages(Object& file) {
    const Result<Identity> identity = identity_of(file);
    if (!identity) {
        return false;
    }
    const auto [first, end] = pages_in(*identity, everything);
    return first != end;
}

// The page may stay writable, so it is read once. What can't be written is not tried again.
void HeldPages::write_changes(const Place& place, Page& page) {
    if (!page.writable || page.memory->shown == page.memory->stored) {
        return;
    }
    const PageBytes now = page.memory->shown;
    const Result<void> written =
        merge(*page.object, place.offset, std::span(now).first(page.length), page.memory->stored);
    page.memory->stored = now;
    if (written) {
        return;
    }
    latest_failure_ = written.error();
    for (auto& [capability, mapper] : mappers_) {
        if (capability->object.get() == page.object && is_writer(*capability) && !mapper.loss) {
            mapper.loss = written.error();
            ++untold_;
        }
    }
}

void HeldPages::give_up(Pages::iterator at) {
    Page& page = at->second;
    l4::unmap(l4::Fpage::make(address_of(page.memory->shown), l4::page_bits, l4::rights::all));
    write_changes(at->first, page);
    writable_ -= page.writable ? 1 : 0;
    queues_[page.payer].erase(page.in_queue);
    pages_.erase(at);
    renew_stake();
}

void HeldPages::give_up(Identity file, Extent range,
                        const std::function<bool(const Page&)>& chosen) {
    for (auto [next, end] = pages_in(file, range); next != end;) {
        if (const auto page = next++; chosen(page->second)) {
            give_up(page);
        }
    }
}

Result<void> HeldPages::put_away(const Capability& mapper, Extent range) {
    const auto known = mappers_.find(&mapper);
    if (known == mappers_.end()) {
        return fail(Error::invalid_argument);
    }
    give_up(known->second.file, range,
            [&](const Page& page) { return page.object == mapper.object.get(); });
    return take_loss(known->second);
}

// The pages stay mapped, as one of them may be the reader's buffer.
void HeldPages::write_changes_in(Object& file, Extent range) {
    if (const Result<Identity> identity = identity_of(file)) {
        for (auto [next, end] = pages_in(*identity, range); next != end; ++next) {
            write_changes(next->first, next->second);
        }
    }
}

// What was stored behind the file's end in its last page must not become part of the file.
void HeldPages::give_up_around(Object& file, Extent range) {
    const Result<Identity> identity = identity_of(file);
    if (!identity) {
        return;
    }
    give_up(*identity, range, [](const Page&) { return true; });
    if (const auto [first, end] = pages_in(*identity, {0, range.offset}); first != end) {
        give_up(*identity, {std::prev(end)->first.offset, page_size},
                [](const Page& page) { return page.length < page_size; });
    }
}

Result<void> HeldPages::write_all_for(const Capability& capability) {
    const bool all = capability.directory;
    const Identity identity = all ? 0 : TRY(identity_of(*capability.object));
    const auto is_writable = [](const Page& page) { return page.writable; };
    latest_failure_.reset();
    for (const auto& [each, file] : files_) {
        if (all || each == identity) {
            give_up(each, everything, is_writable);
        }
    }
    Result<void> result = latest_failure_ ? fail(*latest_failure_) : Result<void>();
    for (auto& [other, mapper] : mappers_) {
        if (other->account == capability.account && (all || mapper.file == identity)) {
            const Result<void> told = take_loss(mapper);
            result = result ? told : result;
        }
    }
    return result;
}

void HeldPages::clip(Object& file, Offset offset, Shortcut& shortcut) {
    const Result<Identity> identity = identity_of(file);
    if (!identity) {
        shortcut = Shortcut::none();
        return;
    }
    const auto [first, end] = pages_in(*identity, everything);
    if (first == end) {
        return;
    }
    const auto next = pages_in(*identity, {offset, 0}).first;
    const Offset low = next != first ? std::prev(next)->first.offset + page_size : 0;
    const Offset high = next != end ? next->first.offset : max_offset;
    if (shortcut.whole) {
        shortcut = Shortcut::none();
    } else if (high <= offset) {
        shortcut = Shortcut::base(high, high + page_size);
    } else if (shortcut.zeros) {
        shortcut = Shortcut::hole(std::max(shortcut.start, low), std::min(shortcut.end, high));
    } else if (shortcut.below != nullptr) {
        clip_extents(shortcut, low, high);
    }
}

} // namespace fs
