// Batches, on a model of a device that ends its commands in any order.
#include "servers/disk/queue.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <map>
#include <random>
#include <vector>

#include "servers/disk/store.h"

namespace {

using namespace disk;
using fs::Transfer;
using State = Transfer::State;
using Bytes = std::vector<std::byte>;

constexpr std::uint64_t buffer_at = 1 << 20;
constexpr std::uint64_t loan_at = 1UL << 32;
constexpr std::uint64_t nowhere = ~0UL;
constexpr std::size_t block = 4096;

struct Model final : QueuedDevice {
    Model(const Geometry& shape, unsigned slots)
        : geometry(shape), depth(slots), contents(shape.sectors * shape.sector_size) {
        set_limits(geometry, depth, true);
    }

    Attempt<Geometry> reset() override {
        ++resets;
        if (!resettable) {
            return problem("stuck");
        }
        in_flight.clear();
        return geometry;
    }
    fs::Bytes buffer() override { return memory; }
    Attempt<> shut_down() override { return {}; }
    [[nodiscard]] std::uint64_t buffer_address() const override { return buffer_at; }
    [[nodiscard]] bool reaches_loans() const override { return is_translated; }

    void prepare(unsigned slot, const Command& command, std::uint64_t address) override {
        REQUIRE(slot < depth);
        REQUIRE(command.count * geometry.sector_size <= geometry.largest_transfer);
        REQUIRE(in_flight.emplace(slot, Job{command, address}).second);
    }

    Ended advance(Slots /*fresh*/, Slots busy) override {
        REQUIRE(std::cmp_equal(std::popcount(busy), in_flight.size()));
        const auto chosen = std::ranges::min_element(in_flight, {}, [&](const auto& entry) {
            return covers(entry.second.command, silent) ? nowhere : random();
        });
        const auto [slot, job] = *chosen;
        if (covers(job.command, silent)) {
            return {.rest_lost = true};
        }
        in_flight.erase(chosen);
        if (covers(job.command, bad)) {
            return {.failed = Slots{1} << slot};
        }
        move(job);
        return {.done = Slots{1} << slot};
    }

    [[nodiscard]] bool covers(const Command& command, std::uint64_t offset) const {
        return offset / geometry.sector_size - command.sector < command.count;
    }

    void move(const Job& job) {
        const std::size_t size = job.command.count * geometry.sector_size;
        const bool is_lent = job.address >= loan_at;
        REQUIRE((is_translated || !is_lent));
        std::byte* bytes =
            is_lent ? &lent[job.address - loan_at] : &memory[job.address - buffer_at];
        std::byte* place = &contents[job.command.sector * geometry.sector_size];
        const bool reads = job.command.operation == Operation::read;
        std::copy_n(reads ? place : bytes, size, reads ? bytes : place);
        holes = holes + (loses_a_page ? 1 : 0);
    }

    Geometry geometry;
    unsigned depth;
    Bytes contents;
    Bytes memory = Bytes(buffer_size);
    Bytes lent = Bytes(contents.size());
    std::map<unsigned, Job> in_flight;
    std::mt19937 random{1};
    std::uint64_t bad = nowhere;
    std::uint64_t silent = nowhere;
    volatile unsigned holes = 0;
    int resets = 0;
    bool resettable = true;
    bool is_translated = true;
    bool loses_a_page = false;
};

struct Fixture {
    explicit Fixture(const Geometry& geometry = {4096, 512}, unsigned depth = 32)
        : device(geometry, depth) {}

    // The client's bytes lie at the same offset as the disk's.
    Transfer transfer(fs::Offset offset, std::size_t length, bool writes, bool is_lent = false) {
        return {offset, length, &device.lent[offset], is_lent ? loan_at + offset : 0, writes, {}};
    }

    std::vector<State> run(std::vector<Transfer> transfers) {
        store.run(transfers, device.holes);
        std::vector<State> states(transfers.size());
        std::ranges::transform(transfers, states.begin(), &Transfer::state);
        return states;
    }

    Model device;
    Store store{device, device.geometry, false, [](std::string_view) {}};
};

} // namespace

