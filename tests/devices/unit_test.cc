// The unit's driver against a model that is as strict as the specification allows. Unlike QEMU's,
// it doesn't see the processor's caches, remembers what was missing, and starts as firmware left
// it.
#include "servers/root/iommu/unit.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "servers/root/iommu/amd.h"

using namespace root::iommu;

namespace {

using Word = std::uint64_t;

constexpr Word page = 4096;
constexpr Word base = 0xFED90000;
constexpr Word records = 0x1400; // beyond the first page
constexpr Word blocked = ~Word{0};
constexpr std::uint32_t translation = 1U << 31;
constexpr std::uint32_t queue = 1U << 26;
constexpr std::uint32_t remapping = 1U << 25;

struct Model final : Platform {
    explicit Model(unsigned levels) {
        const Word width = 12 + 9 * levels;
        put(0x08, Word{3} << 54 | Word{1} << 40 | records / 16 << 24 | (width - 1) << 16 |
                      1U << (6 + levels) | 0xE0);
        put(0x10, 0x1A);
        registers[0x1C] = translation | queue | remapping;
        registers[0x64] = 1U << 31 | 1;
        registers[0x80] = registers[0x88] = 0x120;
    }

    void put(Word offset, Word value) {
        registers[offset] = value;
        registers[offset + 4] = value >> 32;
    }
    Word pair(Word offset) { return registers[offset] | Word{registers[offset + 4]} << 32; }

    bool reach(task::Range range) override {
        reached = range;
        return true;
    }

    std::uint32_t read(Word address) override {
        CHECK(reached.contains(address));
        const bool is_pending = ((registers[records + 12] | registers[records + 28]) >> 31) != 0;
        return address == base + 0x34 ? (is_pending ? 2 : 0) : registers[address - base];
    }

    void write(Word address, std::uint32_t value) override {
        const Word offset = address - base;
        if (offset == 0x18) {
            obey(value);
            return;
        }
        registers[offset] = offset >= records ? registers[offset] & ~value : value;
        while (offset == 0x88 && (registers[0x1C] & queue) != 0 && !is_stuck &&
               registers[0x80] != value) {
            work(words(pair(0x90) + registers[0x80]));
            registers[0x80] = (registers[0x80] + 16) % page;
        }
    }

    void obey(std::uint32_t command) {
        constexpr std::uint32_t pointers = 1U << 30 | 1U << 24;
        std::uint32_t& status = registers[0x1C];
        CHECK(std::popcount(command ^ (status & ~pointers)) == 1);
        if ((command & 1U << 30) != 0) {
            CHECK((status & translation) == 0);
            root_table = pair(0x20);
        }
        route_table = (command & 1U << 24) != 0 ? pair(0xB8) : route_table;
        status = command | (status & pointers);
        registers[0x80] = (status & queue) != 0 ? registers[0x80] : 0;
    }

    void work(const volatile Word* descriptor) {
        const Word word = descriptor[0];
        if (word % 16 == 5) {
            *words(descriptor[1]) = word >> 32;
        } else if (word == 0x11) {
            contexts.clear();
        } else if (word == 0x04) {
            routes.clear();
        } else {
            REQUIRE((word & 0xCF) == 0xC2);
            std::erase_if(translations, [word](const auto& each) {
                return (word & 0x30) == 0x10 || each.first.first == word >> 16;
            });
        }
    }

