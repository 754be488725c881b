// The machine's VT-d units as a whole. docs/internals/devices.md has the design.
//
// A function reaches only what is opened in its *enclosure*. That is made when it is first needed,
// with the memory that the firmware has reserved for the function, and lasts. Functions that a
// bridge gives one name have one enclosure.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>

#include <optional>
#include <vector>

#include "servers/root/iommu/unit.h"

namespace root::iommu {

class Enclosure {
public:
    Enclosure(Unit& unit, Domain domain) : unit_(unit), domain_(domain) {}

    // As Unit::set. Both take effect at `commit`.
    [[nodiscard]] bool open(task::Range addresses, Access access, std::uint64_t frame,
                            std::uint64_t stride = 4096) {
        return unit_.set(domain_, addresses, access, frame, stride);
    }
    void close(task::Range addresses) { static_cast<void>(open(addresses, Access::none, 0)); }
    void commit();

    [[nodiscard]] bool is_of(const Unit& unit) const { return &unit == &unit_; }
    [[nodiscard]] const Domain& domain() const { return domain_; }

private:
    Unit& unit_;
    Domain domain_;
};

// Before any task runs. The service thread is to call `on_fault` when there are faults to take.
void start(void (*on_fault)());

[[nodiscard]] bool translates_for(pci::Address function);

// Null if no unit translates for the function.
[[nodiscard]] protocol::Result<Enclosure*> enclose(pci::Address function);

// Null if the requester has none.
[[nodiscard]] Enclosure* enclosure_of(pci::Address requester);

struct Message {
    std::uint32_t address;
    std::uint32_t data;
};

// Lets the function raise a line, and gives what it must write for that. None if no message of
// its would arrive.
[[nodiscard]] std::optional<Message> allow_message(pci::Address function, l4::Word line);

[[nodiscard]] std::vector<Fault> take_faults();

} // namespace root::iommu
