#include "libfs/client/transfers/mapping.h"

#include <protocol/mapping.h>
#include <task/memory.h>

#include <bit>
#include <memory>
#include <new>

#include "libfs/common/pages.h"

namespace fs {
namespace {

constexpr unsigned max_bits = std::countr_zero(task::max_fpage_size);

} // namespace

Result<PageLayout> page_layout_of(const FileId& route, bool writable) {
    const std::unique_ptr<Extent[]> buffer(new (std::nothrow) Extent[protocol::max_extents]);
    if (buffer == nullptr) {
        return fail(Error::no_memory);
    }
    const auto reply = TRY(protocol::Mapping::Client{server_of(route)}.describe(
        route.local_id, writable ? 1 : 0, {buffer.get(), protocol::max_extents}));
    if (reply.block_bits < l4::page_bits || reply.block_bits > max_bits) {
        return fail(Error::bad_message);
    }
    return PageLayout{{reply.start, {reply.extents.begin(), reply.extents.end()}},
                      static_cast<unsigned>(reply.block_bits)};
}

Result<void> map_page(const FileId& route, Offset offset, std::byte* page, Bytes room,
                      bool writable) {
    const auto address = reinterpret_cast<l4::Word>(page);
    auto window = l4::Fpage::make(address, max_bits);
    while (window.base() < address_of(room) ||
           window.base() + window.size() > address_of(room) + room.size()) {
        window = l4::Fpage::make(address, window.size_bits() - 1);
    }
    TRY(protocol::Mapping::Client{server_of(route)}.map(
        route.local_id, offset, address, window.size_bits(), writable ? 1 : 0, window));
    return {};
}

} // namespace fs
