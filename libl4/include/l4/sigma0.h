// Requests to sigma0, which owns all physical memory at boot.
//
// RAM and loader pages go to the first thread that asks, for good; device memory goes to anyone.
#pragma once

#include <l4/ipc.h>
#include <l4/protocols.h>

namespace l4::sigma0 {

/// MR1 an fpage of physical memory, MR2 zero. The answer is a map item, with a nil fpage to refuse.
inline constexpr Tag request_tag = Tag::make(protocol_label(-6), 2);

/// Asks for any free RAM of 2^size_bits bytes.
constexpr Fpage any_memory(unsigned size_bits) {
    return {~Word{1023} | Word{size_bits} << 4 | rights::all};
}

/// Maps `physical` into `window`; a larger window takes it at the offset of its physical address.
/// Returns the physical fpage, or nil if sigma0 refused.
[[nodiscard]] inline Fpage request(Fpage physical, Fpage window = Fpage::whole_space()) {
    const Word acceptor = utcb().br(0);
    utcb().accept(Acceptor::make(window));
    const Registers answer =
        call(kip().sigma0_id(), {{request_tag.raw, physical.with_rights(rights::all).raw, 0}});
    utcb().br(0) = acceptor;
    const MapItem item{answer.mr[1], {answer.mr[2]}};
    if (answer.tag().failed() || answer.tag().typed() != 2 || item.fpage.is_nil()) {
        return Fpage::nil();
    }
    return Fpage::make(item.send_base(), item.fpage.size_bits(), rights::all);
}

/// Maps the pages that hold a physical range at their own addresses.
[[nodiscard]] inline bool request_range(Word address, Word size) {
    constexpr unsigned portable_size_bits = 20; // Pistachio mishandles larger mappings
    const Word end = (address + size + page_size - 1) & ~(page_size - 1);
    for (Word next = address & ~(page_size - 1); next < end;) {
        const Fpage piece = Fpage::largest(next, end - next, portable_size_bits);
        if (request(piece).is_nil()) {
            return false;
        }
        next += piece.size();
    }
    return true;
}

} // namespace l4::sigma0
