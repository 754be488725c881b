// An SD memory card, as the Physical Layer Simplified Specification has it: standard, high and
// extended capacity, at 3.3 V and up to 50 MHz. Plain C++, on any Host.
//
// A card's cache is off unless it is switched on, so a write is stored once the card is back in the
// transfer state, and there is nothing to flush.
#pragma once

#include <array>
#include <optional>

#include "servers/disk/device.h"

namespace disk::sd {

inline constexpr std::size_t block_size = 512;

enum class Answer : std::uint8_t {
    none,
    status,      // R1, and R6 and R7, which are checked alike
    status_busy, // R1b
    conditions,  // R3, which has no checksum
    identity,    // R2
};

struct Request {
    unsigned index;
    std::uint32_t argument = 0;
    Answer answer = Answer::status;

    // At the start of the host's buffer.
    std::size_t blocks = 0;
    std::size_t block_bytes = block_size;
    bool writes = false;
};

// For R2, bit N is the register's bit N.
using Response = unsigned __int128;

enum class Fault : std::uint8_t { no_answer, no_data, garbled };

struct Reply {
    Response response = 0; // also if the data then failed
    std::optional<Fault> fault;
};

class Host {
public:
    virtual ~Host() = default;

    // Switches the card off and on, with one data line at 400 kHz. Gives the voltage as OCR bits.
    [[nodiscard]] virtual Attempt<std::uint32_t> cycle_power() = 0;
    [[nodiscard]] virtual bool has_high_speed() const = 0;
    // Four data lines, at 25 or 50 MHz.
    [[nodiscard]] virtual Attempt<> speed_up(bool high_speed) = 0;

    // After a fault the host is ready for the next request, whatever the card is doing.
    [[nodiscard]] virtual Reply send(const Request& request) = 0;
    [[nodiscard]] virtual fs::Bytes buffer() = 0;

    // False once `limit` has passed since `since`, which is 0 at first. Otherwise it naps.
    [[nodiscard]] virtual bool wait_a_little(Microseconds& since, Microseconds limit) = 0;
};

// From the CSD register.
[[nodiscard]] Attempt<Geometry> geometry_of(Response specifics);

class Card {
public:
    explicit Card(Host& host) : host_(host) {}

    [[nodiscard]] Attempt<Geometry> start();
    [[nodiscard]] Outcome execute(const Command& command);

    // The CID register, which no two cards share.
    [[nodiscard]] Response identity() const { return identity_; }
    [[nodiscard]] std::string model() const;

private:
    [[nodiscard]] Attempt<Response> ask(const Request& request);
    [[nodiscard]] Attempt<Response> ask_application(const Request& request);
    [[nodiscard]] Attempt<> await_power(std::uint32_t voltage);
    [[nodiscard]] Attempt<> try_high_speed();
    [[nodiscard]] std::optional<std::uint32_t> settle(std::uint32_t errors);

    Host& host_;
    Response identity_ = 0;
    std::uint32_t address_ = 0; // as an argument has it
    bool counts_blocks_ = false;
    bool has_garbled_ = false; // so it stays at 25 MHz from the next start on
};

} // namespace disk::sd
