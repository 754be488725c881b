// The card's protocol, against a model that does what real cards may and QEMU's doesn't.
#include "servers/disk/sd/card.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace {

using namespace disk;
using namespace disk::sd;

constexpr Response standard(unsigned size, unsigned multiplier, unsigned block_bits) {
    return Response{block_bits} << 80 | Response{size} << 62 | Response{multiplier} << 47;
}

constexpr Response high_capacity(unsigned size) {
    return Response{1} << 126 | Response{1} << 94 | Response{9} << 80 | Response{size} << 48;
}

constexpr std::uint32_t out_of_range = 1U << 31;
constexpr std::uint32_t ecc_failed = 1U << 21;

class Model final : public Host {
public:
    enum State : std::uint8_t {
        idle,
        ready,
        identified,
        standby,
        transfer,
        sending,
        receiving,
        programming
    };

    Response specifics = high_capacity(0x3F'FEFF);
    bool is_version_1 = false;
    bool is_locked = false;
    bool can_go_fast = true;
    unsigned slowness = 3; // looks until it has powered up, or programmed
    std::uint32_t error_when_stopped = 0;
    std::uint32_t error_when_programmed = 0;
    std::optional<Fault> next_data_fault;
    std::vector<Fault> stop_faults; // the last comes first. With no answer, the card has not heard
    unsigned zero_addresses = 0;    // that it publishes first
    unsigned garbled_greetings = 0;

    State state = idle;
    unsigned megahertz = 0;
    std::vector<std::uint32_t> addresses;

    Attempt<std::uint32_t> cycle_power() override {
        state = idle;
        looks_ = megahertz = 0;
        return 3U << 20;
    }
    [[nodiscard]] bool has_high_speed() const override { return true; }
    Attempt<> speed_up(bool high_speed) override {
        megahertz = high_speed ? 50 : 25;
        return {};
    }
    fs::Bytes buffer() override { return buffer_; }
    bool wait_a_little(Microseconds& since, Microseconds limit) override {
        return (since += 10 * millisecond) < limit;
    }

    Reply send(const Request& request) override {
        // The states that take each command. Application commands count from 100.
        static const std::multimap<unsigned, State> legal{
            {0, idle},       {8, idle},       {55, idle},       {141, idle},     {2, ready},
            {3, identified}, {3, standby},    {9, standby},     {7, standby},    {16, transfer},
            {55, transfer},  {106, transfer}, {6, transfer},    {17, transfer},  {18, transfer},
            {24, transfer},  {25, transfer},  {12, sending},    {12, receiving}, {13, transfer},
            {13, sending},   {13, receiving}, {13, programming}};
        const unsigned index = request.index + (std::exchange(is_application_, false) ? 100 : 0);
        const auto [first, last] = legal.equal_range(index);
        REQUIRE(std::any_of(first, last, [&](const auto& each) { return each.second == state; }));
        const std::uint32_t status = state << 9 | std::exchange(pending_, 0);
        switch (index) {
        case 8:
            if (garbled_greetings > 0) {
                --garbled_greetings;
                return {0, Fault::garbled};
            }
            pending_ = is_version_1 ? 1U << 22 : 0;
            return is_version_1 ? Reply{0, Fault::no_answer} : Reply{request.argument};
        case 55:
            is_application_ = true;
            break;
        case 141:
            return {power_up(request.argument)};
        case 2:
            state = identified;
            return {Response{0x53'44'33'32'07} << 64};
        case 3:
            state = standby;
            if (zero_addresses > 0) {
                --zero_addresses;
                return {status};
            }
            return {0xB368'0000};
        case 9:
            CHECK(request.argument == 0xB368'0000);
            return {specifics};
        case 7:
            state = transfer;
            return {status | (is_locked ? 1U << 25 : 0)};
        case 6:
            buffer_[16] = std::byte(can_go_fast ? 1 : 15);
            break;
        case 12:
            return stop(status);
        case 13:
            if (state == programming && ++looks_ % slowness == 0) {
                state = transfer;
                pending_ = error_when_programmed;
            }
            break;
        default:
            if (request.blocks > 0) {
                addresses.push_back(request.argument);
                state = index == 17 ? transfer : index == 24 ? programming : state;
                state = index == 18 ? sending : index == 25 ? receiving : state;
                return {status, std::exchange(next_data_fault, std::nullopt)};
            }
        }
        return {status};
    }

private:
    Reply stop(std::uint32_t status) {
        std::optional<Fault> fault;
        if (!stop_faults.empty()) {
            fault = stop_faults.back();
            stop_faults.pop_back();
        }
        if (fault != Fault::no_answer) {
            state = state == sending ? transfer : programming;
        }
        return {fault ? 0 : status | error_when_stopped, fault};
    }

    std::uint32_t power_up(std::uint32_t offer) {
        const std::uint32_t capacity = std::uint32_t(specifics >> 126) << 30;
        CHECK((offer >> 30 == 0) == is_version_1);
        state = ++looks_ >= slowness ? ready : idle;
        return state == ready ? 1U << 31 | capacity : 0;
    }

    std::array<std::byte, 64> buffer_{};
    unsigned looks_ = 0;
    bool is_application_ = false;
    std::uint32_t pending_ = 0;
};

struct Started {
    Model model;
    Card card{model};

    Started() { REQUIRE(card.start()); }
};

TEST_CASE("the sizes of the specification's examples") {
    CHECK(geometry_of(standard(2000, 3, 9))->sectors == 64'032);
    CHECK(geometry_of(standard(4095, 7, 10))->sectors == 4'194'304);
    CHECK(geometry_of(high_capacity(0x3F'FFFF))->sectors == std::uint64_t{1} << 32);
    CHECK(!geometry_of(high_capacity(1))->read_only);
    CHECK(geometry_of(high_capacity(1) | 1U << 12)->read_only);
    CHECK(geometry_of(high_capacity(1) | 1U << 13)->read_only);
    CHECK(!geometry_of(standard(1, 1, 8)));
    CHECK(!geometry_of(Response{2} << 126));
}

TEST_CASE_FIXTURE(Started, "a large card counts blocks, and is given time to program") {
    CHECK(card.model() == "SD32?");
    CHECK(model.megahertz == 50);
    for (const std::size_t count : {1, 8}) {
        CHECK(card.execute({Operation::write, 0xF000'0000, count}) == Outcome::done);
        CHECK(model.state == Model::transfer);
        CHECK(card.execute({Operation::read, 0xF000'0000, count}) == Outcome::done);
    }
    CHECK(model.addresses == std::vector<std::uint32_t>(4, 0xF000'0000));
}

TEST_CASE("an old card counts bytes, and stays slow") {
    Model model;
    model.is_version_1 = true;
    model.specifics = standard(2000, 3, 9);
    Card card{model};
    REQUIRE(card.start());
    CHECK(model.megahertz == 25);
    CHECK(card.execute({Operation::read, 3, 1}) == Outcome::done);
    CHECK(model.addresses.back() == 1536);
}

TEST_CASE_FIXTURE(Started, "cards that can't be used say why") {
    model.is_locked = true;
    CHECK(card.start().error() == "the card is locked with a password");
    model.slowness = 1'000'000;
    CHECK(card.start().error() == "the card does not finish powering up");
}

TEST_CASE_FIXTURE(Started, "a card is asked again for its voltage, and for an address but 0") {
    model.zero_addresses = 1;
    CHECK(card.start());
    model.garbled_greetings = 1;
    CHECK(card.start());
    model.zero_addresses = 1'000'000;
    CHECK_FALSE(card.start());
    model.garbled_greetings = 2;
    CHECK_FALSE(card.start());
}

TEST_CASE_FIXTURE(Started, "a stop that the card misses is repeated, and hides no error") {
    model.stop_faults = {Fault::no_answer};
    CHECK(card.execute({Operation::write, 0, 4}) == Outcome::done);
    model.error_when_stopped = ecc_failed;
    model.stop_faults = {Fault::no_answer};
    CHECK(card.execute({Operation::write, 0, 4}) == Outcome::failed);
    model.stop_faults = {Fault::garbled, Fault::no_answer};
    CHECK(card.execute({Operation::write, 0, 4}) == Outcome::lost);
}

TEST_CASE_FIXTURE(Started, "a card that refuses high speed stays at 25 MHz") {
    model.can_go_fast = false;
    REQUIRE(card.start());
    CHECK(model.megahertz == 25);
}

TEST_CASE_FIXTURE(Started, "an error that a card tells late still fails the command") {
    model.error_when_programmed = ecc_failed;
    CHECK(card.execute({Operation::write, 0, 1}) == Outcome::failed);
    CHECK(card.execute({Operation::write, 0, 2}) == Outcome::failed);
    model.error_when_stopped = ecc_failed;
    CHECK(card.execute({Operation::read, 0, 2}) == Outcome::failed);
    model.error_when_stopped = out_of_range; // about the block behind the last
    CHECK(card.execute({Operation::read, 0, 2}) == Outcome::done);
}

TEST_CASE_FIXTURE(Started, "a transfer that breaks off is stopped") {
    for (const Operation operation : {Operation::read, Operation::write}) {
        model.next_data_fault = Fault::no_data;
        CHECK(card.execute({operation, 0, 4}) == Outcome::failed);
        CHECK(card.execute({operation, 0, 4}) == Outcome::done);
    }
}

TEST_CASE_FIXTURE(Started, "after a bad checksum the card is reset, and slower") {
    model.next_data_fault = Fault::garbled;
    CHECK(card.execute({Operation::read, 0, 4}) == Outcome::lost);
    REQUIRE(card.start());
    CHECK(model.megahertz == 25);
}

TEST_CASE_FIXTURE(Started, "a card that never finishes programming is lost") {
    model.slowness = 1'000'000;
    CHECK(card.execute({Operation::write, 0, 1}) == Outcome::lost);
}

} // namespace
