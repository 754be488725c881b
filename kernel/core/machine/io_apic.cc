#include "kernel/core/machine/io_apic.h"

#include "kernel/core/machine/apic.h"
#include "kernel/core/memory/paging.h"

namespace kernel::io_apic {
namespace {

struct Registers {
    std::uint32_t index;
    std::uint32_t unused[3];
    std::uint32_t data;
};

constexpr unsigned version_register = 1;
constexpr unsigned first_entry_register = 0x10; // two for each input
constexpr unsigned most_inputs = (256 - first_entry_register) / 2;

// The lower half of an entry.
constexpr std::uint32_t delivery_mode = 7 << 8;
constexpr std::uint32_t to_firmware = 2 << 8; // as an SMI
constexpr std::uint32_t active_low = 1 << 13;
constexpr std::uint32_t level_triggered = 1 << 15;
constexpr std::uint32_t masked_entry = 1 << 16;

struct Input {
    volatile Registers* chip = nullptr; // null for a line that arrives nowhere
    std::uint32_t index = 0;
    std::uint32_t entry = 0;
    std::uint8_t chip_id = 0;

    void write(unsigned half, std::uint32_t value) const {
        chip->index = index + half;
        chip->data = value;
    }
};

constinit Input inputs[pc::isa_line_count];

std::uint32_t read(volatile Registers& chip, unsigned index) {
    chip.index = index;
    return chip.data;
}

/// Zero if nothing answers there.
unsigned count_inputs(volatile Registers* chip) {
    const unsigned count = chip == nullptr ? 0 : (read(*chip, version_register) >> 16 & 0xFF) + 1;
    return count > 1 && count <= most_inputs ? count : 0;
}

bool connect(const pc::Wiring& wiring, const pc::Wiring::IoApic& listed, unsigned first_vector) {
    auto* chip =
        static_cast<volatile Registers*>(paging::map_device(listed.address, sizeof(Registers)));
    bool has_lines = false;
    for (unsigned number = 0, count = count_inputs(chip); number < count; ++number) {
        Input input{chip, first_entry_register + 2 * number, masked_entry, listed.id};
        if ((read(*chip, input.index) & (delivery_mode | masked_entry)) == to_firmware) {
            continue;
        }
        input.write(0, masked_entry); // which also ends a level that the firmware left in service
        for (unsigned line = 0; line < pc::isa_line_count; ++line) {
            if (const pc::Wiring::Wire wire = wiring.wires[line];
                wire.input == Word{listed.first_input} + number && wire.input != wire.nowhere) {
                input.entry |= (first_vector + line) | (wire.is_level ? level_triggered : 0) |
                               (wire.is_active_low ? active_low : 0);
                input.write(1, apic::id() << 24);
                input.write(0, input.entry);
                inputs[line] = input;
                has_lines = true;
            }
        }
    }
    return has_lines;
}

} // namespace

bool initialize(const pc::Wiring& wiring, unsigned first_vector) {
    bool has_lines = false;
    for (unsigned i = 0; i < wiring.io_apic_count; ++i) {
        has_lines = connect(wiring, wiring.io_apics[i], first_vector) || has_lines;
    }
    return has_lines;
}

void set_masked(unsigned line, bool masked) {
    Input& input = inputs[line];
    if (input.chip != nullptr && masked != ((input.entry & masked_entry) != 0)) {
        input.entry ^= masked_entry;
        input.write(0, input.entry);
    }
}

bool is_level(unsigned line) {
    return (inputs[line].entry & level_triggered) != 0;
}

std::optional<std::uint8_t> id_for(unsigned line) {
    return inputs[line].chip != nullptr ? std::optional{inputs[line].chip_id} : std::nullopt;
}

void use_remappable_format() {
    constexpr std::uint32_t remappable = 1 << 16;
    for (unsigned line = 0; line < pc::isa_line_count; ++line) {
        if (inputs[line].chip != nullptr) {
            inputs[line].write(1, line << 17 | remappable);
        }
    }
}

} // namespace kernel::io_apic
