#include "libfs/client/file_mapping.h"

#include <l4/syscalls.h>
#include <protocol/pages.h>
#include <task/memory.h>
#include <task/task.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "libfs/client/recovery/lockout.h"
#include "libfs/client/transfers/mapping.h"
#include "libfs/common/pages.h"

namespace fs {
namespace {

using task::page_size;

// After this many pages in a row that no route could give, the others are taken to be like them.
constexpr unsigned max_misses = 8;

// How far into its space a mapping starts, so that it is aligned as the server's pages are and a
// fault can bring many of them.
std::size_t shift_for(Handle& file, Offset offset, std::size_t size) {
    const auto route = file.is_open() && size > page_size
                           ? file.route(protocol::right_read, offset).value_or(Route{})
                           : Route{};
    const auto pages = route.covers(offset) ? page_layout_of(route.target) : PageLayout{};
    if (!pages || pages->layout.extents.empty()) {
        return 0;
    }
    const Offset place = pages->layout.extents.front().offset + (offset - pages->layout.start);
    return place % std::min(std::bit_floor(size), task::max_fpage_size) & -page_size;
}

l4::Fpage fpage_of(Bytes page, l4::Word rights) {
    return l4::Fpage::make(address_of(page), l4::page_bits, rights);
}

} // namespace

Result<std::unique_ptr<FileMapping>> FileMapping::create(Handle file, Offset offset,
                                                         std::size_t size, Access access) {
    access.shared &= file.is_open();
    const std::size_t shift = shift_for(file, offset, size);
    std::unique_ptr<FileMapping> mapping(
        new FileMapping(std::move(file), offset, size, shift, access));
    if (mapping->pages_.empty()) {
        return fail(Error::no_memory);
    }
    if (access.shared) {
        TRY(mapping->enlist());
    }
    return mapping;
}

FileMapping::FileMapping(Handle file, Offset offset, std::size_t size, std::size_t shift,
                         Access access)
    : PagedRegion(size + shift), file_(std::move(file)), offset_(offset), access_(access),
      copies_(task::reserve(size)) {
    file_.on_pager_ = true;
    file_.anchor_.provenance().state.mapped = file_.anchor_.connection() != nullptr;
    if (!space().empty() && !copies_.empty()) {
        bytes_ = space().subspan(shift, size);
        pages_.resize(size / page_size);
    }
}

FileMapping::~FileMapping() {
    task::release(copies_);
}

Bytes FileMapping::page(std::size_t index) const {
    return bytes_.subspan(index * page_size, page_size);
}

Bytes FileMapping::copy_of(std::size_t index) const {
    return copies_.subspan(index * page_size, page_size);
}

task::PagedRegion::Answer FileMapping::resolve(std::byte* address, l4::Word access) {
    const bool writing = (access & l4::rights::write) != 0;
    const std::size_t index = static_cast<std::size_t>(address - bytes_.data()) / page_size;
    if (index >= pages_.size() || pages_[index] == Page::removed ||
        (access & l4::rights::execute) != 0 || !(writing ? access_.writable : access_.readable)) {
        return {false};
    }
    const bool shares = access_.shared || (file_.is_open() && !access_.writable);
    if (shares && pages_[index] != Page::copied && show(index, writing)) {
        return {true};
    }
    if (pages_[index] != Page::copied && ((access_.shared && !Lockout::is_on()) || !copy(index))) {
        return {false};
    }
    has_lost_stores_ |= access_.shared && writing;
    const l4::Word rights =
        (access_.shared ? writing : access_.writable) ? l4::rights::read_write : l4::rights::read;
    return {true, l4::MapItem::map(fpage_of(copy_of(index), rights), address_of(page(index)))};
}

Result<void> FileMapping::show(std::size_t index, bool writing) {
    if (misses_ < max_misses && show_by_route(index, writing)) {
        misses_ = 0;
    } else {
        misses_ = std::min(misses_ + 1, max_misses);
        TRY(access_.shared ? show_held(index, writing) : fail(Error::not_supported));
    }
    if (writing) {
        file_.anchor_.note_change();
    }
    return {};
}

Result<void> FileMapping::enlist() {
    mapper_ = TRY(file_.anchor_.persist([&](const FileId& base) {
        return protocol::Pages::Client{server_of(base)}.enlist(base.local_id, task::self().raw,
                                                               stores() ? 1 : 0);
    }));
    enlisted_by_ = file_.base();
    return {};
}

// The lockout is looked at after the call that could have found the file at a new server.
Result<void> FileMapping::show_held(std::size_t index, bool writing) {
    for (bool fresh = false; !Lockout::is_on(); fresh = true) {
        const auto held = protocol::Pages::Client{server_of(mapper_)}.hold(
            mapper_.local_id, offset_ + index * page_size, address_of(page(index)), writing ? 1 : 0,
            l4::Fpage::make(address_of(page(index)), l4::page_bits));
        if (held) {
            has_held_pages_ = true;
            return {};
        }
        if (!is_end(held.error()) || (fresh && held.error() != Error::server_gone &&
                                      file_.status("") && file_.base() == enlisted_by_)) {
            return fail(held.error());
        }
        TRY(enlist());
    }
    return fail(Error::input_output);
}

Result<void> FileMapping::show_by_route(std::size_t index, bool writing) {
    const Rights right = writing ? protocol::right_write : protocol::right_read;
    const Offset offset = offset_ + index * page_size;
    // Neighbours may come along, but never in place of a copy or into a hole.
    constexpr std::size_t reach = task::max_fpage_size / page_size;
    std::size_t first = all_shared_ ? 0 : index;
    std::size_t end = all_shared_ ? pages_.size() : index + 1;
    while (first > 0 && index - first < reach && pages_[first - 1] == Page::absent) {
        --first;
    }
    while (end < pages_.size() && end - index < reach && pages_[end] == Page::absent) {
        ++end;
    }
    const Bytes room = bytes_.subspan(first * page_size, (end - first) * page_size);
    for (bool fresh = false;; fresh = true) {
        const Route route = TRY(file_.route(right, offset));
        if (!route.covers(offset) || route.hole || (access_.shared && Lockout::is_on())) {
            return fail(Error::out_of_range);
        }
        if (access_.shared && file_.base() != enlisted_by_) {
            TRY(enlist());
            continue;
        }
        const auto mapped = map_page(route.target, offset, page(index).data(), room, writing);
        if (mapped || !is_end(mapped.error()) || (fresh && mapped.error() != Error::server_gone)) {
            return mapped;
        }
        file_.forget_route(right);
    }
}

// Handle::read may allocate, which the pager must not.
Result<std::size_t> FileMapping::read(Offset offset, Bytes buffer) {
    const Route route = file_.route(protocol::right_read, offset).value_or(Route{});
    if (route.covers(offset) && !route.hole) {
        const Bytes within = buffer.first(std::min(buffer.size(), route.end - offset));
        if (const auto count = read_from(route.target, offset, within, Mode::string)) {
            return count;
        }
        file_.forget_route(protocol::right_read);
    }
    return file_.read_base(offset, buffer, Mode::string);
}

// During a lockout, others may have cut or removed the file under a lock of their own. The program
// then gets zeros, and lives to be told of its loss.
Result<void> FileMapping::copy(std::size_t index) {
    const Bytes copy = copy_of(index);
    if (pages_[index] == Page::absent && !task::commit(copy)) {
        return fail(Error::no_memory);
    }
    pages_[index] = Page::stale;
    all_shared_ = false;
    std::size_t done = 0;
    for (std::size_t count = 1; file_.is_open() && count != 0 && done < page_size; done += count) {
        // Asking for a route at the file's end could allocate too.
        const Offset offset = offset_ + index * page_size + done;
        const auto got = done == 0 && !access_.shared
                             ? read(offset, copy)
                             : file_.read_base(offset, copy.subspan(done), Mode::string);
        count = access_.shared ? got.value_or(0) : TRY(got);
    }
    if (file_.is_open() && !access_.shared && done == 0) {
        return fail(Error::out_of_range);
    }
    std::memset(copy.data() + done, 0, page_size - done);
    pages_[index] = Page::copied;
    return {};
}

std::pair<std::size_t, std::size_t> FileMapping::indices(Bytes range) const {
    const auto index_of = [&](l4::Word address) {
        const l4::Word start = address_of(bytes_);
        return (std::clamp(address, start, start + bytes_.size()) - start) / page_size;
    };
    return {index_of(address_of(range)), index_of(address_of(range) + range.size())};
}

void FileMapping::drop_copies() {
    for (std::size_t index = 0; access_.shared && !all_shared_ && index < pages_.size(); ++index) {
        if (pages_[index] == Page::copied) {
            l4::flush(fpage_of(page(index), l4::rights::all));
            pages_[index] = Page::stale;
        }
    }
}

// What a keeper lost by its death is for flush() and close() to tell.
Result<void> FileMapping::write_back(Bytes range) {
    const auto [first, end] = indices(range);
    if (first == end) {
        return {};
    }
    if (has_held_pages_) {
        const auto stored = protocol::Pages::Client{server_of(mapper_)}.put_away(
            mapper_.local_id, offset_ + first * page_size, (end - first) * page_size);
        if (!stored && !is_end(stored.error())) {
            return stored;
        }
    }
    return take_lost_stores() ? fail(Error::input_output) : Result<void>();
}

Result<void> FileMapping::remove(Bytes range) {
    const auto written = write_back(range);
    const auto [first, end] = indices(range);
    const bool all = end - first == pages_.size(); // then releasing the space does it at once
    for (std::size_t index = first; index < end; ++index) {
        removed_ += std::exchange(pages_[index], Page::removed) != Page::removed ? 1 : 0;
        if (!all) {
            l4::flush(fpage_of(page(index), l4::rights::all));
        }
    }
    all_shared_ &= first == end;
    return written;
}

Result<void> FileMapping::flush() const {
    if (!stores()) {
        return {};
    }
    // So that the next store faults, and is known of if it gets lost.
    for (Bytes rest = bytes_; !rest.empty();) {
        const auto pages = l4::Fpage::largest(address_of(rest), rest.size(),
                                              std::bit_width(rest.size()), l4::rights::write);
        l4::flush(pages);
        rest = rest.subspan(pages.size());
    }
    return file_.flush();
}

} // namespace fs
