// Mass storage against a model of a card reader, with the faults that QEMU can't be made to show.
#include "servers/usb-storage/media.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <memory>

#include "tests/usb/world.h"

namespace {

using namespace usb_storage;
using test::Bytes;
using test::operator+;

Bytes big_endian(std::uint64_t value, int size) {
    Bytes bytes;
    while (size-- > 0) {
        bytes.push_back(std::uint8_t(value >> 8 * size));
    }
    return bytes;
}

struct Card {
    std::uint64_t sectors = 1000;
    std::map<std::uint64_t, std::uint8_t> fill{}; // a sector has one value throughout
    bool is_locked = false;
    std::vector<unsigned> news{};        // sense key, code and detail, as in 0x062800
    std::map<std::uint64_t, bool> bad{}; // sectors, and whether a read of one never ends
    bool was_accessed = false;           // before that, its modes are a default
};

enum class Fault : std::uint8_t {
    none,
    stalls_data,
    stalls_status,
    empty_packet,
    skips_data,
    phase_error,
    wrong_tag,
    refuses_command,
    short_read,
    pads,
    silent,
    dies, // as the server does, in mid-command
};

class Reader final : public Bus {
public:
    std::vector<std::optional<Card>> slots{Card{}};
    std::optional<Interface> interface = Interface{1, 1, 0, true, "here"};
    std::vector<Fault> faults; // of the next reads and writes, the last first
    std::function<void()> at_death;
    std::function<void()> at_reset = [] {};
    bool miscounts = false;
    bool counts_capacity = false; // even if it miscounts
    bool chokes_on_modes = false;
    bool can_flush = true;
    bool tells_news_at_once = false;
    std::function<unsigned(unsigned code)> refusal; // a sense, or 0
    std::function<bool(unsigned unit)> hangs;
    unsigned resets = 0;
    unsigned flushes = 0;
    unsigned stops = 0;
    bool is_removable = true;

    Result<Listing> list() override {
        return Listing{interface ? std::vector{*interface} : std::vector<Interface>{}, 9 * second};
    }

    Result<std::uint8_t> ask_last_unit(Handle /*handle*/) override { return slots.size() - 1; }

    void reset(Handle /*handle*/) override {
        ++resets;
        at_reset();
        ++interface->handle;
        phase_ = Phase::command;
        for (auto& card : slots) {
            if (card) {
                card->news = {0x062800, 0x062900};
            }
        }
    }

    Result<Moved> transfer(Handle handle, fs::ConstBytes out, fs::Bytes in,
                           Microseconds deadline) override {
        REQUIRE(out.size() + in.size() <= largest_transfer);
        if (!interface || handle != interface->handle) {
            return fail(Error::not_found);
        }
        if (phase_ == Phase::command) {
            return begin(out);
        }
        if (fault_ == Fault::silent) {
            test::clock = deadline;
            return fail(Error::busy);
        }
        REQUIRE(phase_ != Phase::jammed);
        if (phase_ == Phase::data && fault_ != Fault::skips_data) {
            return move_data(out, in);
        }
        if (const Fault fault = std::exchange(fault_, Fault::none);
            fault == Fault::stalls_status || fault == Fault::empty_packet) {
            return Moved{fault == Fault::stalls_status, 0};
        } else {
            const bool is_wrong = miscounts && !(counts_capacity && code_ == 0x25);
            const std::uint32_t residue = is_wrong ? 77 : fault == Fault::pads ? 512 : 0;
            const std::array<std::uint32_t, 4> status{
                0x53425355, tag_ + (fault == Fault::wrong_tag), residue,
                fault == Fault::phase_error ? 2U : sense_ != 0};
            std::memcpy(in.data(), &status, 13);
            const bool jams = fault == Fault::phase_error || fault == Fault::wrong_tag;
            phase_ = jams ? Phase::jammed : Phase::command;
            return Moved{false, 13};
        }
    }

private:
    enum class Phase : std::uint8_t { command, data, status, jammed };

