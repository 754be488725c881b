// A cache on a disk in memory that has a volatile write cache, logs requests and fails on demand.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "servers/cache/cache.h"

namespace cache {

using Data = std::vector<std::byte>;
using fs::Error;

constexpr Offset kib = 1024;
constexpr Offset mib = kib * kib;

inline Data noise(std::size_t size, std::uint64_t seed) {
    Data data(size + 8);
    std::mt19937_64 random(seed);
    for (std::size_t at = 0; at < size; at += 8) {
        const std::uint64_t word = random();
        __builtin_memcpy(&data[at], &word, 8);
    }
    data.resize(size);
    return data;
}

inline bool same(ConstBytes one, ConstBytes other) {
    return one.size() == other.size() &&
           (one.empty() || __builtin_memcmp(one.data(), other.data(), one.size()) == 0);
}

inline bool covers(Extent range, Offset offset) {
    return offset >= range.offset && offset - range.offset < range.length;
}

struct Disk final : block::Device {
    Disk(Offset size, Offset sector_size)
        : bytes(noise(size, 1)), durable(bytes), sector(sector_size) {}

    [[nodiscard]] Offset size() const override { return bytes.size(); }

    Result<void> read(Offset offset, Bytes buffer) override {
        reads.push_back(checked(offset, buffer.size()));
        if (fails_read && fails_read(reads.back())) {
            std::ranges::fill(buffer, std::byte{0xee});
            return fs::fail(Error::input_output);
        }
        std::copy_n(&bytes[offset], buffer.size(), buffer.begin());
        return {};
    }

    Result<void> write(Offset offset, ConstBytes data) override {
        writes.push_back(checked(offset, data.size()));
        if (fails_write && fails_write(writes.back())) {
            return fs::fail(Error::input_output);
        }
        std::ranges::copy(data, &bytes[offset]);
        return {};
    }

    Result<void> flush() override {
        if (flush_result) {
            durable = bytes;
        }
        return flush_result;
    }

    [[nodiscard]] Extent checked(Offset offset, Offset length) const {
        const Offset end = offset + length;
        REQUIRE((length != 0 && length <= Cache::max_request && end <= bytes.size()));
        REQUIRE((offset % sector == 0 && (end % sector == 0 || end == bytes.size())));
        return {offset, length};
    }

    Data bytes;
    Data durable;
    Offset sector;
    std::vector<Extent> reads;
    std::vector<Extent> writes;
    std::function<bool(Extent)> fails_read;
    std::function<bool(Extent)> fails_write;
    Result<void> flush_result;
};

// Makes its writes backwards.
struct Queue final : WriteQueue {
    explicit Queue(Disk& below) : disk(below) {}

    bool is_worthwhile() override { return is_on; }
    void write_all(std::span<Write> writes) override {
        std::size_t bytes = 0;
        for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
            write->result = disk.write(write->offset, write->bytes);
            bytes += write->bytes.size();
        }
        REQUIRE((writes.size() <= max_writes && bytes <= max_bytes));
        batches.push_back(writes.size());
    }

    Disk& disk;
    bool is_on = false;
    std::vector<std::size_t> batches;
};

struct Rig {
    explicit Rig(Offset size, Offset cache_size = mib, Offset sector = 512)
        : disk(size, sector), expected(disk.bytes), frames(cache_size),
          cache(disk, sector, {frames, staging, recall}, &queue) {
        views.clear();
        recalls = 0;
    }

    // What a client has mapped.
    struct View {
        Offset offset;
        Bytes frame;
        bool writable;
    };
    static inline std::vector<View> views;
    static inline std::size_t recalls;

    static void recall(Bytes recalled, bool only_writing) {
        ++recalls;
        std::erase_if(views, [&](View& view) {
            const bool is_hit = std::size_t(view.frame.data() - recalled.data()) < recalled.size();
            view.writable = view.writable && !is_hit;
            return is_hit && !only_writing;
        });
    }

    // As the dispatcher does, it tries ever smaller blocks around the page.
    Result<std::size_t> map(Offset offset, bool writable) {
        for (Offset size = writable ? page_size : cache.max_block();; size /= 2) {
            const Extent block{offset & -size, size};
            if (block.offset + size > expected.size() && size > page_size) {
                continue;
            }
            const auto got =
                size > page_size ? cache.map_block(block) : cache.map(offset, writable);
            if (got || size == page_size) {
                for (Offset at = 0; at < TRY(got).size(); at += page_size) {
                    views.push_back({block.offset + at, got->subspan(at, page_size), writable});
                }
                return size;
            }
        }
    }

    void check_views() const {
        for (const View& view : views) {
            REQUIRE(same(view.frame, ConstBytes(expected).subspan(view.offset, page_size)));
        }
    }

    // Both give how many bytes moved.
    Result<std::size_t> read(Offset offset, std::size_t length) {
        Data buffer(length);
        const ConstBytes got = TRY(cache.read(offset, buffer));
        REQUIRE((got.empty() || same(got, ConstBytes(expected).subspan(offset, got.size()))));
        return got.size();
    }

    Result<std::size_t> write(Offset offset, std::size_t length) {
        const Data data = noise(length, ++seed);
        const std::size_t count = TRY(cache.write(offset, data));
        std::copy_n(data.begin(), count, &expected[offset]);
        return count;
    }

    void scan(Offset start, Offset length, std::size_t step) {
        for (Offset at = start; at < start + length; at += step) {
            REQUIRE(read(at, step).has_value());
        }
    }

    Disk disk;
    Queue queue{disk};
    Data expected;
    Data frames;
    Data staging = Data(Cache::max_request);
    Cache cache;
    std::uint64_t seed = 1;
};

template <typename T>
bool refused(const Result<T>& result, Error error) {
    return !result && result.error() == error;
}

} // namespace cache
