#include <doctest/doctest.h>
#include <pc/board.h>

#include "tests/pc/acpi_memory.h"

namespace {

using namespace std::string_view_literals;
using namespace acpi_memory;

// A laptop's: a processor, two I/O APICs, line 0 at input 2, and line 9 level-triggered and low.
constexpr auto entries = "\0\x08\0\0\x01\0\0\0"
                         "\x01\x0C\x20\0\0\0\xC0\xFE\0\0\0\0"
                         "\x01\x0C\x21\0\0\x10\xC0\xFE\x18\0\0\0"
                         "\x02\x0A\0\0\x02\0\0\0\0\0"
                         "\x02\x0A\0\x09\x19\0\0\0\x0F\0"sv;

Table& list_only(std::string_view name, std::size_t size, std::string_view body = "") {
    memory.clear();
    put(add(rsdt, "RSDT", 40), 36, 4, 0x2000);
    return seal(add(0x2000, name, size, body));
}

} // namespace

TEST_CASE("the MADT says where each ISA line arrives") {
    list_only("APIC", 44, entries);
    const pc::Wiring wiring = pc::read_wiring(tables());
    REQUIRE(wiring.io_apic_count == 2);
    CHECK(wiring.io_apics[1].id == 0x21);
    CHECK(wiring.io_apics[1].address == 0xFEC01000);
    CHECK(wiring.io_apics[1].first_input == 24);
    CHECK(wiring.wires[0].input == 2);
    CHECK(wiring.wires[2].input == pc::Wiring::Wire::nowhere);
    CHECK(wiring.wires[4].input == 4);
    CHECK_FALSE((wiring.wires[4].is_level || wiring.wires[4].is_active_low));
    CHECK(wiring.wires[9].input == 25);
    CHECK((wiring.wires[9].is_level && wiring.wires[9].is_active_low));
}

TEST_CASE("a malformed MADT is refused whole") {
    for (const std::string_view last :
         {"\x7F\0"sv, "\x7F\x03"sv, "\x7F"sv, "\x01\x08\0\0\0\0\xC0\xFE"sv, "\x02\x04\0\x01"sv,
          "\x01\x0C\0\0\0\0\0\0\0\0\0\0"sv}) {
        list_only("APIC", 44, std::string{entries} + std::string{last});
        CHECK(pc::read_wiring(tables()).io_apic_count == 0);
    }
    list_only("APIC", 40);
    CHECK(pc::read_wiring(tables()).io_apic_count == 0);

    ++list_only("APIC", 44, entries)[40];
    CHECK(pc::read_wiring(tables()).io_apic_count == 0);
    CHECK(tables().lists("APIC"));
    CHECK_FALSE(tables().lists("HPET"));
}

TEST_CASE("the PM timer is the FADT's extended port, unless the hardware is reduced") {
    Table& fixed = list_only("FACP", 276);
    const auto port_after = [&](std::size_t offset, std::size_t size, std::uint64_t value) {
        put(fixed, offset, size, value);
        seal(fixed);
        return pc::read_timers(tables()).pm_timer_port;
    };
    CHECK(port_after(76, 4, 0x408) == 0); // its length is 0
    CHECK(port_after(91, 1, 4) == 0x408);
    CHECK(port_after(212, 8, 0x1808) == 0x408); // which is in memory
    CHECK(port_after(208, 1, 1) == 0x1808);
    CHECK(port_after(112, 4, 1 << 20) == 0);
}