    Result<Moved> begin(fs::ConstBytes wrapper) {
        REQUIRE(wrapper.size() == 31);
        std::memcpy(&tag_, &wrapper[4], 4);
        std::memcpy(&left_, &wrapper[8], 4);
        const auto number = [&](int at, int size) {
            std::uint64_t value = 0;
            for (int i = 0; i < size; ++i) {
                value = value << 8 | std::to_integer<unsigned>(wrapper[15 + at + i]);
            }
            return value;
        };
        const auto code = code_ = number(0, 1);
        std::optional<Card>& card = slots.at(number(-2, 1));
        const unsigned earlier = std::exchange(sense_, 0);
        card_ = card ? &*card : nullptr;
        phase_ = left_ != 0 ? Phase::data : Phase::status;
        fault_ = Fault::none;
        answer_.clear();
        if (hangs && hangs(number(-2, 1))) {
            fault_ = Fault::silent;
        } else if (code == 0x03) {
            const std::uint8_t form = 0x70 | earlier >> 24;
            answer_ =
                Bytes{form, 0, std::uint8_t(earlier >> 16)} + Bytes(9) + big_endian(earlier, 2);
        } else if (code == 0x12 && !(tells_news_at_once && !card->news.empty())) {
            const std::string_view name = "Acme    Card\033 reader     1.00";
            answer_ = Bytes(8) + Bytes(name.begin(), name.end());
            answer_[1] = is_removable ? 0x80 : 0;
        } else if (const unsigned sense = refusal ? refusal(code) : 0) {
            sense_ = sense;
        } else if (!card) {
            sense_ = 0x023A00;
        } else if (!card->news.empty()) {
            sense_ = card->news.back();
            card->news.pop_back();
        } else if (code == 0x25) {
            answer_ = big_endian(std::min(card->sectors - 1, 0xFFFFFFFFUL), 4) + big_endian(512, 4);
        } else if (code == 0x9E) {
            answer_ = big_endian(card->sectors - 1, 8) + big_endian(512, 4);
        } else if (code == 0x1A) {
            fault_ = chokes_on_modes ? Fault::silent : fault_;
            answer_ = {3, 0, std::uint8_t(card->is_locked && card->was_accessed ? 0x80 : 0), 0};
        } else if (code == 0x35) {
            ++flushes;
            sense_ = can_flush ? 0 : 0x052000;
        } else if (code == 0x1B) {
            stops += number(1, 4) == 0 ? 1 : 0; // waited for, and with no ejection
        } else if (code != 0) {
            REQUIRE(left_ == 512 * (code < 0x80 ? number(7, 2) : number(10, 4)));
            sector_ = number(2, code < 0x80 ? 4 : 8);
            if (!faults.empty() && !(left_ == 512 && (code & 2) == 0)) { // witnesses are spared
                fault_ = faults.back();
                faults.pop_back();
            }
            if (card->bad.contains(sector_)) {
                fault_ = card->bad[sector_] ? Fault::silent : Fault::stalls_data;
            }
            card->was_accessed = true;
            if (left_ > 512 && sector_ + left_ / 512 == card->sectors) { // as many readers fail
                fault_ = Fault::stalls_data;
            }
            sense_ = fault_ == Fault::stalls_data || fault_ == Fault::skips_data ? 0x031100 : 0;
            for (unsigned i = 0; i < left_ / 512 - (fault_ == Fault::short_read); ++i) {
                answer_.insert(answer_.end(), 512, card->fill[sector_ + i]);
            }
        }
        if (fault_ == Fault::refuses_command) {
            phase_ = Phase::jammed;
        }
        return Moved{fault_ == Fault::refuses_command, 0};
    }

