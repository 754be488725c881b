#include "servers/root/iommu/dmar.h"

#include "tests/devices/model_bus.h"

using namespace root::iommu;

namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes operator+(Bytes first, const Bytes& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Bytes number(std::uint64_t value, unsigned size) {
    Bytes bytes;
    for (unsigned i = 0; i < size; ++i) {
        bytes.push_back(value >> 8 * i);
    }
    return bytes;
}

Bytes scope(std::uint8_t kind, const Bytes& path, std::uint8_t bus = 0) {
    return Bytes{kind, std::uint8_t(6 + path.size()), 0, 0, 2, bus} + path;
}

Bytes entry(unsigned type, const Bytes& body) {
    return number(type, 2) + number(4 + body.size(), 2) + body;
}

Bytes unit(std::uint64_t registers, bool serves_the_rest, const Bytes& scopes,
           unsigned segment = 0) {
    return entry(0, number(serves_the_rest ? 1 : 0, 2) + number(segment, 2) + number(registers, 8) +
                        scopes);
}

Bytes reservation(std::uint64_t start, std::uint64_t last, const Bytes& scopes) {
    return entry(1, number(0, 4) + number(start, 8) + number(last, 8) + scopes);
}

Bytes table(const Bytes& entries) {
    return Bytes(37) + number(1, 1) + Bytes(10) + entries;
}

} // namespace

TEST_CASE("a laptop's table gives each function its unit and its reserved memory") {
    ModelBus model;
    model.add(0x0010, 0x030000);
    model.add(0x00A0, 0x0C0330);
    model.bridge(0x0038, 1, 9, 4);
    model.bridge(0x00E0, 10, 10, 4);
    model.add(0x0500, 0x010802);
    model.add(0x0A00, 0x0C0330);
    const root::pci::Bus bus{model};
    const auto dmar = parse_dmar(table(
        unit(0xFED90000, false, scope(1, {2, 0})) + unit(0xFED84000, false, scope(2, {7, 0})) +
        unit(0xFED70000, true, {}, 1) + unit(0xFED91000, true, scope(3, {30, 7}, 0xF0)) +
        reservation(0x7B000000, 0x7B01FFFF, scope(1, {20, 0}) + scope(1, {28, 0, 0, 0})) +
        reservation(0, 0, scope(1, {20, 0})) +
        reservation(0x7C000000, 0x7C000FFF, scope(1, {20, 0, 0, 0})) + entry(5, Bytes(12))));
    REQUIRE(dmar);
    CHECK((dmar->remaps_interrupts && dmar->units.size() == 3));
    CHECK(dmar->unit_of(bus, 0x0010) == 0);
    CHECK(dmar->unit_of(bus, 0x0500) == 1);
    CHECK(dmar->unit_of(bus, 0x0A00) == 2);
    CHECK(dmar->find_io_apic(bus, 2).value().address == 0xF0F7);
    CHECK_FALSE(dmar->find_io_apic(bus, 3));
    for (const root::pci::Address usb : {0x00A0, 0x0A00}) {
        const auto reserved = dmar->reserved_for(bus, usb);
        REQUIRE(reserved.size() == 1);
        CHECK((reserved[0].start == 0x7B000000 && reserved[0].size == 0x20000));
    }
    CHECK(dmar->reserved_for(bus, 0x0500).empty());
}

TEST_CASE("a malformed table is refused") {
    const Bytes good = unit(0xFED90000, true, scope(1, {2, 0}));
    for (const Bytes& bad :
         {Bytes{0}, number(9, 4), Bytes(good.begin(), good.end() - 1), entry(0, Bytes(11)),
          entry(1, Bytes(19)), good + good, unit(0, true, {}), unit(0xFED90001, true, {}),
          unit(0x1000, true, scope(1, {})), unit(0x1000, true, scope(1, {2, 0, 1})),
          unit(0x1000, true, scope(1, {32, 0})), reservation(0x1000, ~std::uint64_t{0}, {})}) {
        CHECK_FALSE(parse_dmar(table(bad)));
    }
    CHECK_FALSE(parse_dmar(Bytes(47)));
}