TEST_CASE("batches of every shape match a model") {
    const std::pair<Geometry, unsigned> devices[] = {
        {{4096, 512}, 64}, {{512, 4096, 16384}, 7}, {{4096, 512, 70000}, 1}};
    for (const auto& [geometry, depth] : devices) {
        Fixture fixture{geometry, depth};
        Model& device = fixture.device;
        std::mt19937 random{depth};
        for (int round = 0; round < 6; ++round) {
            std::fill(device.lent.begin(), device.lent.end(), std::byte(2 * round));
            std::fill(device.contents.begin(), device.contents.end(), std::byte(2 * round + 1));
            for (std::size_t at = 0; at < device.lent.size(); at += 509) {
                device.lent[at] = std::byte(random());
                device.contents[at] = std::byte(random());
            }
            Bytes expected = device.contents;
            std::vector<Transfer> transfers;
            for (std::size_t at = 0, length = 0; at < expected.size(); at += length) {
                length = geometry.sector_size * (1 + random() % (1 << random() % 7));
                length = std::min(length, expected.size() - at);
                const bool writes = random() % 2 == 0;
                const std::size_t cut = !writes && random() % 3 == 0 ? random() % 500 : 0;
                transfers.push_back(fixture.transfer(at, cut, false));
                transfers.push_back(
                    fixture.transfer(at + cut, length - cut, writes, random() % 2 == 0));
                std::copy_n(&device.lent[at], writes ? length : 0, &expected[at]);
            }
            std::erase_if(transfers, [](const Transfer& each) { return each.length == 0; });
            std::ranges::shuffle(transfers, random);
            CHECK(fixture.run(transfers) == std::vector(transfers.size(), State::done));
            CHECK((device.contents == expected && device.lent == expected));
        }
        CHECK(device.most_in_flight() <= depth);
        CHECK(device.most_in_flight() >= std::min(depth, 32U));
        CHECK(fixture.store.bytes_in_place() > 0);
    }
}

TEST_CASE("one large read is as many commands at once as the device needs") {
    Fixture fixture{{4096, 512, 32768}};
    CHECK(fixture.store.read(0, 262144)->size() == 262144);
    CHECK(fixture.device.most_in_flight() == 8);
}

TEST_CASE_FIXTURE(Fixture, "what needs more than a command is left alone") {
    Transfer unreachable = transfer(0, block, false, true);
    unreachable.bytes = nullptr;
    device.is_translated = false;
    CHECK(run({transfer(1, 512, true), transfer(0, 511, true), transfer(0, buffer_size + 1, false),
               transfer(store.size() - 512, 1024, false), unreachable}) ==
          std::vector(5, State::untouched));

    Store guarded{device, device.geometry, true, nullptr};
    Transfer write = transfer(0, block, true);
    guarded.run({&write, 1}, device.holes);
    CHECK(write.state == State::untouched);
    CHECK(device.most_in_flight() == 0);
}

TEST_CASE_FIXTURE(Fixture, "a bad sector fails only its own transfer") {
    device.bad = block + 600;
    CHECK(run({transfer(0, block, true), transfer(block, block, false),
               transfer(2 * block, block, false)}) ==
          std::vector{State::done, State::failed, State::done});
    CHECK(device.resets == 0);
    CHECK(store.flush());
}

TEST_CASE_FIXTURE(Fixture, "a time-out puts the writes of its own batch in doubt") {
    device.silent = 0;
    CHECK(run({transfer(0, block, false), transfer(block, block, true)}) ==
          std::vector{State::failed, State::done});
    CHECK(device.resets == 1);
    CHECK_FALSE(store.flush());
    CHECK(store.flush());
}

TEST_CASE_FIXTURE(Fixture, "a device that can't be reset gets no more commands and no loans") {
    device.silent = 0;
    device.resettable = false;
    CHECK(run({transfer(0, buffer_size, false), transfer(buffer_size, block, true)}) ==
          std::vector(2, State::failed));
    CHECK(device.resets == 1);
    CHECK_FALSE(store.takes_loans());

    device.silent = nowhere;
    device.resettable = true;
    CHECK(run({transfer(0, block, false)}) == std::vector{State::done});
}

TEST_CASE_FIXTURE(Fixture, "nothing is stored from a client that has lost a page meanwhile") {
    device.loses_a_page = true;
    device.contents[buffer_size] = std::byte{1};
    CHECK(run({transfer(0, buffer_size, true), transfer(buffer_size, block, true)}) ==
          std::vector{State::done, State::untouched});
    CHECK(device.contents[buffer_size] == std::byte{1});
}

TEST_CASE_FIXTURE(Fixture, "a file that grows counts a batch's writes") {
    Growth growth{3 * block, 0, 0};
    store.grow_with(growth);
    CHECK(run({transfer(block, block, true)}) == std::vector{State::done});
    CHECK(growth.stored == 2 * block);
    CHECK_FALSE(store.resize(block));
}
