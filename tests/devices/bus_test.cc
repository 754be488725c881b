#include "tests/devices/model_bus.h"

using namespace root::pci;
using Names = std::vector<Address>;

TEST_CASE("a function that sleeps behind a closed bridge is woken, measured and let through") {
    ModelBus model;
    model.bridge(0x00E0, 2, 2, 4);
    ModelFunction& disk = model.add(0x0200, 0x010802).capability(0x50, 0x01, 3).put(0x54, 3, 3);
    disk.power = 0x50;
    disk.put(0x10, 0x8000'4004, 0xFFFF'C000).put(0x14, 0x60, ~0U); // 16 KiB above 4 GiB
    disk.put(0x18, 0xE021, 0xFFE0);                                // 32 ports
    disk.put(0x1C, 0, 0xFFFF'F000);                                // never placed
    Bus bus{model};
    bus.prepare(0x0200);
    const Function& found = *bus.find(0x0200);
    REQUIRE((found.memory.size() == 1 && found.ports.size() == 1));
    CHECK((found.memory[0].start == 0x60'8000'4000 && found.memory[0].size == 0x4000));
    CHECK((found.ports[0].start == 0xE020 && found.ports[0].size == 32));
    CHECK((disk.get(0x10) == 0x8000'4004 && disk.get(0x54) == 0 && model.paused >= 10'000));
    CHECK(disk.get(4, 2) == 3);
    CHECK(model.functions[0x00E0].get(4, 2) == 7);
    CHECK((found.matches("0108") && found.matches("8086:1234")));
    CHECK_FALSE((found.matches("0106") || found.matches("") || bus.find(0x00E0)->matches("06")));
}

TEST_CASE("a driver writes what is the vendor's, and nothing that moves or renames its function") {
    ModelBus model;
    ModelFunction& usb = model.add(0x00A0, 0x0C0330).put(0x10, 0xF000'0000, 0xFFFF'0000);
    usb.capability(0x40, 0x10, 2).capability(0x74, 0x01, 3).capability(0x80, 0x05, 0x180);
    usb.capability(0x98, 0x11, 0).capability(0xB0, 0x09, 16);
    usb.put(0x30, 0, 0xFFFF'0001).put(0x3C, 11, 0xFF); // its ROM and its line
    Bus bus{model};
    bus.prepare(0x00A0);
    const ModelFunction before = usb;
    for (const unsigned width : {1U, 2U, 4U}) {
        for (unsigned offset = 0; offset < 256; offset += width) {
            static_cast<void>(bus.write_for_driver(0x00A0, offset, width, 0xFDFD'FDFD));
        }
    }
    for (unsigned offset = 6; offset < 256; ++offset) {
        const bool is_vendors = (offset >= 0x7C && offset < 0x80) ||
                                (offset >= 0xA4 && offset < 0xB0) || offset >= 0xB2;
        CHECK_MESSAGE(usb.bytes[offset] == (is_vendors ? 0xFD : before.bytes[offset]), offset);
    }
    CHECK(usb.get(4, 2) == 0x0406);
    bus.silence(0x00A0);
    CHECK(usb.get(4, 2) == 0x0402);
}

TEST_CASE("a list of capabilities that loops has an end") {
    ModelBus model;
    model.add(8, 0x010601).capability(0x40, 0x09, 0).capability(0x40, 0x09, 0);
    CHECK(Bus{model}.write_for_driver(8, 0x90, 4, 0));
}

TEST_CASE("only bridges to conventional PCI rename requests") {
    ModelBus model;
    model.bridge(0x00E0, 1, 3, 4);
    model.bridge(0x0100, 2, 3, 7);
    model.bridge(0x0208, 3, 3, 0);
    model.bridge(0x00E8, 4, 4, 4);
    model.bridge(0x00F0, 0, 0, 0); // it was given no bus
    model.add(0x0310, 0x010601);
    model.add(0x0400, 0x010802);
    model.add(0x0010, 0x010601, 0x9230'1B4B);
    const Bus bus{model};
    CHECK(bus.requesters(0x0400) == Names{0x0400});
    CHECK(bus.requesters(0x0310) == Names{0x0310, 0x0300, 0x0208, 0x0200, 0x0100});
    CHECK(bus.requesters(0x0010) == Names{0x0010, 0x0011});
}

TEST_CASE("neighbours in a page, and the windows of bridges, are found") {
    constexpr std::uint64_t gib = 1 << 30;
    ModelBus model;
    model.add(0x00F8, 0x010601).put(0x24, 0xF000'1000, 0xFFFF'F800);
    model.add(0x00F9, 0x0C0500).put(0x10, 0xF000'1800, 0xFFFF'FF00);
    model.bridge(0x0008, 1, 1, 4).put(0x24, 0x0001'8001).put(0x28, 1).put(0x2C, 2); // 6 to 8 GiB
    model.bridge(0x0010, 2, 2, 4).put(0x24, 0x7FF1'4001).put(0x28, 1).put(0x2C, 1); // 5 to 6 GiB
    const Bus bus{model};
    CHECK(bus.has_neighbour(0x00F8, {0xF000'1000, 4096}));
    CHECK_FALSE(bus.has_neighbour(0x00F8, {0xF000'0000, 4096}));
    CHECK(bus.find_hole(4 * gib, gib) == 4 * gib);
    CHECK(bus.find_hole(5 * gib, gib) == 9 * gib);
}
