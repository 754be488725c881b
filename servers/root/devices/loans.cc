#include "servers/root/devices/loans.h"

#include <l4/kip.h>

#include <algorithm>

#include "servers/root/devices/drivers.h"
#include "servers/root/machine/pci.h"
#include "servers/root/memory/physical_memory.h"

namespace root::loans {
namespace {

using protocol::Error;
using protocol::Result;

struct Loan {
    l4::Word number;
    Lender lender; // its memory is null once the loan is recalled
    task::Id driver;
    task::Range pages;
    iommu::Access access;

    // Once it is open.
    task::Range addresses{};
    std::set<iommu::Enclosure*> enclosures{};
    l4::Fpage filler{};

    [[nodiscard]] bool is_open() const { return addresses.size != 0; }
};

std::vector<Loan> loans;
l4::Word last_number = 0;

// It is above all DMA memory, and no switch takes it for the address of another device.
task::Range window() {
    constexpr l4::Word size = task::layout::gib;
    static const l4::Word start = [] {
        l4::Word end_of_ram = 4 * task::layout::gib;
        for (const l4::MemoryDescriptor& memory : l4::kip().memory()) {
            if (!memory.is_virtual() && memory.type() == l4::MemoryType::ram) {
                end_of_ram = std::max(end_of_ram, memory.high() + 1);
            }
        }
        return pci::bus().find_hole(task::round_up(end_of_ram, size), size);
    }();
    return {start, size};
}

bool overlap(task::Range first, task::Range second) {
    return first.start < second.end() && second.start < first.end();
}

// A page stays unused behind each loan, so that a transfer that overruns one faults.
std::optional<task::Range> find_room(l4::Word size) {
    std::map<l4::Word, l4::Word> taken;
    for (const Loan& loan : loans) {
        if (loan.is_open()) {
            taken[loan.addresses.start] = loan.addresses.end();
        }
    }
    task::Range room{window().start, size};
    for (const auto& [start, end] : taken) {
        if (room.end() < start) {
            break;
        }
        room.start = end + l4::page_size;
    }
    return window().contains(room) ? std::optional{room} : std::nullopt;
}

// False if a page is not the lender's to lend, or `visit` gives false.
bool for_each_run(const Loan& loan, auto visit) {
    const l4::Word rights =
        loan.access == iommu::Access::read ? l4::rights::read : l4::rights::read_write;
    for (l4::Word done = 0; done < loan.pages.size;) {
        task::Range frames = loan.lender.memory->own_frames(loan.pages.start + done, rights);
        frames.size = std::min(frames.size, loan.pages.size - done);
        if (frames.size == 0 || !visit(done, frames)) {
            return false;
        }
        done += frames.size;
    }
    return true;
}

void shut(const Loan& loan) {
    for (iommu::Enclosure* enclosure : loan.enclosures) {
        enclosure->close(loan.addresses);
        enclosure->commit();
    }
}

// A command may be in flight. With a filler it ends well, so no client can make a device fail. But
// that of a dead driver had better fail than store the filler's bytes, as nobody will learn of it.
void take_back(Loan& loan) {
    loan.lender.memory = nullptr;
    if (devices::find(loan.driver) == nullptr) {
        shut(loan);
        return;
    }
    for (iommu::Enclosure* enclosure : loan.enclosures) {
        static_cast<void>(enclosure->open(loan.addresses, loan.access, loan.filler.base(), 0));
        enclosure->commit();
    }
}

std::size_t recall_if(auto is_due) {
    std::size_t count = 0;
    for (Loan& loan : loans) {
        if (loan.lender.memory != nullptr && is_due(loan)) {
            take_back(loan);
            ++count;
        }
    }
    std::erase_if(
        loans, [](const Loan& loan) { return loan.lender.memory == nullptr && !loan.is_open(); });
    return count;
}

std::size_t close_if(auto is_due) {
    return std::erase_if(loans, [&](const Loan& loan) {
        if (!is_due(loan)) {
            return false;
        }
        if (loan.is_open()) {
            shut(loan);
            physical::release(loan.filler);
        }
        return true;
    });
}

} // namespace

Result<l4::Word> lend(const Lender& lender, task::Id driver, task::Range pages, bool writable) {
    const devices::Driver* borrower = devices::find(driver);
    if (borrower == nullptr || borrower->enclosures_for_loans().empty()) {
        return std::unexpected(Error::not_supported);
    }
    const Loan loan{last_number + 1, lender, driver, pages,
                    writable ? iommu::Access::read_write : iommu::Access::read};
    if (pages.size == 0 || pages.size > protocol::max_loan_bytes ||
        (pages.start | pages.size) % l4::page_size != 0 ||
        !for_each_run(loan, [](l4::Word /*offset*/, task::Range /*frames*/) { return true; })) {
        return std::unexpected(Error::invalid_argument);
    }
    const auto held = std::ranges::count(loans, lender.account,
                                         [](const Loan& other) { return other.lender.account; });
    if (l4::Word(held) >= protocol::max_loans) {
        return std::unexpected(Error::too_many_open);
    }
    loans.push_back(loan);
    return ++last_number;
}

Result<void> recall(task::Id lender, l4::Word number) {
    const auto is_it = [&](const Loan& loan) {
        return loan.number == number && loan.lender.task == lender;
    };
    return recall_if(is_it) != 0 ? Result<void>{} : std::unexpected(Error::not_found);
}

void recall_within(const AddressSpace& memory, task::Range pages) {
    if (!loans.empty()) [[unlikely]] {
        recall_if([&](const Loan& loan) {
            return loan.lender.memory == &memory && overlap(loan.pages, pages);
        });
    }
}

Result<protocol::OpenLoan> open(task::Id driver, task::Id lender, l4::Word number) {
    const auto loan = std::ranges::find(loans, number, &Loan::number);
    if (loan == loans.end() || loan->driver != driver || loan->lender.task != lender ||
        loan->is_open()) {
        return std::unexpected(Error::not_found);
    }
    const auto room = find_room(loan->pages.size);
    const auto filler = room ? physical::allocate(l4::page_bits) : std::nullopt;
    if (!filler) {
        return std::unexpected(Error::no_memory);
    }
    std::ranges::fill(physical::bytes(*filler), 0);
    loan->addresses = *room;
    loan->filler = *filler;
    loan->enclosures = devices::find(driver)->enclosures_for_loans();
    const auto open_in = [&](iommu::Enclosure* enclosure) {
        const bool is_whole = for_each_run(*loan, [&](l4::Word offset, task::Range frames) {
            return enclosure->open({room->start + offset, frames.size}, loan->access, frames.start);
        });
        enclosure->commit();
        return is_whole;
    };
    if (loan->enclosures.empty() || !std::ranges::all_of(loan->enclosures, open_in)) {
        static_cast<void>(close(driver, number));
        return std::unexpected(Error::no_memory);
    }
    return protocol::OpenLoan{.address = room->start,
                              .size = room->size,
                              .writable = loan->access == iommu::Access::read_write ? 1U : 0U};
}

Result<void> close(task::Id driver, l4::Word number) {
    const auto is_it = [&](const Loan& loan) {
        return loan.number == number && loan.driver == driver;
    };
    return close_if(is_it) != 0 ? Result<void>{} : std::unexpected(Error::not_found);
}

void close_all(task::Id driver) {
    close_if([driver](const Loan& loan) { return loan.driver == driver; });
}

bool was_for_a_dead_driver(l4::Word device_address) {
    return std::ranges::any_of(loans, [&](const Loan& loan) {
        return loan.addresses.contains(device_address) && devices::find(loan.driver) == nullptr;
    });
}

} // namespace root::loans