    Result<Moved> move_data(fs::ConstBytes out, fs::Bytes in) {
        if (sense_ != 0) {
            phase_ = Phase::status;
            return Moved{true, 0};
        }
        for (std::size_t at = 0; at < out.size(); at += 512) {
            card_->fill[sector_++] = std::to_integer<std::uint8_t>(out[at]);
        }
        const std::size_t length = std::min(in.size(), answer_.size());
        std::ranges::copy(test::view(answer_).first(length), in.begin());
        answer_.erase(answer_.begin(), answer_.begin() + length);
        left_ -= length + out.size();
        phase_ = left_ == 0 || length < in.size() ? Phase::status : Phase::data;
        if (fault_ == Fault::dies) {
            phase_ = Phase::jammed;
            at_death();
            return fail(Error::not_found);
        }
        return Moved{false, length};
    }

    Phase phase_ = Phase::command;
    Fault fault_ = Fault::none;
    Card* card_ = nullptr;
    std::uint64_t code_ = 0;
    std::uint32_t tag_ = 0;
    std::uint32_t left_ = 0;
    unsigned sense_ = 0;
    std::uint64_t sector_ = 0;
    Bytes answer_;
};

struct Storage {
    Storage() { test::reports.clear(); }

    std::uint64_t open() {
        const auto listing = media->list().value();
        REQUIRE(listing.media.size() == 1);
        return serial = listing.media[0].medium->serial;
    }

    Result<void> write(std::uint64_t sector, std::uint8_t value, std::size_t count = 2) {
        const Bytes data(512 * count, value);
        return media->transfer(*TRY(media->find(serial)), sector, {}, test::view(data));
    }

    Result<int> read(std::uint64_t sector, std::size_t count = 2) {
        std::vector<std::byte> data(512 * count, std::byte{0xEE});
        TRY(media->transfer(*TRY(media->find(serial)), sector, data, {}));
        CHECK(data.front() == data.back());
        return std::to_integer<int>(data.front());
    }

    Result<void> flush() { return media->flush(*TRY(media->find(serial))); }
    Card& card() { return *reader.slots[0]; }

