// What an xHCI controller reads and writes in memory (xHCI 1.2, chapter 6).
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "servers/usb/host.h"

namespace usb::xhci {

// A transfer request block: the entry of every ring.
struct Trb {
    enum Type : std::uint8_t {
        normal = 1,
        setup_stage = 2,
        data_stage = 3,
        status_stage = 4,
        link = 6,
        enable_slot = 9,
        disable_slot = 10,
        address_device = 11,
        configure_endpoint = 12,
        evaluate_context = 13,
        reset_endpoint = 14,
        stop_endpoint = 15,
        set_dequeue_pointer = 16,
        transfer_event = 32,
        command_event = 33,
        port_event = 34,
    };

    static constexpr std::uint32_t cycle = 1U << 0;
    static constexpr std::uint32_t toggles_cycle = 1U << 1;
    static constexpr std::uint32_t event_if_short = 1U << 2;
    static constexpr std::uint32_t event_when_done = 1U << 5;
    static constexpr std::uint32_t holds_data = 1U << 6;
    static constexpr std::uint32_t goes_in = 1U << 16;

    std::uint64_t parameter;
    std::uint32_t status;
    std::uint32_t control;

    [[nodiscard]] static Trb make(Type type, std::uint64_t parameter = 0, std::size_t length = 0,
                                  std::uint32_t flags = 0) {
        return {parameter, std::uint32_t(length), std::uint32_t{type} << 10 | flags};
    }

    [[nodiscard]] unsigned type() const { return control >> 10 & 63; }
    [[nodiscard]] std::uint8_t slot() const { return control >> 24; }
    [[nodiscard]] unsigned endpoint() const { return control >> 16 & 31; }
    [[nodiscard]] unsigned code() const { return status >> 24; }
    [[nodiscard]] std::size_t bytes_left() const { return status & 0xFFFFFF; }
};

namespace code {
inline constexpr unsigned success = 1;
inline constexpr unsigned transaction_error = 4;
inline constexpr unsigned stall = 6;
inline constexpr unsigned no_slots = 9;
inline constexpr unsigned short_packet = 13;
inline constexpr unsigned wrong_state = 19;
inline constexpr unsigned ring_stopped = 24;
inline constexpr unsigned first_stopped = 26;
inline constexpr unsigned last_stopped = 28;
} // namespace code

// Of an endpoint's context and doorbell.
[[nodiscard]] inline unsigned index_of(const Endpoint& endpoint) {
    const bool is_odd = endpoint.is_in() || endpoint.kind == Endpoint::Kind::control;
    return 2 * (endpoint.address & 15) + (is_odd ? 1 : 0);
}

// A controller with 64-byte contexts keeps the second half for itself.
using Context = std::array<std::uint32_t, 8>;

// `hub` is null for any other device.
[[nodiscard]] inline Context slot_context(const Route& route, unsigned last_index,
                                          const HubDescriptor* hub) {
    constexpr std::array<std::uint32_t, 4> speed_numbers{2, 1, 3, 4};
    const std::uint32_t speed = route.speed_number != 0
                                    ? route.speed_number
                                    : speed_numbers[std::to_underlying(route.speed)];
    Context words{route.hub_ports | speed << 20 | last_index << 27,
                  std::uint32_t{route.root_port} << 16,
                  route.translator_slot | std::uint32_t{route.translator_port} << 8};
    if (hub != nullptr) {
        words[0] |= 1U << 26;
        words[1] |= std::uint32_t{hub->ports} << 24;
        words[2] |= std::uint32_t{hub->think_time} << 16;
    }
    return words;
}

// `ring` is the address of the next TRB, with its cycle bit.
[[nodiscard]] inline Context endpoint_context(const Endpoint& endpoint, std::uint64_t ring) {
    constexpr std::uint32_t tries = 3;
    constexpr std::uint32_t usual_bulk_length = 3072;
    // 8 ms. Hubs ask for 256, which TI's controllers can't schedule, and a host may ask more often.
    constexpr std::uint32_t longest_period = 6;
    const std::uint32_t type = std::to_underlying(endpoint.kind) + 4 * (index_of(endpoint) % 2);
    const std::uint32_t size = endpoint.packet_size;
    const std::uint32_t lengths = endpoint.kind == Endpoint::Kind::interrupt ? size << 16 | size
                                  : endpoint.kind == Endpoint::Kind::bulk    ? usual_bulk_length
                                                                             : 8;
    return {std::min<std::uint32_t>(endpoint.period, longest_period) << 16,
            tries << 1 | type << 3 | std::uint32_t{endpoint.burst} << 8 | size << 16,
            std::uint32_t(ring), std::uint32_t(ring >> 32), lengths};
}

} // namespace usb::xhci
