#include "servers/root/machine/pc.h"

#include <l4/interrupt_routes.h>
#include <l4/ipc.h>
#include <l4/ports.h>
#include <pc/screen.h>
#include <task/serial.h>

#include <array>
#include <bit>
#include <cstdio>

#include "servers/root/devices/news.h"
#include "servers/root/machine/acpi.h"
#include "servers/root/machine/pci.h"
#include "servers/root/machine/real_time_clock.h"
#include "servers/root/memory/physical_memory.h"

namespace root::this_pc {
namespace {

// Bits of a PM1 control register. A hardware-reduced machine has only its upper byte.
constexpr std::uint16_t acpi_is_on = 1 << 0;
constexpr unsigned sleep_type_position = 10;
constexpr std::uint16_t sleep_type_mask = 7 << sleep_type_position;
constexpr std::uint16_t start_sleep = 1 << 13;

const pc::BootRecord* record = nullptr;
std::string_view font_file;
constinit pc::LastWords last_words;
std::optional<acpi::PowerOff> power_switch;
constinit pc::acpi::Tables acpi_tables;

pc::acpi::Bytes read_physical(std::uint64_t address, std::uint64_t size) {
    const task::Range range{address, size};
    if (!physical::claim(range)) {
        return {};
    }
    return {reinterpret_cast<const std::uint8_t*>(physical::bytes(range).data()), size};
}

void enable_acpi(const acpi::PowerOff& how) {
    const auto is_on = [&] {
        return (l4::read_port<std::uint16_t>(how.controls[0].port) & acpi_is_on) != 0;
    };
    if (is_on() || how.enable_port == 0 || how.enable_command == 0) {
        return;
    }
    l4::write_port(how.enable_port, how.enable_command);
    for (unsigned i = 0; i < 300 && !is_on(); ++i) {
        l4::sleep(l4::Time::period(10'000));
    }
}

void start_sleeping(const acpi::PowerOff& how) {
    enable_acpi(how);
    // Some chipsets want the type in place before the bit that acts on it.
    for (const std::uint16_t trigger : {std::uint16_t{0}, start_sleep}) {
        for (const auto [port, type] : how.controls) {
            if (port != 0) {
                const unsigned kept =
                    l4::read_port<std::uint16_t>(port) & ~(sleep_type_mask | start_sleep);
                l4::write_port<std::uint16_t>(port, kept | type << sleep_type_position | trigger);
            }
        }
    }
}

} // namespace

void discover(const l4::BootInfo& info) {
    const auto* found = info.find<pc::BootRecord>();
    if (found == nullptr) {
        return;
    }
    acpi_tables = {found->acpi_pointer, read_physical};
    if (found->is_direct_boot != 0) {
        return;
    }
    record = found;
    if (const task::Range file{record->font_address, record->font_size}; physical::claim(file)) {
        font_file = {physical::bytes(file).data(), file.size};
    }
    if (const task::Range video{record->screen_address, record->screen.size()};
        physical::claim(video)) {
        const pc::Font font{font_file.data(), font_file.size()};
        last_words = pc::LastWords{{record->screen, physical::bytes(video).data(), font}};
    }
    power_switch = acpi::find_power_off(acpi_tables);
}

const pc::acpi::Tables& tables() {
    return acpi_tables;
}

void report_defects() {
    if (!l4::interrupt_route(task::SerialPort::interrupt_line) && acpi_tables.lists("APIC")) {
        devices::report(Line{"no I/O APIC answers, or ACPI's table of them is damaged; "
                             "input from COM1 now needs an 8259"});
    }
    if (time_at_clock_zero() <= 0) {
        devices::report(Line{"the real-time clock does not answer, so the date is 1970"});
    }
    // Many a laptop comes with its NVMe disk hidden behind one. A direct boot is spared the scan.
    if (record == nullptr) {
        return;
    }
    for (const pci::Function& function : pci::bus().functions()) {
        if (function.matches("0104")) {
            devices::report(Line{"disks behind the RAID controller %s can't be seen; "
                                 "the firmware's setup may call it VMD or RST",
                                 pci::name_of(function.address).c_str()});
        }
    }
}

std::vector<std::string> console_arguments() {
    if (record == nullptr) {
        return {};
    }
    std::string screen = "screen=";
    const auto append = [&screen](l4::Word number) {
        std::array<char, 24> digits{};
        sniprintf(digits.data(), digits.size(), "%lu,", number);
        screen += digits.data();
    };
    append(record->screen_address);
    using Fields = std::array<std::uint32_t, sizeof record->screen / sizeof(std::uint32_t)>;
    for (const std::uint32_t field : std::bit_cast<Fields>(record->screen)) {
        append(field);
    }
    return {screen, "keyboard=1"};
}

std::string_view font() {
    return font_file;
}

task::Range screen() {
    return record == nullptr ? task::Range{}
                             : task::Range{record->screen_address, record->screen.size()};
}

void show(std::string_view text) {
    for (const char character : text) {
        last_words.put(character);
    }
}

void power_off() {
    if (!power_switch) {
        return;
    }
    if (power_switch->is_hardware_reduced) {
        const auto [port, type] = power_switch->controls[0];
        l4::write_port(port, (type << sleep_type_position | start_sleep) >> 8);
    } else {
        start_sleeping(*power_switch);
    }
    l4::sleep(l4::Time::period(2'000'000));
}

} // namespace root::this_pc
