#include "servers/root/machine/pci_interrupts.h"

#include <l4/interrupt_routes.h>

#include <algorithm>
#include <vector>

#include "servers/root/iommu/iommu.h"
#include "servers/root/machine/interrupts.h"
#include "servers/root/machine/pci.h"
#include "servers/root/memory/physical_memory.h"

namespace root::pci_interrupts {
namespace {

using iommu::Message;
using l4::Word;
using task::hardware::InterruptKind;
using task::hardware::InterruptRoute;

constexpr Word first_bar = 0x10;
constexpr Word bar_count = 6;
constexpr Word line_register = 0x3C;
constexpr Word pin_register = 0x3D;

// Both capabilities have a control word at this offset.
constexpr Word control = 2;

namespace msi {
constexpr unsigned id = 0x05;
constexpr Word enable = 1 << 0;
constexpr Word several_messages = 7 << 4;
constexpr Word has_wide_address = 1 << 7;
constexpr Word has_masks = 1 << 8;
} // namespace msi

namespace msi_x {
constexpr unsigned id = 0x11;
constexpr Word last_entry = 0x7FF;
constexpr Word mask_all = 1 << 14;
constexpr Word enable = 1 << 15;

struct Entry {
    static constexpr std::uint32_t masked = 1;

    volatile std::uint32_t address, high_address, data, control;
};
} // namespace msi_x

struct User {
    task::Id task;
    Word function;
    InterruptRoute route;
};

std::vector<User> users;

// One capability of a function.
class Capability {
public:
    Capability(Word function, unsigned id)
        : function_(function), start_(pci::bus().capability(function, id)) {}

    [[nodiscard]] bool exists() const { return start_ != 0; }

    [[nodiscard]] Word read(Word offset, Word width) const {
        return pci::space().read(function_, start_ + offset, width);
    }
    void write(Word offset, Word width, Word value) const {
        pci::space().write(function_, start_ + offset, width, value);
    }
    void change_control(Word clear, Word set) const {
        write(control, 2, (read(control, 2) & ~clear) | set);
    }

private:
    Word function_;
    Word start_;
};

// Empty unless it lies among the function's own registers.
std::span<msi_x::Entry> table_of(Word function, const Capability& capability) {
    constexpr Word is_wide = 4;
    const auto read_bar = [function](Word bar) {
        return Word{bar < bar_count ? pci::space().read(function, first_bar + 4 * bar, 4) : 0};
    };
    const Word place = capability.read(4, 4);
    const Word low = read_bar(place & 7);
    const Word base = (low & ~15U) | ((low & is_wide) != 0 ? read_bar((place & 7) + 1) << 32 : 0);
    const Word count = (capability.read(control, 2) & msi_x::last_entry) + 1;
    const task::Range table{base + (place & ~7U), count * sizeof(msi_x::Entry)};
    const Word page = table.start & ~(l4::page_size - 1);
    const auto holds_table = [table](task::Range range) { return range.contains(table); };
    if (std::ranges::none_of(pci::bus().find(function)->memory, holds_table) ||
        !physical::claim_device({page, task::round_up(table.end() - page, l4::page_size)})) {
        return {};
    }
    return {reinterpret_cast<msi_x::Entry*>(physical::bytes(table).data()), count};
}

bool start_msi_x(Word function, Message message) {
    const Capability capability{function, msi_x::id};
    const auto table =
        capability.exists() ? table_of(function, capability) : std::span<msi_x::Entry>{};
    if (table.empty()) {
        return false;
    }
    // Some functions take no write to their table until it is enabled.
    capability.change_control(0, msi_x::enable | msi_x::mask_all);
    for (msi_x::Entry& entry : table) { // the firmware may have used any
        entry.control = entry.control | msi_x::Entry::masked;
    }
    table[0].address = message.address;
    table[0].high_address = 0;
    table[0].data = message.data;
    table[0].control = table[0].control & ~msi_x::Entry::masked;
    const bool is_taken = table[0].address == message.address;
    capability.change_control(is_taken ? msi_x::mask_all : msi_x::mask_all | msi_x::enable, 0);
    return is_taken;
}

bool start_msi(Word function, Message message) {
    const Capability capability{function, msi::id};
    if (!capability.exists()) {
        return false;
    }
    const Word abilities = capability.read(control, 2);
    const Word data = (abilities & msi::has_wide_address) != 0 ? 12 : 8;
    capability.write(4, 4, message.address);
    if ((abilities & msi::has_wide_address) != 0) {
        capability.write(8, 4, 0);
    }
    capability.write(data, 2, message.data);
    if ((abilities & msi::has_masks) != 0) {
        capability.write(data + 4, 4, 0);
    }
    capability.change_control(msi::several_messages, msi::enable);
    return true;
}

std::optional<InterruptRoute> start_messages(Word function) {
    const auto line = interrupts::allot();
    if (!line) {
        return std::nullopt;
    }
    const auto message = iommu::allow_message(pci::Address(function), *line);
    if (message && start_msi_x(function, *message)) {
        return InterruptRoute{InterruptKind::msi_x, unsigned(*line)};
    }
    if (message && start_msi(function, *message)) {
        return InterruptRoute{InterruptKind::msi, unsigned(*line)};
    }
    interrupts::release(*line);
    return std::nullopt;
}

// The firmware's note is right for the 8259. Under an I/O APIC the pin may arrive elsewhere, which
// only byte code could tell, and then the driver polls.
InterruptRoute route_of_pin(Word function) {
    const Word line = pci::space().read(function, line_register, 1);
    if (pci::space().read(function, pin_register, 1) == 0 || line < 3 ||
        line >= l4::first_message_line) {
        return {};
    }
    return {InterruptKind::pin, unsigned(line)};
}

} // namespace

InterruptRoute route(task::Id task, Word function) {
    std::optional<InterruptRoute> found;
    for (const User& user : users) {
        if (user.function == function && user.task == task) {
            return user.route;
        }
        found = user.function == function ? user.route : found;
    }
    if (!found) {
        pci::bus().stop_messages(function); // both kinds must never be on
        found = start_messages(function);
    }
    if (!found) {
        return route_of_pin(function);
    }
    users.push_back({task, function, *found});
    return *found;
}

bool is_routed_to(task::Id task, Word line) {
    return std::ranges::any_of(
        users, [&](const User& user) { return user.task == task && user.route.line == line; });
}

void forget(task::Id task) {
    for (const User& user : users) {
        if (user.task == task && std::ranges::count(users, user.function, &User::function) == 1) {
            pci::bus().stop_messages(user.function);
            interrupts::release(user.route.line);
        }
    }
    std::erase_if(users, [task](const User& user) { return user.task == task; });
}

} // namespace root::pci_interrupts
