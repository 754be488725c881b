// sigma0: the root of every mapping. Its address space is physical memory, one to one.

#include <l4/sigma0.h>

#include "kernel/sigma0/memory_map.h"

namespace sigma0 {
namespace {

constexpr Word debug_label = l4::protocol_label(-1001);

// A wait with a timeout keeps requests off the fast path, which does not ask who may reach sigma0.
constexpr auto timeouts = l4::Timeouts::make(l4::Time::zero(), l4::Time::period(Word{1} << 40));

constinit MemoryMap<4096> memory;

Use use_of(const l4::MemoryDescriptor& descriptor) {
    switch (descriptor.type()) {
    case l4::MemoryType::ram:
        return Use::ram;
    case l4::MemoryType::shared:
        return Use::shared;
    case l4::MemoryType::loader:
        return descriptor.subtype() == l4::loader_memory::initial_server ? Use::by_address
                                                                         : Use::by_request;
    case l4::MemoryType::dedicated:
    case l4::MemoryType::firmware:
        return Use::by_address;
    default:
        return Use::refused;
    }
}

void read_memory_descriptors() {
    const l4::Kip& kip = l4::kip();
    for (const l4::MemoryDescriptor& descriptor : kip.memory()) {
        if (!descriptor.is_virtual()) {
            const Word end =
                descriptor.high() < memory.limit ? descriptor.high() + 1 : memory.limit;
            memory.set(descriptor.low(), end, {use_of(descriptor)});
        }
    }
    memory.set(kip.sigma0.low, kip.sigma0.high, {Use::refused});
}

l4::Registers mapping_of(l4::Fpage page) {
    const auto item = l4::MapItem::map(page, page.base());
    return {{l4::Tag::make(0, 0, 2).raw, item.header, item.fpage.raw}};
}

/// Nil to refuse.
l4::Fpage grant_request(l4::ThreadId client, l4::Fpage wanted, Word attributes) {
    const unsigned bits = wanted.size_bits();
    if (attributes != 0 || bits < l4::page_bits) {
        return l4::Fpage::nil();
    }
    const bool any = wanted.with_rights(l4::rights::all) == l4::sigma0::any_memory(bits);
    const auto start = any ? memory.find_ram(wanted.size()) : wanted.base();
    return start && memory.claim(*start, wanted.size(), client, false)
               ? l4::Fpage::make(*start, bits, l4::rights::all)
               : l4::Fpage::nil();
}

std::optional<l4::Registers> answer(l4::ThreadId client, const l4::Registers& message) {
    const l4::Tag tag = message.tag();
    if (tag.failed()) {
        return std::nullopt;
    }
    if (l4::page_fault::matches(tag)) {
        const auto page = l4::Fpage::make(message.mr[1], l4::page_bits, l4::rights::all);
        if (memory.claim(page.base(), page.size(), client, true)) {
            return mapping_of(page);
        }
    } else if (tag.label() == l4::sigma0::request_tag.label() && tag.untyped() == 2) {
        return mapping_of(grant_request(client, {message.mr[1]}, message.mr[2]));
    } else if (tag.label() == debug_label) {
        return l4::Registers{};
    }
    return std::nullopt;
}

} // namespace

extern "C" [[noreturn]] void sigma0_main() {
    read_memory_descriptors();
    l4::ThreadId client = l4::ThreadId::nil();
    l4::Registers reply{};
    for (;;) {
        const l4::IpcResult request = l4::ipc(client, l4::ThreadId::any(), timeouts, reply);
        const auto result = answer(request.from, request.message);
        client = result ? request.from : l4::ThreadId::nil();
        reply = result.value_or(l4::Registers{});
    }
}

} // namespace sigma0
