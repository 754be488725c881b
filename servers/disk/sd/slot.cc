#include "servers/disk/sd/slot.h"

#include <bit>
#include <cstring>

namespace disk::sd {
namespace {

constexpr std::size_t block_size_and_count = 0x04;
constexpr std::size_t argument = 0x08;
constexpr std::size_t transfer_mode = 0x0C;
constexpr std::size_t command_register = 0x0E;
constexpr std::size_t response = 0x10;
constexpr std::size_t data_port = 0x20;
constexpr std::size_t present_state = 0x24;
constexpr std::size_t host_control = 0x28;
constexpr std::size_t power_control = 0x29;
constexpr std::size_t clock_control = 0x2C;
constexpr std::size_t timeout_control = 0x2E;
constexpr std::size_t software_reset = 0x2F;
constexpr std::size_t event_status = 0x30;
constexpr std::size_t events_noted = 0x34;
constexpr std::size_t events_signalled = 0x38;
constexpr std::size_t capabilities = 0x40;
constexpr std::size_t table_address = 0x58;
constexpr std::size_t version_register = 0xFE;

namespace state {
constexpr std::uint32_t command_inhibit = 1U << 0;
constexpr std::uint32_t data_inhibit = 1U << 1;
constexpr std::uint32_t card_inserted = 1U << 16;
constexpr std::uint32_t card_stable = 1U << 17;
constexpr std::uint32_t write_enabled = 1U << 19;
constexpr std::uint32_t card_not_busy = 1U << 20;
} // namespace state

namespace event {
constexpr std::uint32_t command_complete = 1U << 0;
constexpr std::uint32_t transfer_complete = 1U << 1;
constexpr std::uint32_t wants_block = 1U << 4;
constexpr std::uint32_t has_block = 1U << 5;
constexpr std::uint32_t card_removed = 1U << 7;
constexpr std::uint32_t command_timeout = 1U << 16;
constexpr std::uint32_t data_timeout = 1U << 20;
constexpr std::uint32_t errors = 0x03FFU << 16;
constexpr std::uint32_t of_commands =
    command_complete | transfer_complete | wants_block | has_block | errors;
} // namespace event

namespace capability {
constexpr std::uint32_t adma = 1U << 19;
constexpr std::uint32_t high_speed = 1U << 21;
constexpr std::uint32_t volts_3_3 = 1U << 24;
constexpr std::uint32_t volts_3_0 = 1U << 25;
constexpr std::uint32_t wide_addresses = 1U << 28;
} // namespace capability

constexpr std::uint8_t reset_all = 1;
constexpr std::uint8_t reset_command = 2;
constexpr std::uint8_t reset_data = 4;
constexpr std::uint8_t powered = 1;
constexpr unsigned stop_command = 12;

constexpr std::uint8_t version_3 = 2;
constexpr std::uint8_t version_4_10 = 4;

constexpr Microseconds reader_limit = 500 * millisecond;
constexpr Microseconds busy_limit = 3 * second;

} // namespace

bool holds_card(Registers slot) {
    static_cast<void>(
        poll(reader_limit, [&] { return slot.any(present_state, state::card_stable); }));
    const std::uint32_t present = slot.read(present_state);
    return present != ~0U && (present & state::card_inserted) != 0;
}

Slot::Slot(Registers registers, bool has_dma, DmaMemory table, DmaMemory data, Waiter& waiter)
    : registers_(registers), table_(table), data_(data), waiter_(waiter) {
    if (!has_dma || !registers.any(capabilities, capability::adma)) {
        return;
    }
    if ((table.physical | data.physical) >> 32 == 0) {
        transport_ = Transport::adma_32;
    } else if (registers.any(capabilities, capability::wide_addresses)) {
        transport_ = Transport::adma_64;
    }
}

bool Slot::card_has_left() const {
    return registers_.any(event_status, event::card_removed) ||
           !registers_.any(present_state, state::card_inserted);
}

bool Slot::is_write_protected() const {
    return !registers_.any(present_state, state::write_enabled);
}

bool Slot::has_high_speed() const {
    return registers_.any(capabilities, capability::high_speed);
}

bool Slot::reset(std::uint8_t parts) const {
    registers_.write<std::uint8_t>(software_reset, parts);
    return poll(reader_limit,
                [&] { return (registers_.read<std::uint8_t>(software_reset) & parts) == 0; });
}

Attempt<> Slot::switch_off() {
    // A card that loses its power while it programs may damage more than the blocks being written.
    if ((registers_.read<std::uint8_t>(power_control) & powered) != 0 && reset(reset_command) &&
        reset(reset_data)) {
        issue({stop_command, 0, Answer::status_busy});
        sleep(millisecond);
        static_cast<void>(poll(busy_limit, [&] {
            return registers_.any(present_state, state::card_not_busy) || card_has_left();
        }));
    }
    registers_.write<std::uint16_t>(clock_control, 0);
    registers_.write<std::uint8_t>(power_control, 0);
    if (!reset(reset_all)) {
        return problem("the reader does not finish its reset");
    }
    return {};
}

Attempt<std::uint32_t> Slot::cycle_power() {
    constexpr std::uint8_t longest_timeout = 0x0E;
    constexpr Microseconds supply_time = 35 * millisecond; // to drain, and to ramp up
    if (!registers_.any(capabilities, capability::volts_3_3 | capability::volts_3_0)) {
        return problem("the reader has neither 3.3 V nor 3.0 V");
    }
    TRY(switch_off());
    registers_.write(events_noted, event::of_commands | event::card_removed);
    sleep(supply_time);
    const bool has_3_3 = registers_.any(capabilities, capability::volts_3_3);
    const std::uint8_t voltage = (has_3_3 ? 7 : 6) << 1;
    registers_.write<std::uint8_t>(power_control, voltage);
    registers_.write<std::uint8_t>(power_control, voltage | powered);
    registers_.write<std::uint8_t>(timeout_control, longest_timeout);
    registers_.write<std::uint8_t>(host_control, unsigned(transport_) << 3);
    registers_.write(events_signalled, event::of_commands);
    sleep(supply_time);
    TRY(set_clock(400));
    sleep(2 * millisecond); // the card needs 74 clocks
    return has_3_3 ? 3U << 20 : 3U << 17;
}

// At most that fast. A reader that doesn't tell its base clock is taken to have the fastest.
Attempt<> Slot::set_clock(unsigned kilohertz) const {
    constexpr std::uint16_t internal = 1U << 0;
    constexpr std::uint16_t stable = 1U << 1;
    constexpr std::uint16_t to_card = 1U << 2;
    constexpr std::uint16_t phase_locked_loop = 1U << 3;
    const auto version = registers_.read<std::uint8_t>(version_register);
    const unsigned most = version >= version_3 ? 0xFF : 0x3F;
    const unsigned told = registers_.read(capabilities) >> 8 & most;
    const unsigned ratio = ((told != 0 ? told : most) * 1000 + kilohertz - 1) / kilohertz;
    const unsigned half = version >= version_3 ? (ratio + 1) / 2 : std::bit_ceil(ratio) / 2;
    const unsigned divisor = ratio == 1 ? 0 : half;

    std::uint16_t control = (divisor & 0xFF) << 8 | divisor >> 8 << 6;
    const auto turn_on = [&](std::uint16_t part) {
        registers_.write<std::uint16_t>(clock_control, control |= part);
        return poll(reader_limit,
                    [&] { return (registers_.read<std::uint16_t>(clock_control) & stable) != 0; });
    };
    registers_.write<std::uint16_t>(clock_control, 0);
    if (!turn_on(internal) || (version >= version_4_10 && !turn_on(phase_locked_loop)) ||
        !turn_on(to_card)) {
        return problem("the reader's clock does not start");
    }
    return {};
}

Attempt<> Slot::speed_up(bool high_speed) {
    constexpr unsigned four_lines = 1U << 1;
    constexpr unsigned high_speed_timing = 1U << 2;
    registers_.write<std::uint16_t>(clock_control, 0);
    registers_.write<std::uint8_t>(host_control, unsigned(transport_) << 3 | four_lines |
                                                     (high_speed ? high_speed_timing : 0));
    return set_clock(high_speed ? 50'000 : 25'000);
}

// A length of 0 would mean 64 KiB, which not every reader understands.
void Slot::describe_buffer(std::size_t size) const {
    constexpr std::size_t piece = 32 << 10;
    constexpr std::uint32_t valid_transfer = 0x21;
    constexpr std::uint32_t last = 0x02;
    auto* word = &laid_out_as<std::uint32_t>(table_);
    for (std::size_t offset = 0; offset < size; offset += piece) {
        *word++ = std::min(piece, size - offset) << 16 | valid_transfer |
                  (size - offset > piece ? 0 : last);
        *word++ = data_.physical + offset;
        if (transport_ == Transport::adma_64) {
            *word++ = (data_.physical + offset) >> 32;
        }
    }
    registers_.write_pair(table_address, table_.physical);
}

void Slot::issue(const Request& request) const {
    // The response's length, and whether its checksum and its index are checked.
    constexpr std::array<std::uint16_t, 5> answers{0x00, 0x1A, 0x1B, 0x02, 0x09};
    constexpr unsigned by_dma = 1U << 0;
    constexpr unsigned counted = 1U << 1;
    constexpr unsigned reads = 1U << 4;
    constexpr unsigned several = 1U << 5;
    constexpr unsigned has_data = 1U << 5;
    constexpr unsigned aborts = 3U << 6;
    unsigned mode = 0;
    if (request.blocks > 0) {
        registers_.write(block_size_and_count, request.blocks << 16 | request.block_bytes);
        mode = counted | (request.writes ? 0 : reads) | (request.blocks > 1 ? several : 0);
        if (transport_ != Transport::by_register) {
            describe_buffer(request.blocks * request.block_bytes);
            mode |= by_dma;
        }
    }
    registers_.write(event_status, event::of_commands);
    registers_.write(argument, request.argument);
    registers_.write<std::uint16_t>(transfer_mode, mode);
    registers_.write<std::uint16_t>(command_register,
                                    request.index << 8 | answers[unsigned(request.answer)] |
                                        (request.blocks > 0 ? has_data : 0) |
                                        (request.index == stop_command ? aborts : 0));
}

std::optional<Fault> Slot::await(std::uint32_t wanted) {
    // An error of the data must not hide the response, which may tell its cause.
    constexpr std::uint32_t of_the_command_line = 0x000FU << 16;
    const std::uint32_t fatal =
        wanted == event::command_complete ? of_the_command_line : event::errors;
    const bool ended = waiter_.until([&] {
        const std::uint32_t fresh = registers_.read(event_status) & event::of_commands;
        registers_.write(event_status, fresh);
        events_ |= fresh;
        return (events_ & (wanted | event::errors)) != 0 || card_has_left();
    });
    std::uint32_t errors = events_ & fatal;
    if ((events_ & event::transfer_complete) != 0) {
        errors &= ~event::data_timeout; // which the specification ranks lower
    }
    if (errors == event::data_timeout) {
        return Fault::no_data;
    }
    if (errors != 0 && errors != event::command_timeout) {
        return Fault::garbled;
    }
    if (!ended || errors != 0 || (events_ & wanted) == 0) {
        return Fault::no_answer;
    }
    events_ &= ~wanted;
    return std::nullopt;
}

std::optional<Fault> Slot::move_by_register(const Request& request) {
    auto* word = &laid_out_as<std::uint32_t>(data_);
    for (std::size_t block = 0; block < request.blocks; ++block) {
        if (const auto fault = await(request.writes ? event::wants_block : event::has_block)) {
            return fault;
        }
        for (const auto* end = word + request.block_bytes / 4; word != end; ++word) {
            if (request.writes) {
                registers_.write(data_port, *word);
            } else {
                *word = registers_.read(data_port);
            }
        }
    }
    return std::nullopt;
}

Reply Slot::send(const Request& request) {
    const auto is_free = [&] {
        return !registers_.any(present_state, state::command_inhibit | state::data_inhibit) ||
               card_has_left();
    };
    Reply reply{.fault = Fault::no_answer};
    if (poll(busy_limit, is_free) && !card_has_left()) {
        events_ = 0;
        issue(request);
        reply.fault = await(event::command_complete);
    }
    if (!reply.fault && request.answer == Answer::identity) { // the reader drops its checksum
        const Response high = registers_.read_pair(response + 8);
        reply.response = (high << 64 | registers_.read_pair(response)) << 8;
    } else if (!reply.fault) {
        reply.response = registers_.read(response);
    }
    if (!reply.fault && request.blocks > 0 && transport_ == Transport::by_register) {
        reply.fault = move_by_register(request);
    }
    if (!reply.fault && request.blocks > 0) {
        reply.fault = await(event::transfer_complete);
    }
    // Section 3.8.2: a stop may leave a part of the next block in the reader's buffer.
    if ((reply.fault && !reset(reset_command)) ||
        ((reply.fault || request.index == stop_command) && !reset(reset_data))) {
        reply.fault = Fault::garbled;
    }
    return reply;
}

bool Slot::wait_a_little(Microseconds& since, Microseconds limit) {
    const Microseconds now = l4::system_clock();
    since = since != 0 ? since : now;
    if (now - since > limit) {
        return false;
    }
    task::note_progress();
    sleep(std::clamp((now - since) / 4, millisecond / 4, longest_nap));
    return true;
}

} // namespace disk::sd