    std::optional<Word> allocate_page() override {
        if (cached.size() == most_pages) {
            return std::nullopt;
        }
        const Word address = (Word{1} << 32) + cached.size() * page;
        cached[address] = {};
        ram[address].fill(0xBAD'0003);
        return address;
    }

    volatile Word* words(Word address) override {
        return &cached.at(address & -page)[address % page / 8];
    }

    void write_back(task::Range range) override {
        for (Word address = range.start; address < range.end(); address += 8) {
            seen(address) = *words(address);
        }
    }

    Word microseconds() override { return now += 1000; }

    Word& seen(Word address) { return ram.at(address & -page)[address % page / 8]; }

    // Where a device's request goes.
    Word request(unsigned requester, Word address, bool writes) {
        REQUIRE(((registers[0x1C] & translation) != 0 && registers[0x64] == 0));
        const Word table = seen(root_table + Word{16} * (requester >> 8));
        const Word entry = (table & -page) + Word{16} * (requester % 256);
        const auto fresh =
            table % 2 == 0 ? std::array<Word, 2>{} : std::array{seen(entry), seen(entry + 8)};
        const auto [low, high] = contexts.try_emplace(requester, fresh).first->second;
        Word found = low % 16 == 1 ? low | 3 : 0;
        for (Word level = high % 8 + 2; level-- > 0 && found % 4 != 0;) {
            found = seen((found & -page) + 8 * (address >> (12 + 9 * level) & 511));
        }
        found = translations.try_emplace({high >> 8, address / page}, found).first->second;
        if ((found & (writes ? 2 : 1)) != 0) {
            return (found & -page) + address % page;
        }
        put(records + 16, address & -page);
        put(records + 24, Word{writes ? 2U : 3U} << 62 | Word{5} << 32 | requester);
        return blocked;
    }

    std::array<Word, 2> route(Word index) {
        const Word entry = (route_table & -page) + 16 * index;
        return routes.try_emplace(index, std::array{seen(entry), seen(entry + 8)}).first->second;
    }

    std::map<Word, std::uint32_t> registers;
    std::map<Word, std::array<Word, 512>> cached;
    std::map<Word, std::array<Word, 512>> ram;
    std::map<unsigned, std::array<Word, 2>> contexts;
    std::map<Word, std::array<Word, 2>> routes;
    std::map<std::pair<Word, Word>, Word> translations; // by domain and page
    task::Range reached{};
    Word root_table = 0;
    Word route_table = 0;
    Word now = 0;
    std::size_t most_pages = 1000;
    bool is_stuck = false;
};

} // namespace

TEST_CASE("a device reaches what its domain has, and nothing before or after") {
    for (const unsigned levels : {3U, 4U, 5U}) {
        Model model{levels};
        Unit unit{model, base};
        REQUIRE((unit.set_up() && unit.translate()));
        constexpr task::Range addresses{(Word{1} << 38) - page, 600 * page}; // spans three tables
        const Word last = addresses.end() - 1;
        CHECK(model.request(0x0300, last, false) == blocked);
        const Domain own = unit.create_domain().value();
        const Domain other = unit.create_domain().value();
        REQUIRE((unit.attach(0x0300, own) && unit.attach(0x0301, other) && unit.commit()));

        for (int round = 0; round < 100; ++round) { // the queue wraps
            REQUIRE((unit.set(own, addresses, Access::read, 0x7000, page) && unit.commit(own)));
            CHECK(model.request(0x0300, last, false) == 0x7000 + addresses.size - 1);
            CHECK(model.request(0x0300, last, true) == blocked);
            CHECK(model.request(0x0300, last + 1, false) == blocked);
            CHECK(model.request(0x0301, last, false) == blocked);
            REQUIRE((unit.set(own, addresses, Access::read_write, 0x9000, 0) && unit.commit(own)));
            CHECK(model.request(0x0300, last, true) == 0x9FFF);
            REQUIRE((unit.set(own, addresses, Access::none, 0, 0) && unit.commit(own)));
            CHECK(model.request(0x0300, last, false) == blocked);
        }
        const std::vector<Fault> faults = unit.take_faults();
        REQUIRE(faults.size() == 1);
        CHECK((faults[0].requester == 0x0300 && faults[0].kind == Fault::Kind::read));
        CHECK(faults[0].page == addresses.end() - page);
        CHECK(unit.take_faults().empty());
        CHECK_FALSE(unit.set(own, {Word{1} << (12 + 9 * levels), page}, Access::read, 0, 0));
    }
}

TEST_CASE("a route names its source, its vector and its processor") {
    for (const bool x2apic : {false, true}) {
        Model model{4};
        Unit unit{model, base};
        REQUIRE((unit.set_up() && unit.can_remap_interrupts(x2apic)));
        REQUIRE(unit.remap_interrupts(x2apic));
        CHECK(model.route_table % page == (x2apic ? 0x807 : 7));
        CHECK(model.route(17)[0] == 0);
        REQUIRE(unit.set_route(17, {0x00A0, 0x00A0, 0x31, 2, false}, x2apic));
        CHECK(model.route(17) ==
              std::array<Word, 2>{Word{2} << (x2apic ? 32 : 40) | 0x31'0001, 0x4'00A0});
        REQUIRE(unit.set_route(17, {0x0100, 0x0310, 0x32, 0, true}, x2apic));
        CHECK(model.route(17) == std::array<Word, 2>{0x32'0011, 0x8'0103});
    }
}

TEST_CASE("a unit may insist on remapping, and on x2APIC mode") {
    for (const unsigned bit : {0U, 61U, 62U}) {
        Model model{4};
        model.put(0x10, 0x1A | Word{1} << bit);
        Unit unit{model, base};
        REQUIRE((unit.set_up() && unit.can_remap_interrupts(true)));
        CHECK(unit.can_remap_interrupts(false) == (bit != 61));
        CHECK(unit.blocks_plain_interrupts() == (bit == 62));
    }
}

TEST_CASE("no wait is endless, and want of memory or domains is told") {
    Model model{4};
    Unit unit{model, base};
    REQUIRE(unit.set_up());
    const Domain domain = unit.create_domain().value();
    unsigned domains = 1;
    while (unit.create_domain()) {
        ++domains;
    }
    CHECK(domains == 15);
    model.most_pages = model.cached.size();
    CHECK_FALSE(unit.attach(8, domain));
    CHECK_FALSE(unit.set(domain, {0, page}, Access::read, 0, 0));
    CHECK(unit.set(domain, {0, page}, Access::none, 0, 0));

    model.is_stuck = true;
    REQUIRE(unit.translate());
    CHECK_FALSE(unit.commit());
    unit.stand_aside();
    CHECK(((model.registers[0x1C] & translation) == 0 && model.registers[0x64] == 0));

    model.put(0x08, ~Word{0});
    CHECK_FALSE(Unit{model, base}.set_up());
}

TEST_CASE("a unit whose queue is stuck is found out before it is relied on") {
    Model model{4};
    model.is_stuck = true;
    CHECK_FALSE(Unit{model, base}.set_up());
}

TEST_CASE("a unit that is not wanted stops using the firmware's tables, which lie in free RAM") {
    Model model{4};
    Unit{model, base}.stand_aside();
    CHECK((model.registers[0x1C] == 0 && model.registers[0x64] == 0));
}

TEST_CASE("AMD's unit is switched off, if its table is sound") {
    struct Amd final : Platform {
        bool reach(task::Range range) override { return range.start == base; }
        std::uint32_t read(Word address) override { return address == base + 0x18 ? control : 0; }
        void write(Word address, std::uint32_t value) override {
            CHECK(address == base + 0x18);
            control = is_locked ? control : value;
        }
        std::optional<Word> allocate_page() override { return std::nullopt; }
        volatile Word* words(Word /*address*/) override { return nullptr; }
        void write_back(task::Range /*memory*/) override {}
        Word microseconds() override { return 0; }

        std::uint32_t control = 0x1405; // with its commands and events
        bool is_locked = false;
    };
    for (const std::uint8_t type : {0x10, 0x11, 0x40}) {
        std::array<std::uint8_t, 48 + 24> table{};
        std::ranges::copy(
            std::array<std::uint8_t, 12>{type, 0xB0, 24, 0, 2, 0, 0x40, 0, 0, 0, 0xD9, 0xFE},
            &table[48]);
        Amd amd;
        for (std::size_t size = 0; size < table.size(); ++size) {
            CHECK(switch_off_amd_units(amd, std::span{table}.first(size)));
        }
        CHECK(amd.control == 0x1405);
        amd.is_locked = true;
        CHECK_FALSE(switch_off_amd_units(amd, table));
        amd.is_locked = false;
        CHECK((switch_off_amd_units(amd, table) && amd.control == 0x400));
    }
}
