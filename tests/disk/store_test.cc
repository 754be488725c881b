#include "servers/disk/store.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <vector>

namespace {

using namespace disk;
using Bytes = std::vector<std::byte>;

constexpr auto input_output = fs::fail(fs::Error::input_output);

struct FakeDevice final : Device {
    explicit FakeDevice(const Geometry& shape)
        : geometry(shape), contents(shape.sectors * shape.sector_size) {}

    Attempt<Geometry> reset() override {
        ++resets;
        if (!resettable) {
            return problem("stuck");
        }
        owns_buffer = false;
        return geometry;
    }

    fs::Bytes buffer() override {
        CHECK_FALSE(owns_buffer);
        return memory;
    }

    Outcome execute(const Command& command) override {
        CHECK_FALSE(owns_buffer);
        commands.push_back(command.operation);
        if (!outcomes.empty()) {
            const Outcome outcome = outcomes.front();
            outcomes.pop_front();
            owns_buffer = outcome == Outcome::lost;
            return outcome;
        }
        const std::size_t size = command.count * geometry.sector_size;
        REQUIRE(size <= geometry.largest_transfer);
        REQUIRE(command.sector + command.count <= geometry.sectors);
        std::byte* place = contents.data() + command.sector * geometry.sector_size;
        if (command.operation == Operation::read) {
            std::copy_n(place, size, memory.data());
        } else {
            std::copy_n(memory.data(), size, place);
        }
        return Outcome::done;
    }

    Attempt<> shut_down() override {
        is_shut_down = true;
        return {};
    }

    Geometry geometry;
    Bytes contents;
    Bytes memory = Bytes(buffer_size);
    std::deque<Outcome> outcomes;
    std::vector<Operation> commands;
    int resets = 0;
    bool resettable = true;
    bool owns_buffer = false;
    bool is_shut_down = false;
};

void ignore(std::string_view /*report*/) {}

struct Fixture {
    FakeDevice device{{.sectors = 2048, .sector_size = 512}};
    Store store{device, device.geometry, false, ignore};
    Bytes sector = Bytes(512, std::byte{7});
};

fs::Result<std::size_t> read(Store& store, fs::Offset offset, fs::Bytes target) {
    const fs::ConstBytes bytes = TRY(store.read(offset, target.size()));
    std::ranges::copy(bytes, target.begin());
    return bytes.size();
}

} // namespace

TEST_CASE("reads and writes at any offset match a model") {
    for (const Geometry geometry : {Geometry{128, 512}, {16, 4096}, {128, 512, 1300}}) {
        FakeDevice device{geometry};
        Store store{device, geometry, false, ignore};
        Bytes model = device.contents;
        std::mt19937 random{1};
        for (int round = 0; round < 1000; ++round) {
            const std::size_t offset = random() % model.size() & (round % 3 == 0 ? ~511UL : ~0UL);
            Bytes bytes(round % 5 == 0 ? 4096 : 1 + random() % 9000);
            const bool writes = round % 2 == 0;
            std::ranges::generate(bytes, [&] { return std::byte(random()); });
            const auto moved = writes ? store.write(offset, bytes) : read(store, offset, bytes);
            REQUIRE(moved.value_or(0) > 0);
            if (writes) {
                std::copy_n(bytes.data(), *moved, &model[offset]);
            }
            REQUIRE(std::equal(bytes.data(), bytes.data() + *moved, &model[offset]));
        }
        CHECK(device.contents == model);
    }
}

TEST_CASE_FIXTURE(Fixture, "256 KiB is one command, and whole sectors are not read first") {
    Bytes bytes(256 << 10);
    CHECK(read(store, 100, bytes) == bytes.size());
    CHECK(store.write(512, bytes) == bytes.size());
    CHECK(device.commands == std::vector{Operation::read, Operation::write});
}

TEST_CASE_FIXTURE(Fixture, "the disk ends") {
    CHECK(read(store, store.size(), sector) == 0);
    CHECK(store.write(store.size() - 5, sector) == 5);
    CHECK(store.write(store.size(), sector) == fs::fail(fs::Error::no_space));
}

TEST_CASE_FIXTURE(Fixture, "a read-only disk is neither written nor flushed") {
    Store guarded{device, device.geometry, true, ignore};
    CHECK(guarded.write(0, sector) == fs::fail(fs::Error::read_only));
    CHECK(guarded.flush());
    CHECK(guarded.stop());
    CHECK(device.commands.empty());
}

TEST_CASE_FIXTURE(Fixture, "part of a sector is not written if the rest can't be read") {
    device.outcomes = {Outcome::failed};
    CHECK(store.write(1, sector) == input_output);
    CHECK(device.commands == std::vector{Operation::read});
    CHECK(device.resets == 0);
}

TEST_CASE_FIXTURE(Fixture, "after a lost command the buffer is unused until a reset works") {
    device.outcomes = {Outcome::lost};
    device.resettable = false;
    CHECK(read(store, 0, sector) == input_output);
    CHECK(store.write(0, sector) == input_output);
    CHECK(store.flush() == input_output);
    device.resettable = true;
    CHECK(store.write(0, sector) == 512);
    CHECK(store.flush());
    CHECK(device.resets == 4);
}

TEST_CASE_FIXTURE(Fixture, "a reset with writes in the cache fails the next flush") {
    CHECK(store.write(0, sector));
    device.outcomes = {Outcome::lost};
    CHECK(read(store, 0, sector) == input_output);
    CHECK(store.flush() == input_output);
    CHECK(store.flush());
}

TEST_CASE_FIXTURE(Fixture, "a disk that comes back different is not used") {
    device.outcomes = {Outcome::lost};
    --device.geometry.sectors;
    CHECK(read(store, 0, sector) == input_output);
    CHECK(store.write(0, sector) == input_output);
}

TEST_CASE_FIXTURE(Fixture, "a stop flushes, and shuts down even if that fails") {
    CHECK(store.write(0, sector));
    device.outcomes = {Outcome::failed};
    CHECK(store.stop() == input_output);
    CHECK(device.commands.back() == Operation::flush);
    CHECK(device.is_shut_down);
}

TEST_CASE("impossible geometries are refused") {
    CHECK(check({1, 4096}));
    for (const Geometry geometry :
         {Geometry{0, 512}, {1, 0}, {1, 520}, {1, 8192}, {1UL << 60, 512}, {1, 4096, 512}}) {
        CHECK_FALSE(check(geometry));
    }
}
