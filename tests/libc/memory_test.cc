// The guest's memory functions against the host's, at every short size, alignment and overlap.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "libl4/libc/spare_blocks.h"

extern "C" {
void* guest_memcpy(void* to, const void* from, std::size_t size);
void* guest_memmove(void* to, const void* from, std::size_t size);
void* guest_memset(void* start, int byte, std::size_t size);
int guest_memcmp(const void* left, const void* right, std::size_t size);
void* guest_memchr(const void* start, int byte, std::size_t size);
std::size_t guest_strlen(const char* text);
std::size_t guest_strspn(const char* text, const char* set);
std::size_t guest_strcspn(const char* text, const char* set);
}

namespace libc {
extern bool is_emulated;
}

namespace {

using Buffer = std::array<unsigned char, 256>;

Buffer counting() {
    Buffer buffer;
    std::iota(buffer.begin(), buffer.end(), 0);
    return buffer;
}

template <typename Check>
void for_each_range(Check check) {
    for (std::size_t size = 0; size <= 100; ++size) {
        for (std::size_t start = 0; start <= 140; ++start) {
            CAPTURE(size);
            CAPTURE(start);
            check(start, size);
        }
    }
}

} // namespace

TEST_CASE("memcpy, memmove and memset change exactly their range") {
    for_each_range([](std::size_t start, std::size_t size) {
        const Buffer source = counting();
        Buffer actual = counting();
        Buffer expected = counting();
        REQUIRE(guest_memmove(&actual[start], &actual[70], size) == &actual[start]);
        std::memmove(&expected[start], &expected[70], size);
        REQUIRE(actual == expected);
        REQUIRE(guest_memset(&actual[start], -3, size) == &actual[start]);
        std::memset(&expected[start], -3, size);
        REQUIRE(actual == expected);
        REQUIRE(guest_memcpy(&actual[start], &source[3], size) == &actual[start]);
        std::memcpy(&expected[start], &source[3], size);
        REQUIRE(actual == expected);
    });
}

TEST_CASE("so do long runs, on a processor and on an emulator") {
    constexpr std::size_t colliding = 256 << 10;
    std::vector<unsigned char> actual(colliding + 8192);
    for (std::size_t at = 0; at < actual.size(); ++at) {
        actual[at] = at % 251;
    }
    std::vector<unsigned char> expected = actual;
    for (const bool emulated : {false, true}) {
        libc::is_emulated = emulated;
        for (const std::size_t size : {511, 512, 513, 519, 544, 545, 1023, 1024, 1025, 4099}) {
            for (const std::size_t from : {0UL, 101UL, 107UL, 600UL, 5000UL, colliding + 3}) {
                CAPTURE(size);
                CAPTURE(from);
                REQUIRE(guest_memmove(&actual[100], &actual[from], size) == &actual[100]);
                std::memmove(&expected[100], &expected[from], size);
                REQUIRE(guest_memset(&actual[9000 + size], int(from), size) ==
                        &actual[9000 + size]);
                std::memset(&expected[9000 + size], int(from), size);
                REQUIRE(std::memcmp(actual.data(), expected.data(), actual.size()) == 0);
                std::iota(&actual[0], &actual[5000], 0);
                std::iota(&expected[0], &expected[5000], 0);
            }
        }
    }
}

TEST_CASE("memcmp goes by the first difference, unsigned") {
    for_each_range([](std::size_t difference, std::size_t size) {
        Buffer low{};
        Buffer high{};
        high[difference] = 0x80;
        low[difference + 1] = 0xff;
        const int order = guest_memcmp(low.data(), high.data(), size);
        REQUIRE((difference < size ? order < 0 : order == 0));
    });
}

TEST_CASE("strlen ignores zeros before the start") {
    for_each_range([](std::size_t start, std::size_t size) {
        std::array<char, 256> text{};
        std::memset(&text[start], size % 2 == 0 ? 0x80 : 0x01, size);
        REQUIRE(guest_strlen(&text[start]) == size);
    });
}

TEST_CASE("a span ends where the host's does") {
    for_each_range([](std::size_t start, std::size_t size) {
        Buffer buffer = counting();
        buffer[start + size] = 0;
        const char* const text = reinterpret_cast<const char*>(&buffer[start]);
        for (const char* set : {"", "\3", "\r\n", "\x81\5", "A\x82\t", "\1\2\3\4\6", text}) {
            REQUIRE(guest_strspn(text, set) == std::strspn(text, set));
            REQUIRE(guest_strcspn(text, set) == std::strcspn(text, set));
        }
    });
}

TEST_CASE("memchr finds only what is in its range") {
    const Buffer buffer = counting();
    for_each_range([&](std::size_t start, std::size_t size) {
        for (const int byte : {0, 70, 71, 130 - 256}) {
            REQUIRE(guest_memchr(&buffer[start], byte, size) ==
                    std::memchr(&buffer[start], byte, size));
        }
    });
    CHECK(guest_memchr(&buffer[3], 200, SIZE_MAX) == &buffer[200]);
}

TEST_CASE("a spare block goes only to a size that fits in it, and only once") {
    using libc::SpareBlocks;
    std::array<void*, SpareBlocks::max_spares + 1> blocks{};
    SpareBlocks spares;
    for (std::size_t size = 0; size <= SpareBlocks::max_size; ++size) {
        REQUIRE(SpareBlocks::rounded(size) >= std::max(size, sizeof(void*)));
        REQUIRE(spares.keep(blocks.data(), size));
        REQUIRE(spares.take(SpareBlocks::rounded(size) + 1) == nullptr);
        REQUIRE(spares.take(SpareBlocks::rounded(size)) == blocks.data());
        REQUIRE(spares.take(size) == nullptr);
    }
    CHECK_FALSE(spares.keep(blocks.data(), SpareBlocks::max_size + 1));
    for (void*& block : blocks) {
        CHECK(spares.keep(&block, 8) == (&block != &blocks.back()));
    }
}
