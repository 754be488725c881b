// What an NVMe controller says of itself, and the entries of its queues (NVM Express 1.4).
#pragma once

#include <array>
#include <optional>
#include <span>

#include "servers/disk/device.h"

namespace disk::nvme {

// The register CAP.
struct Capabilities {
    std::uint64_t raw;

    [[nodiscard]] std::size_t longest_queue() const { return (raw & 0xFFFF) + 1; }
    [[nodiscard]] Microseconds ready_limit() const { return ((raw >> 24 & 0xFF) + 1) * second / 2; }
    [[nodiscard]] std::size_t doorbell_stride() const { return 4UL << (raw >> 32 & 15); }
    [[nodiscard]] bool has_block_commands() const { return (raw >> 37 & 1) != 0; }
    [[nodiscard]] unsigned page_order() const { return raw >> 48 & 15; } // the smallest it takes
    [[nodiscard]] std::size_t page_size() const { return 4096UL << page_order(); }
};

struct Submission {
    std::uint8_t opcode = 0;
    std::uint8_t flags = 0;
    std::uint16_t id = 0;
    std::uint32_t name_space = 0;
    std::array<std::uint64_t, 2> unused{};
    std::array<std::uint64_t, 2> pages{};
    std::array<std::uint32_t, 6> arguments{};
};
static_assert(sizeof(Submission) == 64);

struct Completion {
    std::array<std::uint32_t, 3> unused;
    std::uint16_t id;
    std::uint16_t status; // above the phase bit
};
static_assert(sizeof(Completion) == 16);

using IdentifyData = std::array<std::uint8_t, 4096>;

struct ControllerIdentity {
    std::size_t largest_transfer;
    std::uint32_t last_namespace;
    std::string model;
    std::array<std::uint8_t, 20> serial;
};

// Its NGUID and its EUI64, each zeros if it has none.
using NamespaceName = std::array<std::uint8_t, 24>;
[[nodiscard]] NamespaceName name_of_namespace(const IdentifyData& data);

[[nodiscard]] ControllerIdentity parse_controller(const IdentifyData& data, std::size_t page_size);

// None for a namespace that is not active.
[[nodiscard]] Attempt<std::optional<Geometry>> parse_namespace(const IdentifyData& data);

// The pages of one command from the second on. It lies within a page, and so needs no chaining.
using PageList = std::array<std::uint64_t, buffer_size / 4096>;

// The two page pointers for up to buffer_size bytes at `address`. If they take a list, it fills
// `list`, which the controller sees at `list_address`.
[[nodiscard]] std::array<std::uint64_t, 2> page_pointers(std::uint64_t address, std::size_t size,
                                                         std::size_t page_size, PageList& list,
                                                         std::uint64_t list_address);

} // namespace disk::nvme
