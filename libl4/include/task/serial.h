// The first serial port, and the framing that lets the host tell streams apart on it. The console
// server owns the port. The root task writes to it only when there is no console to ask.
#pragma once

#include <l4/ports.h>
#include <task/console.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace task {

// A 16550 UART.
class SerialPort {
public:
    static constexpr unsigned interrupt_line = 4;
    static constexpr std::uint8_t escape = 0x10;
    static constexpr std::size_t input_portion = 4096;

    // Without a port, output is dropped and there is no input.
    explicit SerialPort(bool framed) : framed_(framed), present_(answers()) {}

    // Drops input that was waiting, as switching the FIFOs on does.
    void open() {
        if (!await(all_sent)) {
            return;
        }
        l4::write_port(line_control, divisor_latch);
        l4::write_port(data, 1); // 115200 baud
        l4::write_port(interrupt_enable, 0);
        l4::write_port(line_control, eight_bits_no_parity);
        l4::write_port(fifo_control, fifos_on_and_interrupt_at_14);
        l4::write_port(modem_control, terminal_ready | request_to_send | interrupt_gate);
    }

    // A host that frames sends nothing before this, since open() would drop it.
    void announce_listening() {
        if (framed_) {
            start_burst();
            put_escaped('h');
        }
    }

    // Lets a host that frames send `input_portion` more bytes of input. So a run that reads none
    // leaves the host's own stdin alone.
    void ask_for_input() {
        if (framed_) {
            start_burst();
            put_escaped('r');
        }
    }

    // Between writes the stream is the log, so that a kernel's raw output lands there.
    void write(console::Stream stream, std::span<const std::byte> bytes) {
        start_burst();
        const bool switches = framed_ && stream != console::Stream::log;
        if (switches) {
            put_escaped(stream == console::Stream::output ? 'o' : 'e');
        }
        for (const std::byte byte : bytes) {
            if (framed_ && byte == std::byte{escape}) {
                put(escape);
            }
            if (!framed_ && byte == std::byte{'\n'}) { // for a terminal at the other end
                put('\r');
            }
            put(std::to_integer<std::uint8_t>(byte));
        }
        if (switches) {
            put_escaped('l');
        }
    }

    void announce_ramdisk(std::uint64_t address) {
        if (framed_) {
            start_burst();
            put_escaped('m');
            for (unsigned shift = 0; shift < 64; shift += 8) {
                put(address >> shift);
            }
        }
    }

    // Tells the host that the run is over. Without framing nobody is listening for that.
    void end_run(std::uint8_t status, bool clean) {
        if (framed_) {
            start_burst();
            put_escaped('x');
            put(status);
            put(clean ? 1 : 0);
        }
    }

    [[nodiscard]] std::optional<std::byte> read() const {
        const std::uint8_t status = l4::read_port(line_status);
        if (!present_ || (status & data_ready) == 0) {
            return std::nullopt;
        }
        return std::byte{l4::read_port(data)};
    }

    static void interrupt_on_input(bool enabled) {
        l4::write_port(interrupt_enable, enabled ? 1 : 0);
    }

private:
    static constexpr std::uint16_t data = 0x3F8;
    static constexpr std::uint16_t interrupt_enable = data + 1;
    static constexpr std::uint16_t interrupt_identity = data + 2;
    static constexpr std::uint16_t fifo_control = data + 2;
    static constexpr std::uint16_t line_control = data + 3;
    static constexpr std::uint16_t modem_control = data + 4;
    static constexpr std::uint16_t line_status = data + 5;
    static constexpr std::uint16_t spare = data + 7;

    static constexpr std::uint8_t divisor_latch = 0x80;
    static constexpr std::uint8_t eight_bits_no_parity = 0x03;
    static constexpr std::uint8_t fifos_on_and_interrupt_at_14 = 0xC1;
    static constexpr std::uint8_t fifos_enabled = 0xC0;
    static constexpr std::uint8_t terminal_ready = 0x01;
    static constexpr std::uint8_t request_to_send = 0x02;
    static constexpr std::uint8_t interrupt_gate = 0x08;
    static constexpr std::uint8_t data_ready = 0x01;
    static constexpr std::uint8_t transmitter_empty = 0x20;
    static constexpr std::uint8_t all_sent = 0x40;
    static constexpr unsigned fifo_size = 16;

    static bool answers() {
        const auto keeps = [](std::uint8_t value) {
            l4::write_port(spare, value);
            return l4::read_port(spare) == value;
        };
        return keeps(0x5A) && keeps(0xA5);
    }

    // A host may take its time to read. On a PC, a port that stays stuck is given up.
    bool await(std::uint8_t state) {
        constexpr unsigned patience = 1'000'000; // about a second of port accesses
        for (unsigned i = 0; present_ && (l4::read_port(line_status) & state) == 0; ++i) {
            present_ = framed_ || i < patience;
        }
        return present_;
    }

    void start_burst() {
        const bool has_fifo = (l4::read_port(interrupt_identity) & fifos_enabled) == fifos_enabled;
        burst_ = has_fifo ? fifo_size : 1;
        room_ = 0;
    }

    void put(std::uint8_t byte) {
        if (room_ == 0) {
            if (!await(transmitter_empty)) {
                return;
            }
            room_ = burst_;
        }
        l4::write_port(data, byte);
        --room_;
    }

    void put_escaped(std::uint8_t code) {
        put(escape);
        put(code);
    }

    bool framed_;
    bool present_;
    unsigned burst_ = 1;
    unsigned room_ = 0;
};

} // namespace task
