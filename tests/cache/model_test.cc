// Random calls, with and without faults, against an array of bytes.
#include <set>

#include "tests/cache/rig.h"

namespace cache {
namespace {

class Model {
public:
    explicit Model(unsigned seed)
        : random_(seed), faulty_(seed % 2 == 0), sector_(seed % 3 == 0 ? 4096 : 512),
          size_(1 + below(600 * kib)), rig_(size_, (16 + below(100)) * page_size, sector_) {
        rig_.queue.is_on = seed % 4 < 2;
        rig_.disk.fails_read = [this](Extent) { return fault(); };
        rig_.disk.fails_write = [this](Extent range) {
            for (Offset at = range.offset; at < range.offset + range.length; at += sector_) {
                REQUIRE_FALSE(is_pinned(at / sector_));
                REQUIRE(dirty_.contains(at / sector_));
            }
            if (fault()) {
                std::fill_n(&rig_.disk.bytes[range.offset], range.length, std::byte{0xdd}); // torn
                return true;
            }
            for (Offset at = range.offset; at < range.offset + range.length; at += sector_) {
                if (!covers(in_progress_, at / sector_)) {
                    dirty_.erase(at / sector_);
                }
            }
            return false;
        };
    }

    void step() {
        const Offset offset = below(4) == 0 ? next_ % size_ : below(size_);
        const Offset length = 1 + below(std::array<Offset, 3>{600, 9000, 90000}[below(3)]);
        const Extent range{below(3) == 0 ? offset & -sector_ : offset, length};
        next_ = range.offset + length;
        const Offset choice = below(23);
        if (choice >= 20) {
            map(offset & -page_size, choice == 20);
        } else if (choice < 9) {
            expect_moved(rig_.read(range.offset, length), range);
        } else if (choice < 17) {
            write(range);
        } else if (choice == 17) {
            flush();
        } else if (choice == 18 && rig_.cache.pin(range)) {
            pins_.push_back(range);
        } else if (!pins_.empty()) {
            unpin();
        }
        rig_.check_views();
    }

    void finish() {
        faulty_ = false;
        while (!pins_.empty()) {
            unpin();
        }
        REQUIRE(rig_.cache.flush().has_value());
        REQUIRE(same(rig_.disk.durable, rig_.expected));
        REQUIRE(rig_.cache.settled());
    }

private:
    Offset below(Offset limit) { return random_() % limit; }
    bool fault() { return faulty_ && below(6) == 0; }

    [[nodiscard]] Extent sectors_of(Extent range) const {
        const Offset first = range.offset / sector_;
        return {first, (range.offset + range.length + sector_ - 1) / sector_ - first};
    }

    [[nodiscard]] bool is_pinned(Offset sector) const {
        return std::ranges::any_of(pins_,
                                   [&](Extent pin) { return covers(sectors_of(pin), sector); });
    }

    void expect_moved(Result<std::size_t> count, Extent range) const {
        if (faulty_) {
            REQUIRE((count ? *count != 0 : count.error() == Error::input_output));
        } else {
            REQUIRE(count.value_or(0) == std::min(range.length, size_ - range.offset));
        }
    }

    void write(Extent range) {
        in_progress_ = sectors_of(range);
        for (Offset index = 0; index < in_progress_.length; ++index) {
            dirty_.insert(in_progress_.offset + index);
        }
        expect_moved(rig_.write(range.offset, range.length), range);
        in_progress_ = {};
    }

    // A client stores through whatever it may still write to.
    void map(Offset offset, bool writable) {
        if (offset + page_size > size_) {
            return;
        }
        const bool mapped = rig_.map(offset, writable).has_value();
        REQUIRE((mapped || faulty_));
        for (Offset at = offset; mapped && writable && at < offset + page_size; at += sector_) {
            dirty_.insert(at / sector_);
        }
        for (const Rig::View& view : Rig::views) {
            if (const Offset at = below(page_size); view.writable) {
                view.frame[at] = rig_.expected[view.offset + at] = std::byte(random_());
            }
        }
    }

    void flush() {
        const auto flushed = rig_.cache.flush();
        if (refused(flushed, Error::input_output)) {
            REQUIRE(faulty_);
            return;
        }
        REQUIRE((flushed || (flushed.error() == Error::busy && !pins_.empty())));
        for (Offset at = 0; at < size_; at += sector_) {
            const Offset length = std::min(sector_, size_ - at);
            if (!same(ConstBytes(rig_.disk.durable).subspan(at, length),
                      ConstBytes(rig_.expected).subspan(at, length))) {
                REQUIRE((!flushed && is_pinned(at / sector_)));
            }
        }
    }

    void unpin() {
        std::swap(pins_[below(pins_.size())], pins_.back());
        REQUIRE(rig_.cache.unpin(pins_.back()).has_value());
        pins_.pop_back();
    }

    std::mt19937_64 random_;
    bool faulty_;
    Offset sector_;
    Offset size_;
    Rig rig_;
    Offset next_ = 0;
    std::vector<Extent> pins_;
    std::set<Offset> dirty_; // the sectors that may be written below
    Extent in_progress_{};
};

TEST_CASE("the cache behaves as an array of bytes") {
    for (unsigned seed = 0; seed < 60; ++seed) {
        CAPTURE(seed);
        Model model(seed);
        for (int step = 0; step < 400; ++step) {
            model.step();
        }
        model.finish();
    }
}

} // namespace
} // namespace cache
