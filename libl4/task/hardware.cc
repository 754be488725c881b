#include <l4/ipc.h>
#include <l4/protocols.h>
#include <protocol/hardware.h>
#include <task/hardware.h>
#include <task/memory.h>

#include "libl4/task/runtime.h"

namespace task::hardware {
namespace {

protocol::Hardware::Client root() {
    return protocol::Hardware::Client{runtime::root()};
}

// Reading a register can have effects, so the pages are asked for, not touched.
void fault_in(Range pages) {
    const l4::Word acceptor = l4::utcb().br(0);
    l4::utcb().accept(l4::Acceptor::make(l4::Fpage::whole_space()));
    for (l4::Word next = pages.start; next < pages.end();) {
        l4::call(runtime::root(), {{l4::page_fault::tag(l4::rights::write).raw, next, 0}});
        next += l4::Fpage::largest(next, pages.end() - next, max_fpage_bits).size();
    }
    l4::utcb().br(0) = acceptor;
}

} // namespace

protocol::Result<std::span<std::byte>> map(std::uint64_t physical, std::size_t size) {
    const std::uint64_t offset = physical % page_size;
    const std::uint64_t whole = round_up(offset + size, page_size);
    if (whole < size) {
        return std::unexpected(protocol::Error::invalid_argument);
    }
    const auto address = root().map_device(physical - offset, whole);
    if (!address) {
        return std::unexpected(address.error());
    }
    fault_in({*address, whole});
    return runtime::bytes_of({*address + offset, size});
}

protocol::Result<DmaMemory> allocate_dma(std::size_t size) {
    const auto reply = root().allocate_dma(size);
    if (!reply) {
        return std::unexpected(reply.error());
    }
    const Range range{reply->address, size};
    runtime::make_present(range);
    return DmaMemory{runtime::bytes_of(range), reply->physical};
}

protocol::Result<std::uint32_t> read_pci(std::uint16_t function, unsigned offset, unsigned width) {
    const auto value = root().read_pci(function, offset, width);
    if (!value) {
        return std::unexpected(value.error());
    }
    return static_cast<std::uint32_t>(*value);
}

protocol::Result<void> write_pci(std::uint16_t function, unsigned offset, unsigned width,
                                 std::uint32_t value) {
    return root().write_pci(function, offset, width, value);
}

protocol::Result<void> claim_pci(std::uint16_t function, unsigned unit) {
    return root().claim_pci(function, unit);
}

protocol::Result<bool> is_pci_shared(std::uint16_t function) {
    const auto shared = root().is_pci_shared(function);
    if (!shared) {
        return std::unexpected(shared.error());
    }
    return *shared != 0;
}

protocol::Result<std::uint16_t> find_pci(unsigned from) {
    const auto function = root().find_pci(from);
    if (!function) {
        return std::unexpected(function.error());
    }
    return static_cast<std::uint16_t>(*function);
}

protocol::Result<Loan> lend(l4::ThreadId driver, std::span<const std::byte> pages, bool writable) {
    const auto loan = root().lend(id_of(driver.raw).raw, reinterpret_cast<l4::Word>(pages.data()),
                                  pages.size(), writable ? 1 : 0);
    if (!loan) {
        return std::unexpected(loan.error());
    }
    return Loan{*loan};
}

void recall(Loan loan) {
    static_cast<void>(root().recall(l4::Word(loan)));
}

protocol::Result<OpenLoan> open_loan(Id lender, Loan loan) {
    const auto opened = root().open_loan(lender.raw, l4::Word(loan));
    if (!opened) {
        return std::unexpected(opened.error());
    }
    return OpenLoan{opened->address, opened->size, opened->writable != 0};
}

void close_loan(Loan loan) {
    static_cast<void>(root().close_loan(l4::Word(loan)));
}

protocol::Result<InterruptRoute> route_interrupt(std::uint16_t function) {
    const auto reply = root().route_interrupt(function);
    if (!reply) {
        return std::unexpected(reply.error());
    }
    return InterruptRoute{InterruptKind(reply->kind), unsigned(reply->line)};
}

protocol::Result<void> attach_interrupt(unsigned line) {
    return root().attach_interrupt(line);
}

protocol::Result<bool> await_interrupt(unsigned line, std::uint64_t microseconds) {
    const auto fired = root().await_interrupt(line, microseconds);
    if (!fired) {
        return std::unexpected(fired.error());
    }
    return *fired != 0;
}

} // namespace task::hardware
