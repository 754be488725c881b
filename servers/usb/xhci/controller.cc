#include "servers/usb/xhci/controller.h"

#include "libfs/driver/waiter.h"
#include "servers/usb/xhci/slot.h"

namespace usb::xhci {
namespace {

constexpr std::uint32_t gone = ~0U;
constexpr Microseconds handoff_limit = second;
constexpr Microseconds halt_limit = 100 * millisecond;
constexpr Microseconds reset_limit = 5 * second;
constexpr Microseconds command_limit = 5 * second;

namespace capability {
constexpr std::size_t length = 0x00;
constexpr std::size_t counts = 0x04;
constexpr std::size_t scratchpads = 0x08;
constexpr std::size_t features = 0x10;
constexpr std::size_t doorbells = 0x14;
constexpr std::size_t runtime = 0x18;
constexpr std::size_t size = 0x20;

constexpr std::uint32_t wide_addresses = 1U << 0;
constexpr std::uint32_t wide_contexts = 1U << 2;
} // namespace capability

namespace operational {
constexpr std::size_t command = 0x00;
constexpr std::size_t status = 0x04;
constexpr std::size_t page_sizes = 0x08;
constexpr std::size_t command_ring = 0x18;
constexpr std::size_t contexts = 0x30;
constexpr std::size_t configuration = 0x38;
constexpr std::size_t ports = 0x400;
constexpr std::size_t port_size = 0x10;

constexpr std::uint32_t run = 1U << 0; // of command
constexpr std::uint32_t reset = 1U << 1;
constexpr std::uint32_t interrupts = 1U << 2;
constexpr std::uint32_t halted = 1U << 0; // of status
constexpr std::uint32_t system_error = 1U << 2;
constexpr std::uint32_t has_interrupted = 1U << 3;
constexpr std::uint32_t not_ready = 1U << 11;
constexpr std::uint32_t internal_error = 1U << 12;
constexpr std::uint32_t abort = 1U << 2; // of command_ring
constexpr std::uint32_t ring_runs = 1U << 3;
} // namespace operational

namespace interrupter {
constexpr std::size_t first = 0x20; // in the runtime registers
constexpr std::size_t management = 0x00;
constexpr std::size_t moderation = 0x04;
constexpr std::size_t table_size = 0x08;
constexpr std::size_t table = 0x10;
constexpr std::size_t dequeue = 0x18;
constexpr std::size_t size = 0x20;

constexpr std::uint32_t enabled_and_seen = 3;
constexpr std::uint32_t handled = 1U << 3;
constexpr std::uint32_t least_gap = 40; // in 250 ns. At first it is 1 ms, which each transfer pays
} // namespace interrupter

namespace port_bit {
constexpr std::uint32_t enabled = 1U << 1; // writing it disables
constexpr std::uint32_t reset = 1U << 4;
constexpr std::uint32_t power = 1U << 9;
constexpr std::uint32_t changes = 0x7FU << 17;
constexpr std::uint32_t warm_reset = 1U << 31;
constexpr std::uint32_t settings = power | 3U << 14 | 7U << 25; // which a write must repeat
} // namespace port_bit

// A firmware that doesn't let go is overruled (4.22.1).
void take_from_firmware(const Registers& legacy) {
    constexpr std::size_t firmware_has_it = 2;
    constexpr std::size_t system_has_it = 3;
    constexpr std::size_t traps = 4;
    constexpr std::uint32_t reserved = 7U << 1 | 0xFFU << 5 | 7U << 17;
    constexpr std::uint32_t pending = 7U << 29;
    task::log("asking the firmware for the controller");
    legacy.write<std::uint8_t>(system_has_it, legacy.read<std::uint8_t>(system_has_it) | 1);
    if (!poll(handoff_limit,
              [&] { return (legacy.read<std::uint8_t>(firmware_has_it) & 1) == 0; })) {
        task::log("the firmware does not hand the controller over; taking it");
        legacy.write<std::uint8_t>(firmware_has_it, 0);
    }
    legacy.write(traps, (legacy.read(traps) & reserved) | pending);
}

// Intel's chipsets that also have EHCI leave their sockets wired to that until they are told.
void take_from_ehci(const pci::Function& function) {
    constexpr std::uint32_t intel = 0x8086;
    constexpr std::uint32_t ehci_class = 0x0C0320;
    constexpr unsigned subsystem = 0x2C;
    constexpr std::uint32_t unswitchable_vaio = 0x90A8104D;
    constexpr unsigned super_speed_ports = 0xD8;
    constexpr unsigned slower_ports = 0xD0;
    constexpr unsigned to_allowed = 4; // each is followed by the mask of those that may be switched
    if (function.vendor() != intel || function.read(subsystem, 4) == unswitchable_vaio) {
        return;
    }
    pci::Scan scan;
    while (const auto other = scan.next()) {
        if (other->vendor() == intel && other->class_code() == ehci_class) {
            // SuperSpeed first, or a device that can do both settles for less.
            for (const unsigned ports : {super_speed_ports, slower_ports}) {
                function.write(ports, 4, function.read(ports + to_allowed, 4));
            }
            return;
        }
    }
}

// Reserved bits, among others, must be written as they are read (5.1.1).
void write_around(const Registers& registers, std::size_t offset, std::uint32_t kept,
                  std::uint32_t value) {
    registers.write(offset, (registers.read(offset) & kept) | value);
}

} // namespace

Attempt<std::unique_ptr<Xhci>> Xhci::open(const pci::Function& function) {
    auto controller = std::make_unique<Xhci>(function);
    TRY(controller->map());
    take_from_ehci(function);
    return controller;
}

Attempt<> Xhci::map() {
    const Registers own = TRY(function_.map(0, 0, capability::size));
    const std::uint32_t counts = own.read(capability::counts);
    const std::uint32_t scratchpads = own.read(capability::scratchpads);
    const std::uint32_t features = own.read(capability::features);
    slot_count_ = counts & 0xFF;
    port_count_ = counts >> 24;
    if (counts == gone || slot_count_ == 0 || port_count_ == 0) {
        return problem("its registers make no sense");
    }
    scratchpad_count_ = (scratchpads >> 21 & 31) << 5 | scratchpads >> 27;
    context_size_ = (features & capability::wide_contexts) != 0 ? 64 : 32;
    pool_.reaches_all = (features & capability::wide_addresses) != 0;
    operational_ = TRY(function_.map(0, own.read(capability::length) & 0xFC,
                                     operational::ports + port_count_ * operational::port_size));
    interrupter_ = TRY(function_.map(0, (own.read(capability::runtime) & ~31U) + interrupter::first,
                                     interrupter::size));
    doorbells_ =
        TRY(function_.map(0, own.read(capability::doorbells) & ~3U, 4 * (slot_count_ + 1)));
    task::log(format("%s: %u ports, %u slots, contexts of %lu bytes, %u scratchpad pages",
                     function_.name().c_str(), port_count_, slot_count_, context_size_,
                     scratchpad_count_));
    return read_capabilities(4 * (features >> 16));
}

Attempt<> Xhci::read_capabilities(std::size_t offset) {
    constexpr unsigned legacy_support = 1;
    constexpr unsigned supported_protocol = 2;
    constexpr unsigned most = 64;
    for (unsigned seen = 0; offset != 0 && seen < most; ++seen) {
        const std::uint32_t header = TRY(function_.map(0, offset, 4)).read(0);
        if ((header & 0xFF) == legacy_support) {
            take_from_firmware(TRY(function_.map(0, offset, 8)));
        } else if ((header & 0xFF) == supported_protocol) {
            const Registers protocol = TRY(function_.map(0, offset, 16));
            const unsigned first = protocol.read(8) & 0xFF;
            const unsigned end = std::min(first + (protocol.read(8) >> 8 & 0xFF), 256U);
            std::fill(protocols_.begin() + first, protocols_.begin() + end,
                      Protocol{header >> 24 >= 3, std::uint8_t(protocol.read(12) & 31)});
        }
        const std::size_t step = header == gone ? 0 : 4 * (header >> 8 & 0xFF);
        offset = step == 0 ? 0 : offset + step;
    }
    return {};
}

void Xhci::halt() {
    using namespace operational;
    fail("it is halted");
    operational_.clear(operational::command, run | interrupts);
    static_cast<void>(
        driver::poll(halt_limit, [&] { return operational_.any(operational::status, halted); }));
}

Attempt<> Xhci::reset() {
    const auto is_ready = [this] {
        return !operational_.any(operational::command, operational::reset) &&
               !operational_.any(operational::status, operational::not_ready);
    };
    if (!driver::poll(reset_limit, is_ready)) {
        return problem("it does not get ready");
    }
    halt();
    if (!operational_.any(operational::status, operational::halted)) {
        return problem("it does not halt");
    }
    operational_.set(operational::command, operational::reset);
    sleep(millisecond); // Some of Intel's hang the machine if they are read any sooner.
    if (!driver::poll(reset_limit, is_ready)) {
        return problem("it does not come out of a reset");
    }
    if (!operational_.any(operational::page_sizes, 1)) {
        return problem("it cannot use pages of 4 KiB");
    }
    return {};
}

Attempt<> Xhci::lay_out() {
    blocks_.clear();
    const auto take = [this](std::size_t size) -> Attempt<DmaMemory> {
        return *blocks_.emplace_back(TRY(pool_.take(size)));
    };
    const DmaMemory contexts = TRY(take(page));
    contexts_ = &laid_out_as<std::uint64_t>(contexts);
    if (scratchpad_count_ != 0) {
        const DmaMemory list = TRY(take(2 * page));
        for (std::uint64_t& entry :
             std::span(&laid_out_as<std::uint64_t>(list), scratchpad_count_)) {
            entry = TRY(take(page)).physical;
        }
        contexts_[0] = list.physical;
    }
    input_ = TRY(take(page));
    control_buffer_ = TRY(take(largest_transfer));
    command_memory_ = TRY(take(page));
    commands_ = Ring{command_memory_};
    events_ = EventRing{TRY(take(page))};
    const DmaMemory segments = TRY(take(page));
    laid_out_as<std::array<std::uint64_t, 2>>(segments) = {events_.next(), EventRing::count};

    function_.enable(); // Being told of its segments makes the controller read them.
    write_around(operational_, operational::configuration, ~0x3FFU, slot_count_);
    operational_.write_pair(operational::contexts, contexts.physical);
    set_command_ring(commands_.next());
    write_around(interrupter_, interrupter::table_size, ~0xFFFFU, 1);
    interrupter_.write_pair(interrupter::dequeue, events_.next());
    interrupter_.write_pair(interrupter::table,
                            segments.physical | (interrupter_.read(interrupter::table) & 0x3F));
    interrupter_.write(interrupter::moderation, interrupter::least_gap);
    acknowledgement_ = interrupter_.read(interrupter::management) | interrupter::enabled_and_seen;
    interrupter_.write(interrupter::management, acknowledgement_);
    return {};
}

void Xhci::set_command_ring(std::uint64_t value) const {
    constexpr std::uint32_t reserved = 3U << 4;
    operational_.write_pair(operational::command_ring,
                            value | (operational_.read(operational::command_ring) & reserved));
}

Attempt<> Xhci::start() {
    TRY(reset());
    TRY(lay_out());
    operational_.set(operational::command, operational::run | operational::interrupts);
    if (!driver::poll(
            second, [&] { return !operational_.any(operational::status, operational::halted); })) {
        return problem("it does not start");
    }
    failure_ = nullptr;
    for (unsigned port = 1; port <= port_count_; ++port) {
        order(port, Action::power);
    }
    return {};
}

void Xhci::fail(const char* cause) {
    failure_ = failure_ != nullptr ? failure_ : cause;
}

Attempt<> Xhci::poll() {
    const std::uint32_t status = operational_.read(operational::status);
    if (status == gone) {
        fail("it is gone");
    } else if ((status & operational::system_error) != 0) {
        fail("it could not reach memory");
    } else if ((status & (operational::halted | operational::internal_error)) != 0) {
        fail("it has stopped by itself");
    }
    if (failure_ != nullptr) [[unlikely]] {
        return problem(failure_);
    }
    const bool has_interrupted = (status & operational::has_interrupted) != 0;
    if (has_interrupted) {
        operational_.write(operational::status, operational::has_interrupted);
        interrupter_.write(interrupter::management, acknowledgement_);
    }
    std::size_t taken = 0;
    for (std::optional<Trb> event; taken < EventRing::count && (event = events_.take()); ++taken) {
        if (event->type() == Trb::port_event) {
            news_.set(event->parameter >> 24 & 0xFF);
        } else if (event->type() == Trb::transfer_event && slots_[event->slot()] != nullptr) {
            slots_[event->slot()]->take(*event);
        } else if (event->type() == Trb::command_event && event->parameter == awaited_ &&
                   event->code() != code::ring_stopped) {
            answer_ = event;
        }
    }
    if (has_interrupted || taken != 0) {
        interrupter_.write_pair(interrupter::dequeue, events_.next() | interrupter::handled);
    }
    return {};
}

Trb Xhci::command(const Trb& trb) {
    answer_.reset();
    if (failure_ == nullptr) {
        commands_.push({&trb, 1}, {&awaited_, 1});
        ring(0, 0);
        if (!driver::poll(command_limit, [this] { return !poll() || answer_; })) {
            abort_command();
        }
    }
    return answer_.value_or(Trb{});
}

// A device that never answers can hold up the command that gives it an address (4.6.1.2).
void Xhci::abort_command() {
    set_command_ring((commands_.next() & ~0x3EULL) | operational::abort);
    const auto runs = [this] {
        return operational_.any(operational::command_ring, operational::ring_runs);
    };
    // Some stop the ring, and never send the event.
    if (!driver::poll(command_limit, [&] { return !poll() || (answer_ && !runs()); }) && runs()) {
        fail("it does not complete a command");
    } else if (failure_ == nullptr) {
        // Some take the address that came with the abort, which can name only every fourth TRB.
        std::ranges::fill(command_memory_.bytes, std::byte{});
        commands_ = Ring{command_memory_};
        set_command_ring(commands_.next());
    }
}

Attempt<std::unique_ptr<Slot>> Xhci::address(const Route& route) {
    const std::uint32_t type = protocols_[route.root_port].slot_type;
    const Trb answer = command(Trb::make(Trb::enable_slot, 0, 0, type << 16));
    TRY(check(answer));
    if (answer.slot() == 0 || answer.slot() > slot_count_ || slots_[answer.slot()] != nullptr) {
        fail("it gives out a slot that it does not have");
        return problem(failure_);
    }
    Route exact = route; // Links of 10 and 20 Gbit/s have numbers of their own (6.2.2).
    exact.speed_number = route.hubs == 0 ? read_port(route.root_port) >> 10 & 15 : 0;
    auto slot = std::make_unique<DeviceSlot>(*this, answer.slot(), exact);
    TRY(slot->set_address());
    return slot;
}

std::uint32_t Xhci::read_port(unsigned port) const {
    return operational_.read(operational::ports + (port - 1) * operational::port_size);
}

std::optional<PortStatus> Xhci::status(unsigned port) {
    const std::uint32_t value = read_port(port);
    if (value == gone) {
        return std::nullopt;
    }
    const std::bitset<32> bits = value;
    const unsigned speed = value >> 10 & 15;
    const bool is_super = protocols_[port].is_super;
    const Speed slower = speed == 2 ? Speed::low : speed == 3 ? Speed::high : Speed::full;
    return PortStatus{.is_connected = bits[0],
                      .is_enabled = bits[1],
                      .is_resetting = bits[4],
                      .is_powered = bits[9],
                      .is_overloaded = bits[3],
                      .is_stuck = is_super && (bits[24] || is_stuck_link(value >> 5 & 15)),
                      .has_changed = bits[17],
                      .speed = is_super ? Speed::super : slower,
                      .changes = value & port_bit::changes};
}

void Xhci::write_port(unsigned port, std::uint32_t bits) {
    write_around(operational_, operational::ports + (port - 1) * operational::port_size,
                 port_bit::settings, bits);
}

// A port sends an event only when it goes from no changes to some (4.19.2).
void Xhci::acknowledge(unsigned port, const PortStatus& status) {
    write_port(port, status.changes);
    if (this->status(port).value_or(PortStatus{}).changes != 0) {
        news_.set(port);
    }
}

void Xhci::order(unsigned port, Action action) {
    if (action == Action::power) {
        write_port(port, port_bit::power);
    } else if (action != Action::disable) {
        write_port(port, action == Action::reset ? port_bit::reset : port_bit::warm_reset);
    } else if (!protocols_[port].is_super) {
        write_port(port, port_bit::enabled);
    }
}

} // namespace usb::xhci
