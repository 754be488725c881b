#include "libfs/client/file_mapping.h"

#include <l4/syscalls.h>
#include <task/memory.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "libfs/client/transfers/mapping.h"
#include "libfs/common/pages.h"

namespace fs {
namespace {

using task::page_size;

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
    return mapping;
}

FileMapping::FileMapping(Handle file, Offset offset, std::size_t size, std::size_t shift,
                         Access access)
    : PagedRegion(size + shift), file_(std::move(file)), offset_(offset), access_(access),
      copies_(task::reserve(2 * size)) {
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
    return copies_.subspan(2 * index * page_size, page_size);
}

Bytes FileMapping::twin_of(std::size_t index) const {
    return copies_.subspan((2 * index + 1) * page_size, page_size);
}

task::PagedRegion::Answer FileMapping::resolve(std::byte* address, l4::Word access) {
    const bool writing = (access & l4::rights::write) != 0;
    const std::size_t index = static_cast<std::size_t>(address - bytes_.data()) / page_size;
    if (index >= pages_.size() || pages_[index] == Page::removed ||
        (access & l4::rights::execute) != 0 || !(writing ? access_.writable : access_.readable)) {
        return {false};
    }
    const bool shares = file_.is_open() && server_maps_ && (access_.shared || !access_.writable);
    if (shares && pages_[index] == Page::absent && share(index, writing)) {
        return {true};
    }
    if (pages_[index] != Page::copied && !copy(index)) {
        return {false};
    }
    const l4::Word rights = access_.writable ? l4::rights::read_write : l4::rights::read;
    return {true, l4::MapItem::map(fpage_of(copy_of(index), rights), address_of(page(index)))};
}

Result<void> FileMapping::share(std::size_t index, bool writing) {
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
        if (!route.covers(offset) || route.hole) {
            return fail(Error::out_of_range);
        }
        const auto mapped = map_page(route.target, offset, page(index).data(), room, writing);
        if (mapped && writing) {
            file_.anchor_.note_change();
        }
        if (mapped || !is_end(mapped.error()) || (fresh && mapped.error() != Error::server_gone)) {
            // Where the base keeps only a range to itself, other routes may map.
            server_maps_ = mapped || mapped.error() != Error::not_supported ||
                           (route.target == file_.base() && route.end != max_offset);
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

Result<void> FileMapping::copy(std::size_t index) {
    const Bytes copy = copy_of(index);
    if (pages_[index] == Page::absent &&
        !task::commit({copy.data(), (has_twins() ? 2 : 1) * page_size})) {
        return fail(Error::no_memory);
    }
    pages_[index] = Page::stale;
    all_shared_ = false;
    std::size_t done = 0;
    for (std::size_t count = 1; file_.is_open() && count != 0 && done < page_size; done += count) {
        // Asking for a route at the file's end could allocate too.
        const Offset offset = offset_ + index * page_size + done;
        count = TRY(done == 0 ? read(offset, copy)
                              : file_.read_base(offset, copy.subspan(done), Mode::string));
    }
    if (file_.is_open() && done == 0) {
        return fail(Error::out_of_range);
    }
    std::memset(copy.data() + done, 0, page_size - done);
    if (has_twins()) {
        std::memcpy(twin_of(index).data(), copy.data(), page_size);
    }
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

Result<void> FileMapping::store_changes(std::size_t index) {
    if (!has_twins() || std::memcmp(copy_of(index).data(), twin_of(index).data(), page_size) == 0) {
        return {};
    }
    const Offset file_size = TRY(file_.attributes()).size;
    const Offset offset = offset_ + index * page_size;
    const std::size_t size = std::min(page_size, file_size - std::min(file_size, offset));
    const Bytes copy = copy_of(index);
    const Bytes twin = twin_of(index);
    std::size_t first = 0;
    std::size_t end = size;
    while (first < end && copy[first] == twin[first]) {
        ++first;
    }
    while (first < end && copy[end - 1] == twin[end - 1]) {
        --end;
    }
    std::array<std::byte, page_size> buffer;
    const Bytes merged = std::span(buffer).subspan(first, end - first);
    TRY(file_.read_all(offset + first, merged, Mode::string));
    for (std::size_t at = first; at < end; ++at) {
        buffer[at] = copy[at] != twin[at] ? copy[at] : buffer[at];
    }
    return file_.write_all(offset + first, merged, Mode::string);
}

// A page that fails keeps its changes, and holds no other back.
Result<void> FileMapping::write_back(Bytes range) {
    Result<void> result;
    const auto [first, end] = indices(range);
    for (std::size_t index = first; access_.shared && !all_shared_ && index < end; ++index) {
        if (pages_[index] != Page::copied) {
            continue;
        }
        if (const auto stored = store_changes(index); !stored) {
            result = result ? stored : result;
            continue;
        }
        l4::flush(fpage_of(page(index), l4::rights::all));
        pages_[index] = Page::stale;
    }
    return result;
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
    if (!has_twins()) {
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
