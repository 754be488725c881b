// What the cache asks of the file below, and what it makes of failures there.
#include "tests/cache/rig.h"

namespace cache {
namespace {

using Requests = std::vector<Extent>;

auto at_byte(Offset bad) {
    return [bad](Extent range) { return covers(range, bad); };
}

TEST_CASE("sequential readers get large requests after their first, and write nothing") {
    for (const std::size_t step : {200, 512, 4096, 65536, 100000}) {
        CAPTURE(step);
        Rig rig(8 * mib);
        for (Offset at = 0; at < 2 * mib; at += step) {
            REQUIRE(rig.read(at + 1536, step) == step);
            REQUIRE(rig.read(at + 4 * mib, step) == step);
        }
        const auto small = [](Extent read) { return read.length < 128 * kib; };
        CHECK(std::ranges::count_if(rig.disk.reads, small) == 2);
        CHECK(rig.disk.reads.size() <= 20);
        CHECK(rig.cache.settled());
        CHECK(rig.disk.writes.empty());
    }
}

TEST_CASE("a scattered read fetches only its page, and a hit is not copied") {
    Rig rig(4 * mib);
    for (const Offset offset : {3 * mib, mib + 5, 2 * mib + 4000, mib + 900}) {
        REQUIRE(rig.read(offset, 10) == 10U);
    }
    CHECK(rig.disk.reads == Requests{{3 * mib, 4096}, {mib, 4096}, {2 * mib, 4096}});
    Data buffer(100);
    CHECK(rig.cache.read(3 * mib, buffer)->data() == rig.frames.data());
}

TEST_CASE("whole sectors are written without a read, merged, and with no neighbour") {
    Rig rig(4 * mib, 2 * mib);
    for (Offset at = 300 * kib; at != 0; at -= 1024) {
        REQUIRE(rig.write(at - 512, 1024).has_value());
    }
    REQUIRE(rig.write(mib + 1024, 512).has_value());
    REQUIRE(rig.write(mib + 2048, 512).has_value());
    CHECK(rig.disk.writes.empty());
    REQUIRE(rig.cache.flush().has_value());
    CHECK(rig.disk.reads.empty());
    CHECK(rig.disk.writes == Requests{{512, 256 * kib - 512},
                                      {256 * kib, 44 * kib + 512},
                                      {mib + 1024, 512},
                                      {mib + 2048, 512}});
}

TEST_CASE("ragged writes in sequence share their reads, and scattered ones read only a page") {
    Rig rig(4 * mib);
    for (Offset at = 0; at < 65 * page_size; at += page_size) {
        REQUIRE(rig.write(at, 100).has_value());
    }
    CHECK(rig.disk.reads.size() == 5);
    REQUIRE(rig.write(2 * mib, 100).has_value());
    CHECK(rig.disk.reads.back() == Extent{2 * mib, page_size});
    REQUIRE(rig.cache.flush().has_value());
    CHECK(same(rig.disk.durable, rig.expected));
}

TEST_CASE("the file ends where it ends, inside a page and a sector") {
    Rig rig(5000);
    CHECK(rig.write(4608, 1000) == 392U);
    CHECK(rig.disk.reads.empty());
    CHECK(refused(rig.write(5000, 1), Error::no_space));
    CHECK(rig.read(0, 9000) == 5000U);
    CHECK(rig.read(5000, 1) == 0U);
    REQUIRE(rig.cache.flush().has_value());
    CHECK(rig.disk.writes == Requests{{4608, 392}});
}

TEST_CASE("what was filled in sequence is mapped and recalled by whole blocks") {
    constexpr Offset block = 256 * kib;
    Rig rig(16 * mib, 4 * mib);
    REQUIRE(rig.cache.max_block() == block);
    for (Offset step = 0; step < 1500; ++step) { // so that the oldest frames lie anywhere
        REQUIRE(rig.write(8 * mib + step * 37 % 2048 * page_size, page_size).has_value());
    }
    REQUIRE(rig.cache.flush().has_value());
    rig.scan(4 * mib, 3 * mib, block);
    for (Offset at = 0; at < mib; at += page_size) { // small files, and a large one
        REQUIRE(rig.write(at, 512).has_value());
        REQUIRE(rig.read(2 * mib + at, page_size).has_value());
    }
    rig.disk.reads.clear();
    for (Offset at = block; at < mib; at += block) {
        CHECK(rig.map(at, false).value() == block);
        CHECK(rig.map(2 * mib + at, false).value() == block);
    }
    rig.check_views();
    CHECK(rig.disk.reads.size() == 3);
    CHECK(refused(rig.cache.map_block({7 * mib + block, block}), Error::out_of_range));
    REQUIRE(rig.cache.flush().has_value());
    rig.scan(8 * mib, 8 * mib, block);
    CHECK(Rig::views.empty());
    CHECK(Rig::recalls == 6);
}

TEST_CASE("a big copy leaves a working set in the cache") {
    Rig rig(17 * mib);
    const auto work = [&] { rig.scan(16 * mib, 256 * kib, 4096); };
    work();
    work();
    for (Offset at = 0; at < 8 * mib; at += 1024) {
        REQUIRE(rig.read(at, 1024).has_value());
        REQUIRE(rig.write(8 * mib + at, 1024).has_value());
    }
    CHECK(rig.disk.reads.size() < 40);
    rig.disk.reads.clear();
    work();
    CHECK(rig.disk.reads.empty());
}

TEST_CASE("a new working set displaces an old one") {
    Rig rig(8 * mib);
    for (const Offset start : {0 * mib, 2 * mib, 4 * mib}) {
        for (int round = 0; round < 8; ++round) {
            rig.disk.reads.clear();
            rig.scan(start, 640 * kib, 640 * kib);
        }
        CHECK(rig.disk.reads.empty());
    }
}

TEST_CASE("a bad sector costs only its own bytes") {
    Rig rig(mib);
    constexpr Offset bad = 100 * kib + 1024;
    rig.disk.fails_read = at_byte(bad);
    rig.scan(0, bad, 1024);
    CHECK(rig.read(bad - 5000, 9000) == 5000U);
    CHECK(refused(rig.read(bad + 511, 1), Error::input_output));
    CHECK(rig.read(bad + 512, 300 * kib) == 300 * kib);
    CHECK(refused(rig.write(bad, 100), Error::input_output));
    CHECK(rig.write(bad, 512) == 512U);
    CHECK(rig.read(bad, 512) == 512U);
}

TEST_CASE("a sector that can't be written fails every flush until it is, and holds no other back") {
    Rig rig(8 * mib);
    rig.disk.fails_write = at_byte(5000);
    REQUIRE(rig.write(0, 2 * mib) == 2 * mib);
    CHECK(refused(rig.cache.flush(), Error::input_output));
    CHECK(refused(rig.cache.flush(), Error::input_output));
    rig.scan(0, 8 * mib, 64 * kib);
    rig.disk.fails_write = {};
    rig.disk.writes.clear();
    CHECK(rig.cache.flush().has_value());
    CHECK(rig.disk.writes == Requests{{4608, 512}});
    CHECK(same(rig.disk.durable, rig.expected));
}

TEST_CASE("many bad sectors don't keep those behind them from the disk") {
    Rig rig(mib);
    rig.disk.fails_write = [](Extent range) { return range.offset < 16 * kib; };
    REQUIRE(rig.write(0, 64 * kib).has_value());
    for (int round = 0; round < 6; ++round) {
        CHECK(refused(rig.cache.flush(), Error::input_output));
    }
    CHECK(same(std::span(rig.disk.durable).subspan(16 * kib),
               std::span(rig.expected).subspan(16 * kib)));
}

TEST_CASE("a disk that takes no writes stops writers, but not readers") {
    Rig rig(4 * mib);
    rig.disk.fails_write = [](Extent) { return true; };
    CHECK(rig.write(0, mib) == mib / 4);
    rig.disk.writes.clear();
    CHECK(refused(rig.write(mib, 512), Error::input_output));
    CHECK(rig.disk.writes.size() <= 32);
    rig.scan(0, 4 * mib, 64 * kib);
}

TEST_CASE("a failed flush is remembered if it could have lost something") {
    Rig rig(mib);
    rig.disk.flush_result = fs::fail(Error::input_output);
    CHECK(refused(rig.cache.flush(), Error::input_output));
    REQUIRE(rig.write(0, 512).has_value());
    rig.disk.flush_result = fs::fail(Error::busy);
    CHECK(refused(rig.cache.flush(), Error::busy));
    rig.disk.flush_result = {};
    CHECK(rig.cache.flush().has_value());

    REQUIRE(rig.write(0, 512).has_value());
    rig.disk.flush_result = fs::fail(Error::input_output);
    CHECK(refused(rig.cache.flush(), Error::input_output));
    rig.disk.flush_result = {};
    CHECK(refused(rig.cache.flush(), Error::input_output));
    CHECK_FALSE(rig.cache.settled());
}

TEST_CASE("a pin holds its sectors back through any pressure, and pins are bounded") {
    Rig rig(4 * mib);
    REQUIRE(rig.cache.pin({600, 10}).has_value());
    CHECK(rig.cache.flush().has_value());
    REQUIRE(rig.write(0, 4 * mib) == 4 * mib);
    CHECK(refused(rig.cache.flush(), Error::busy));
    CHECK(std::ranges::none_of(rig.disk.writes, at_byte(512)));
    CHECK(refused(rig.cache.pin({0, mib / 8}), Error::no_space));
    CHECK(refused(rig.cache.pin({4 * mib - 1, 2}), Error::out_of_range));
    CHECK(refused(rig.cache.unpin({600, 11}), Error::not_found));
    REQUIRE(rig.cache.unpin({600, 10}).has_value());
    rig.disk.writes.clear();
    CHECK(rig.cache.flush().has_value());
    CHECK(rig.disk.writes == Requests{{512, 512}});
    CHECK(rig.cache.pin({0, mib / 8}).has_value());
}

TEST_CASE("short runs go below together if the disk has a queue, but not when they are retried") {
    Rig rig(2 * mib, 4 * mib);
    rig.queue.is_on = true;
    for (Offset page = 0; page < 100; ++page) {
        REQUIRE(rig.write(page * page_size, 512).has_value());
    }
    REQUIRE(rig.write(mib, 64 * kib).has_value());
    rig.disk.fails_write = [](Extent range) { return range.offset < 2 * page_size; };
    CHECK(refused(rig.cache.flush(), Error::input_output));
    rig.disk.fails_write = nullptr;
    CHECK(rig.cache.flush().has_value());
    CHECK(rig.queue.batches == std::vector<std::size_t>{64, 36});
    CHECK(rig.disk.writes.size() == 103);
    CHECK(same(rig.disk.durable, rig.expected));
}

} // namespace
} // namespace cache
