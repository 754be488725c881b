// One slot of a card reader, as the SD Host Controller Simplified Specification has it, from
// version 1.00 on. Data moves by ADMA2, or through a register if the reader has none that reaches.
#pragma once

#include "libfs/driver/memory.h"
#include "libfs/driver/waiter.h"
#include "servers/disk/sd/card.h"

namespace disk::sd {

inline constexpr std::size_t slot_registers_size = 0x100;

// Once the reader has made up its mind.
[[nodiscard]] bool holds_card(Registers slot);

class Slot final : public Host {
public:
    Slot(Registers registers, bool has_dma, DmaMemory table, DmaMemory data, Waiter& waiter);

    // The reader remembers a removal until it is reset, also with no driver running.
    [[nodiscard]] bool card_has_left() const;
    [[nodiscard]] bool is_write_protected() const;

    // Leaves the card time to finish a write, then switches it off and resets the reader.
    [[nodiscard]] Attempt<> switch_off();

    Attempt<std::uint32_t> cycle_power() override;
    [[nodiscard]] bool has_high_speed() const override;
    Attempt<> speed_up(bool high_speed) override;
    Reply send(const Request& request) override;
    fs::Bytes buffer() override { return data_.bytes; }
    bool wait_a_little(Microseconds& since, Microseconds limit) override;

private:
    enum class Transport : std::uint8_t { by_register = 0, adma_32 = 2, adma_64 = 3 };

    [[nodiscard]] bool reset(std::uint8_t parts) const;
    [[nodiscard]] Attempt<> set_clock(unsigned kilohertz) const;
    void describe_buffer(std::size_t size) const;
    void issue(const Request& request) const;
    [[nodiscard]] std::optional<Fault> await(std::uint32_t event);
    [[nodiscard]] std::optional<Fault> move_by_register(const Request& request);

    Registers registers_;
    DmaMemory table_;
    DmaMemory data_;
    Waiter& waiter_;
    Transport transport_ = Transport::by_register;
    std::uint32_t events_ = 0; // acknowledged, and not yet awaited
};

} // namespace disk::sd
