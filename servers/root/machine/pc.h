// What the native loader has found: the ACPI tables and, on a PC that GRUB has booted, the screen
// and the power switch. On any other machine, nothing here has an effect.
#pragma once

#include <l4/bootinfo.h>
#include <pc/acpi.h>
#include <task/startup.h>

#include <string>
#include <string_view>
#include <vector>

namespace root::this_pc {

// Claims the font, so it must precede the first allocation.
void discover(const l4::BootInfo& info);

[[nodiscard]] const pc::acpi::Tables& tables();

// Makes news of what is missing or broken, though the system can do without it.
void report_defects();

// What the console needs to be told: its further arguments, and its input.
[[nodiscard]] std::vector<std::string> console_arguments();
[[nodiscard]] std::string_view font();

[[nodiscard]] task::Range screen(); // physical

// For when there is no console.
void show(std::string_view text);

// Returns if the machine stays on.
void power_off();

} // namespace root::this_pc
