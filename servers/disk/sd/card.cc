#include "servers/disk/sd/card.h"

namespace disk::sd {
namespace {

namespace command {
constexpr unsigned go_idle = 0;
constexpr unsigned send_identity = 2;
constexpr unsigned send_address = 3;
constexpr unsigned switch_function = 6;
constexpr unsigned select = 7;
constexpr unsigned send_interface = 8;
constexpr unsigned send_specifics = 9;
constexpr unsigned stop = 12;
constexpr unsigned send_status = 13;
constexpr unsigned set_block_length = 16;
constexpr unsigned read_one = 17; // and the next, for several
constexpr unsigned write_one = 24;
constexpr unsigned application = 55;

constexpr unsigned set_bus_width = 6; // these follow `application`
constexpr unsigned send_conditions = 41;
} // namespace command

constexpr std::uint32_t out_of_range = 1U << 31;
constexpr std::uint32_t locked = 1U << 25;
// Address, block length, write protection, ECC, controller and general errors. Those of checksums
// and illegal commands are about the command before, which got no answer.
constexpr std::uint32_t failures =
    out_of_range | 1U << 30 | 1U << 29 | 1U << 26 | 1U << 21 | 1U << 20 | 1U << 19;

enum class State : std::uint8_t { transfer = 4, sending = 5, receiving = 6 };

// The specification allows 1 s for powering up, and 0.5 s for programming. Worn cards take longer.
constexpr Microseconds power_limit = 3 * second;
constexpr Microseconds programming_limit = 10 * second;

std::uint32_t bits(Response value, unsigned high, unsigned low) {
    return std::uint32_t(value >> low) & ~0U >> (31 - (high - low));
}

} // namespace

Attempt<Geometry> geometry_of(Response specifics) {
    Geometry geometry{.sector_size = block_size, .read_only = bits(specifics, 13, 12) != 0};
    const std::uint32_t structure = bits(specifics, 127, 126);
    const std::uint32_t block_bits = bits(specifics, 83, 80);
    if (structure == 1) {
        geometry.sectors = (bits(specifics, 69, 48) + std::uint64_t{1}) << 10;
    } else if (structure == 0 && block_bits >= 9 && block_bits <= 11) {
        const std::uint64_t units = bits(specifics, 73, 62) + 1;
        geometry.sectors = units << (bits(specifics, 49, 47) + 2 + block_bits - 9);
    } else {
        return problem("the card gives its size in an unknown form");
    }
    return geometry;
}

Attempt<Response> Card::ask(const Request& request) {
    const Reply reply = host_.send(request);
    if (reply.fault) {
        has_garbled_ |= reply.fault == Fault::garbled;
        return problem(format("the card gives no proper answer to command %u", request.index));
    }
    return reply.response;
}

Attempt<Response> Card::ask_application(const Request& request) {
    TRY(ask({command::application, address_}));
    return ask(request);
}

Attempt<> Card::await_power(std::uint32_t voltage) {
    constexpr std::uint32_t voltage_and_pattern = 0x1AA;
    constexpr std::uint32_t high_capacity = 1U << 30;
    constexpr std::uint32_t powered = 1U << 31;
    Reply interface;
    for (const bool is_last_try : {false, true}) {
        TRY(ask({command::go_idle, 0, Answer::none}));
        // A card from before version 2 keeps silent, and must not be offered high capacity.
        interface = host_.send({command::send_interface, voltage_and_pattern});
        if (interface.fault ? interface.fault == Fault::no_answer
                            : bits(interface.response, 11, 0) == voltage_and_pattern) {
            break;
        }
        if (is_last_try) {
            return problem("the card does not accept the reader's voltage");
        }
    }
    const std::uint32_t offer = voltage | (interface.fault ? 0 : high_capacity);
    Microseconds since = 0;
    do {
        const auto answer = ask_application({command::send_conditions, offer, Answer::conditions});
        if (!answer) {
            return problem("it holds no SD memory card; MMC, eMMC and SDIO are not supported");
        }
        if ((*answer & powered) != 0) {
            counts_blocks_ = (*answer & offer & high_capacity) != 0;
            return {};
        }
    } while (host_.wait_a_little(since, power_limit));
    return problem("the card does not finish powering up");
}

Attempt<Geometry> Card::start() {
    constexpr std::uint32_t four_lines = 2;
    constexpr std::uint64_t most_by_bytes = (std::uint64_t{1} << 32) / block_size;
    address_ = 0;
    TRY(await_power(TRY(host_.cycle_power())));
    identity_ = TRY(ask({command::send_identity, 0, Answer::identity}));
    for (unsigned tries = 0; address_ == 0; ++tries) { // which would select no card
        if (tries == 3) {
            return problem("the card gives itself no address");
        }
        address_ = bits(TRY(ask({command::send_address})), 31, 16) << 16;
    }
    const Response specifics = TRY(ask({command::send_specifics, address_, Answer::identity}));
    const Geometry geometry = TRY(geometry_of(specifics));
    if (!counts_blocks_ && geometry.sectors > most_by_bytes) {
        return problem("the card claims more bytes than it can address");
    }
    if ((TRY(ask({command::select, address_, Answer::status_busy})) & locked) != 0) {
        return problem("the card is locked with a password");
    }
    const Response length = TRY(ask({command::set_block_length, block_size}));
    const Response width = TRY(ask_application({command::set_bus_width, four_lines}));
    if (((length | width) & failures) != 0) {
        return problem("the card refuses blocks of 512 bytes, or four data lines");
    }
    TRY(host_.speed_up(false));
    const bool can_switch = bits(specifics, 94, 94) != 0; // command class 10
    if (can_switch && host_.has_high_speed() && !has_garbled_) {
        TRY(try_high_speed());
    }
    return geometry;
}

// A card that lacks the function stays as it is, and says so.
Attempt<> Card::try_high_speed() {
    constexpr std::uint32_t only_the_first_group_to_1 = 0x80FF'FFF1;
    constexpr std::size_t first_group = 16;
    TRY(ask({.index = command::switch_function,
             .argument = only_the_first_group_to_1,
             .blocks = 1,
             .block_bytes = 64}));
    const bool has_switched = (unsigned(host_.buffer()[first_group]) & 15) == 1;
    return has_switched ? host_.speed_up(true) : Attempt<>{};
}

// Brings the card back to the transfer state, and adds the errors that it tells on the way.
std::optional<std::uint32_t> Card::settle(std::uint32_t errors) {
    Microseconds since = 0;
    do {
        const Reply reply = host_.send({command::send_status, address_});
        if (reply.fault) {
            return std::nullopt;
        }
        errors |= reply.response & failures;
        const auto state = State(bits(reply.response, 12, 9));
        if (state == State::transfer) {
            return errors;
        }
        if (state == State::sending || state == State::receiving) {
            const Reply stopped = host_.send({command::stop, 0, Answer::status_busy});
            if (stopped.fault == Fault::garbled) { // the card tells each error only once
                return std::nullopt;
            }
            errors |= stopped.response & failures;
        }
    } while (host_.wait_a_little(since, programming_limit));
    return std::nullopt;
}

Outcome Card::execute(const Command& command) {
    if (command.operation == Operation::flush) {
        return settle(0) == 0 ? Outcome::done : Outcome::lost;
    }
    const bool writes = command.operation == Operation::write;
    const bool several = command.count > 1;
    const Reply reply =
        host_.send({.index = (writes ? command::write_one : command::read_one) + (several ? 1 : 0),
                    .argument = std::uint32_t(command.sector * (counts_blocks_ ? 1 : block_size)),
                    .blocks = command.count,
                    .writes = writes});
    Reply stopped; // if this gets no answer, the card's state decides
    if (several && !reply.fault) {
        stopped = host_.send({command::stop, 0, Answer::status_busy});
    }
    const auto later = settle(stopped.response & failures);
    if (reply.fault == Fault::garbled || stopped.fault == Fault::garbled) {
        has_garbled_ = true;
        return Outcome::lost;
    }
    if (!later) {
        return Outcome::lost;
    }
    // Having moved its last block among several, a card may complain of the one behind (4.3.3).
    const std::uint32_t errors = (reply.response & failures) | (*later & ~out_of_range);
    return errors != 0 || reply.fault ? Outcome::failed : Outcome::done;
}

std::string Card::model() const {
    std::string name;
    for (unsigned low = 96; low >= 64; low -= 8) {
        const auto letter = char(bits(identity_, low + 7, low));
        name += letter >= ' ' && letter <= '~' ? letter : '?';
    }
    return name;
}

} // namespace disk::sd
