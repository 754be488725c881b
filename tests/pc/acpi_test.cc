#include "servers/root/machine/acpi.h"

#include <doctest/doctest.h>

#include <string_view>

#include "tests/pc/acpi_memory.h"

namespace {

using namespace std::string_view_literals;
using namespace acpi_memory;

constexpr std::uint64_t fadt = 0x2000;
constexpr std::uint64_t dsdt = 0x3000;

void make_first_revision(std::string_view code) {
    memory.clear();
    put(add(rsdt, "RSDT", 44), 40, 4, fadt); // after an entry that leads nowhere
    Table& fixed = add(fadt, "FACP", 116);
    put(fixed, 40, 4, dsdt);
    put(fixed, 48, 4, 0xB2);
    put(fixed, 52, 1, 0xF1);
    put(fixed, 64, 4, 0x604);
    add(dsdt, "DSDT", 36, code);
}

std::optional<root::acpi::PowerOff> find(std::uint8_t revision = 0, int damage = 0) {
    return root::acpi::find_power_off(tables(revision, damage));
}

std::pair<int, int> sleep_types(std::string_view code) {
    make_first_revision(code);
    const auto how = find().value_or(root::acpi::PowerOff{.controls = {{{0, 9}, {0, 9}}}});
    return {how.controls[0].sleep_type, how.controls[1].sleep_type};
}

constexpr auto plain_code = "\x08_S5_\x12\x08\x04\x0A\x07\x0A\x05\0\0"sv;

} // namespace

TEST_CASE("ACPI 1.0 tables") {
    make_first_revision(plain_code);
    const auto how = find().value_or(root::acpi::PowerOff{});
    CHECK(how.controls[0].port == 0x604);
    CHECK(how.controls[1].port == 0);
    CHECK(how.enable_port == 0xB2);
    CHECK(how.enable_command == 0xF1);
    CHECK_FALSE(find(0, 1));
}

TEST_CASE("the extended tables and fields win, and an SSDT may hold the name") {
    make_first_revision("");
    Table& list = add(high + rsdt, "XSDT", 52);
    put(list, 36, 8, high + dsdt);
    put(list, 44, 8, high + fadt);
    add(high + dsdt, "SSDT", 36, plain_code);
    Table& fixed = add(high + fadt, "FACP", 244);
    put(fixed, 64, 4, 0x604);
    put(fixed, 172, 1, 1);
    put(fixed, 176, 8, 0x1804);
    CHECK(find(2).value_or(root::acpi::PowerOff{}).controls[0].port == 0x1804);
    CHECK_FALSE(find(0));
}

TEST_CASE("spellings of the sleep types") {
    CHECK(sleep_types(plain_code) == std::pair{7, 5});
    CHECK(sleep_types("\x08\\_S5_\x12\x04\x02\x01\0"sv) == std::pair{1, 0});
    CHECK(sleep_types("\x08_S5_\x12\x47\0\x02\x0B\x06\0\x01"sv) == std::pair{6, 1});
    CHECK(sleep_types("\x08_S5_\x12\x05\x01\x0B\x05\x03"sv) == std::pair{5, 3});
    CHECK(sleep_types("\x70_S5_\x12\x04\x02\0\0\x08_S5_\x12\x04\x02\x01\x01"sv) == std::pair{1, 1});
    CHECK(sleep_types("\x08_S5_\x12\x06\x01SS5V"sv) == std::pair{9, 9});
    CHECK(sleep_types("\x08_S5_\x12\x08\x04\x0A"sv) == std::pair{9, 9});
}

TEST_CASE("a hardware-reduced machine has only its sleep control") {
    make_first_revision(plain_code);
    Table& fixed = add(fadt, "FACP", 276);
    put(fixed, 40, 4, dsdt);
    put(fixed, 64, 4, 0x604);
    put(fixed, 112, 4, 1 << 20);
    CHECK_FALSE(find());
    put(fixed, 244, 1, 1);
    put(fixed, 248, 8, 0x405);
    const auto how = find().value_or(root::acpi::PowerOff{});
    CHECK(how.is_hardware_reduced);
    CHECK(how.controls[0].port == 0x405);
    CHECK(how.controls[0].sleep_type == 7);
}
