// AMD's IOMMU, which is only ever switched off. Plain C++.
//
// Firmware that guards against DMA while it boots may leave it on. Its tables then lie in RAM that
// goes to tasks, so a device's requests would be blocked, or led anywhere.
#pragma once

#include "servers/root/iommu/unit.h"

namespace root::iommu {

// `table` is ACPI's IVRS with its header, or empty. False if a unit is still on.
[[nodiscard]] bool switch_off_amd_units(Platform& platform, std::span<const std::uint8_t> table);

} // namespace root::iommu