    Reader reader;
    std::unique_ptr<Records> records = std::make_unique<Records>();
    std::optional<Media> media{std::in_place, reader, *records};
    std::uint64_t serial = 0;
};

TEST_CASE("a disk is spun down, and a card is left alone") {
    for (const bool is_removable : {false, true}) {
        Storage storage;
        storage.reader.is_removable = is_removable;
        const std::uint64_t serial = storage.open();
        storage.media.emplace(storage.reader, *storage.records); // a successor
        CHECK(storage.media->stop(*storage.media->find(serial).value()));
        CHECK(storage.reader.stops == (is_removable ? 0 : 1));
    }
}

TEST_CASE_FIXTURE(Storage, "a reader's cards are listed by unit, with their sizes and locks") {
    const std::uint64_t huge = 3ULL << 32;
    reader.slots = {std::nullopt, Card{.sectors = huge, .news = {0x020401, 0, 0x020402}},
                    Card{.is_locked = true}};
    const auto early = media->list().value();
    CHECK(!early.is_settled);
    CHECK(early.media.size() == 1);
    CHECK(early.starting == std::vector<std::string>{"here unit 1"});
    reader.slots[1]->news = {0x020401};
    test::clock += 60 * second;
    CHECK(media->list().value().is_settled); // It has had its time.
    const auto [found, is_settled, starting] = media->list().value();
    CHECK((is_settled && starting.empty()));
    REQUIRE(found.size() == 2);
    CHECK(found[0].place == "here unit 1");
    CHECK(found[0].model == "Acme Card reader");
    CHECK(found[0].medium->capacity.sectors == huge);
    CHECK(!found[0].medium->modes.is_write_protected);
    CHECK(found[1].medium->modes.is_write_protected);
    serial = found[0].medium->serial;
    for (const std::uint64_t sector : {0UL, (1UL << 32) - 100, huge - 1024}) {
        CHECK(write(sector, 7, 1024));
        CHECK(reader.slots[1]->fill[sector + 1023] == 7);
        CHECK(read(sector, 1024) == 7);
    }
    CHECK(write(huge - 1, 7) == fail(Error::invalid_argument));
}

TEST_CASE_FIXTURE(Storage, "no fault of the transport passes for success, or lasts") {
    using enum Fault;
    struct Case {
        std::vector<Fault> faults;
        Result<int> result;
        unsigned resets;
    };
    open();
    REQUIRE(write(0, 9));
    for (const auto& [faults, result, resets] : std::vector<Case>{
             {{stalls_status}, 9, 0},
             {{empty_packet}, 9, 0},
             {{stalls_data}, fail(Error::input_output), 0},
             {{skips_data}, fail(Error::input_output), 0},
             {{short_read}, fail(Error::input_output), 0},
             {{pads}, fail(Error::input_output), 0},
             {{phase_error}, 9, 1},
             {{wrong_tag}, 9, 1},
             {{refuses_command}, 9, 1},
             {{phase_error, phase_error}, fail(Error::busy), 2},
             {{silent}, fail(Error::busy), 1},
         }) {
        CAPTURE(int(faults[0]));
        reader.faults = faults;
        reader.resets = 0;
        CHECK(read(0) == result);
        CHECK(reader.resets == resets);
        CHECK(read(0) == 9);
    }
    reader.faults = {phase_error}; // The write has landed, on a witness.
    CHECK(write(0, 5));
    reader.faults = {pads};
    CHECK(write(0, 6) == fail(Error::input_output));
}

TEST_CASE_FIXTURE(Storage, "devices that miscount residues, hang or cannot flush, work") {
    reader.chokes_on_modes = true;
    reader.miscounts = true;
    reader.can_flush = false;
    SUBCASE("always") {}
    SUBCASE("but for the capacity") {
        reader.counts_capacity = true;
    }
    open();
    media.emplace(reader, *records);
    CHECK(write(4, 3));
    CHECK(read(4) == 3);
    CHECK(flush());
    CHECK(flush());
    CHECK(reader.flushes == 1);
}

TEST_CASE_FIXTURE(Storage, "a disk of over 2 TiB gets only long commands") {
    card().sectors = 1ULL << 33;
    reader.refusal = [](unsigned code) { return code == 0x28 || code == 0x2A ? 0x052000 : 0; };
    open();
    CHECK(write(0, 1));
    reader.reset(0);
    CHECK(read(0) == 1);
}

TEST_CASE_FIXTURE(Storage, "a medium that takes seconds to get ready is waited for") {
    for (const unsigned sense : {0x020400, 0x020401, 0x020402, 0x020407, 0x062800}) {
        CAPTURE(sense);
        reader.refusal = [sense](unsigned code) { return code == 0x1B ? 0 : sense; };
        CHECK(!media->list().value().is_settled);
        reader.refusal = nullptr;
        open();
    }
}

TEST_CASE_FIXTURE(Storage, "a medium is listed though a first command fails") {
    unsigned refused = 0x00;
    SUBCASE("the test") {}
    SUBCASE("the capacity") {
        refused = 0x25;
    }
    reader.refusal = [left = 2, refused](unsigned code) mutable {
        return code == refused && left-- > 0 ? 0x040000 : 0;
    };
    open();
}

TEST_CASE_FIXTURE(Storage, "a unit that admits to being empty only when it is read is empty") {
    reader.refusal = [](unsigned code) { return code == 0x28 ? 0x023A00 : 0; };
    const auto listing = media->list();
    REQUIRE(listing);
    CHECK(listing->media.empty());
}

TEST_CASE_FIXTURE(Storage, "units that hang do not cost those before them") {
    reader.slots.resize(4);
    reader.hangs = [](unsigned unit) { return unit > 0; };
    open();
    CHECK(read(0) == 0);
    CHECK(test::reports == "the drive at here does not answer for unit 1; using those before it\n");
}

TEST_CASE_FIXTURE(Storage, "a device that hangs if it is asked too soon is given a second") {
    Microseconds woken = test::clock;
    reader.hangs = [&](unsigned /*unit*/) { return test::clock < woken + second; };
    reader.at_reset = [&] { woken = test::clock; };
    open();
}

TEST_CASE_FIXTURE(Storage, "what takes a medium's place gets none of its writes") {
    const std::uint64_t first = open();
    REQUIRE(write(0, 1));
    REQUIRE(write(500, 2));
    Card other = card();
    other.news = {0x062800};
    SUBCASE("its twin, in the same reader") {}
    SUBCASE("its twin, after other news") {
        other.news = {0x062800, 0x062900};
    }
    SUBCASE("its twin, in another reader at the same port") {
        other.news = {};
        reader.interface = Interface{2, 2, 0, true, "here"};
    }
    SUBCASE("during a reset, which hides the change") {
        SUBCASE("one with another volume") {
            other.fill[1] = 8;
        }
        SUBCASE("its twin, without the last write") {
            other.fill[500] = 0;
        }
        SUBCASE("a larger one") {
            ++other.sectors;
        }
        reader.reset(0);
    }
    card() = other;
    CHECK(write(100, 3) == fail(Error::stale));
    CHECK(card().fill[100] == 0);
    CHECK(open() > first);
    CHECK(media->find(first) == fail(Error::stale));
}

TEST_CASE_FIXTURE(Storage, "a flush tells of a cache that may have lost its power") {
    open();
    const auto cut = [&](bool by_hub) {
        if (by_hub) {
            ++reader.interface->power_cuts;
            reader.reset(0);
        } else {
            card().news = {0x062900};
        }
    };
    for (const bool by_hub : {false, true}) {
        cut(by_hub);
        CHECK(write(0, 1));
        CHECK(flush());
        CHECK(write(0, 2));
        cut(by_hub);
        CHECK(flush() == fail(Error::input_output));
        CHECK(flush());
    }
}

TEST_CASE_FIXTURE(Storage, "a flush tells of a write that has failed afterwards") {
    reader.can_flush = false;
    open();
    REQUIRE(flush());
    REQUIRE(write(0, 1));
    card().news = {0x01030C00}; // deferred
    CHECK(flush() == fail(Error::input_output));
}

TEST_CASE_FIXTURE(Storage, "news that come in answer to an inquiry are heard") {
    reader.tells_news_at_once = true;
    card().news = {0x062800, 0x062900};
    const std::uint64_t first = open();
    card().news = {0x062800};
    media.emplace(reader, *records);
    CHECK(open() > first);
}

TEST_CASE_FIXTURE(Storage, "a witness that goes bad does not cost the rest of a medium") {
    open();
    REQUIRE(read(0));
    REQUIRE(read(500));
    for (const bool hangs : {false, true}) {
        card().bad[hangs ? 600 : 500] = hangs;
        reader.reset(0);
        CHECK(read(600).has_value() == !hangs);
    }
    CHECK(read(700));
    card().bad = {{0, false}, {1, false}, {700, false}}; // It might be another.
    reader.reset(0);
    CHECK(write(800, 1) == fail(Error::input_output));
}

TEST_CASE_FIXTURE(Storage, "a successor resets the device only if a command was under way") {
    open();
    REQUIRE(write(0, 1));
    media.emplace(reader, *records);
    CHECK(reader.resets == 0);
    Records left{};
    reader.faults = {Fault::dies};
    const Interface before = *reader.interface;
    reader.at_death = [&] {
        left = *records;
        reader.interface.reset(); // which gets the doomed server out of the way
    };
    CHECK(!write(0, 2));
    reader.interface = before;
    media.emplace(reader, *records = left);
    CHECK(reader.resets == 1);
    CHECK(write(0, 2));
    CHECK(flush());
}

} // namespace
