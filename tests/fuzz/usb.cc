// What a USB device says of itself, and what a stick answers to SCSI commands.
#include <bit>
#include <bitset>

#include "servers/usb-storage/scsi.h"
#include "servers/usb/descriptors.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {
namespace {

void try_descriptors(ConstBytes bytes, usb::Speed speed) {
    using Kind = usb::Endpoint::Kind;
    INVARIANT(std::has_single_bit(usb::parse_packet_size(bytes, speed).value_or(8)));
    static_cast<void>(usb::parse_device(bytes));
    if (const auto hub = usb::parse_hub(bytes, speed)) {
        INVARIANT(hub->ports != 0 && hub->think_time <= 3 && hub->power_time < driver::second);
    }
    const auto configuration = usb::parse_configuration(bytes, speed);
    if (!configuration) {
        return;
    }
    std::bitset<256> addresses;
    for (const usb::Interface& interface : configuration->interfaces) {
        for (const usb::Endpoint& each : interface.endpoints) {
            INVARIANT((each.address & 15) != 0 && (each.address & 0x70) == 0);
            INVARIANT(!addresses[each.address]);
            addresses.set(each.address);
            INVARIANT(each.packet_size != 0 && each.packet_size <= usb::largest_packet);
            INVARIANT(each.burst <= 15 && each.period <= 15);
            INVARIANT(each.kind == Kind::interrupt ||
                      (each.kind == Kind::bulk && std::has_single_bit(each.packet_size)));
        }
    }
}

} // namespace

void try_usb(std::string_view input) {
    using enum usb::Speed;
    namespace scsi = usb_storage::scsi;
    const ConstBytes bytes = std::as_bytes(std::span(input));
    for (const usb::Speed speed : {low, full, high, super}) {
        try_descriptors(bytes, speed);
    }
    static_cast<void>(scsi::parse_sense(bytes));
    static_cast<void>(scsi::parse_modes(bytes));
    const std::string model = scsi::parse_inquiry(bytes).value_or("");
    INVARIANT(model.size() < 32 && !model.contains('\n') && is_printable(model + "."));
    if (const auto capacity = scsi::parse_capacity(bytes)) {
        INVARIANT(capacity->sector_size >= 512 && capacity->sector_size <= 4096);
        INVARIANT(capacity->sectors != 0 &&
                  capacity->sectors < fs::max_offset / capacity->sector_size);
    }
}

} // namespace fuzz
