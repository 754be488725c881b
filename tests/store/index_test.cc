// The index by itself, against a std::map, and the hash of names.
#include <numeric>
#include <random>

#include "tests/store/mounted.h"
#include "tests/volume/harness/on_volume.h"

namespace store::test {
namespace {

// The key and the messages are the bytes 0, 1, 2... as in the vectors of SipHash's authors. The
// hashes are those of `openssl mac` with c-rounds:1 and d-rounds:3.
TEST_CASE("the hash of names is SipHash-1-3") {
    for (const auto& [length, hash] :
         std::map<std::size_t, std::uint64_t>{{0, 0xabac0158050fc4dc},
                                              {1, 0xc9f49bf37d57ca93},
                                              {7, 0xd3927d989bb11140},
                                              {8, 0x369095118d299a8e},
                                              {15, 0xd320d86d2a519956},
                                              {16, 0xcc4fdd1a7d908b66},
                                              {255, 0xf76214e3153c4a15}}) {
        std::string message(length, '\0');
        std::iota(message.begin(), message.end(), std::uint8_t{0});
        CHECK(hash_name({0x0706050403020100, 0x0f0e0d0c0b0a0908}, message) == hash);
    }
}

// What an index has released is overwritten, so that any later use of it would show.
class Bench final : public Room {
public:
    explicit Bench(unsigned seed) : random_(seed) { index.emplace(shelf_, *this, 3); }

    Result<Spans> take_for_index(std::uint64_t count) override {
        const std::uint64_t first = 1 + random_() % count;
        Spans spans{{std::exchange(next_, next_ + count + 1), first}};
        spans.insert(spans.end(), first != count ? 1 : 0, {spans[0].end() + 1, count - first});
        blocks += count;
        return spans;
    }
    void release_from_index(Span span) override {
        disk_.poke(span.offset(), std::string(span.count * block_size, '#'));
        blocks -= span.count;
    }

    Key any_key() { return {{1 + random_() % 20, random_() % 10}, any_stamp()}; }
    Stamp any_stamp() { return start_of(random_() % 2) + random_() % 3; }

    void change() {
        const Key key = any_key();
        if (random_() % 3 == 0) {
            index->erase(key);
            model.erase(key);
        } else {
            const std::size_t size = random_() % 30 == 0 ? most_value_bytes : random_() % 100;
            index->put(key, model[key] = pattern(size, random_()));
        }
        if (index->top_bytes() >= 2 * block_size || random_() % 100 == 0) {
            must(index->spill());
        }
        if (index->is_step_due()) {
            must(index->merge_step());
        }
    }

    // As a mount does, perhaps in the middle of a merge.
    void reopen() {
        must(index->spill());
        Packer packer;
        index->pack(packer);
        Unpacker unpacker(packer.bytes);
        index.emplace(shelf_, *this, 3).unpack(unpacker, {1, next_});
        REQUIRE((unpacker.is_sound() && unpacker.rest().empty()));
    }

    void check_find() {
        const Slot slot = any_key().slot;
        const Sight sight = random_() % 2 == 0
                                ? Sight({any_stamp()})
                                : Sight({random_() % 3, start_of(1) + random_() % 3});
        auto wanted = model.lower_bound(first_key_of(slot));
        while (wanted != model.end() && !sight.sees(wanted->first.stamp)) {
            ++wanted;
        }
        const std::optional<Record> found = must(index->find(slot, sight));
        REQUIRE(found.has_value() == (wanted != model.end() && wanted->first.slot == slot));
        REQUIRE((!found || (found->key == wanted->first && found->value == wanted->second)));
    }

    void check_scan(const KeyRange& range) {
        std::map<Key, std::string> found;
        must(index->scan(range, nullptr, [&](const Record& record) -> Result<bool> {
            return found.emplace(record.key, record.value).second;
        }));
        REQUIRE((found == std::map(model.lower_bound(range.first), model.upper_bound(range.last))));
    }

    std::optional<Index> index;
    std::map<Key, std::string> model;
    std::uint64_t blocks = 0;

private:
    std::mt19937 random_;
    Disk disk_{Offset{1} << 40};
    FakeEnvironment environment_;
    block::Health health_{environment_};
    Shelf shelf_{disk_, health_, 16 * kib};
    Block next_ = 1;
};

TEST_CASE("the index is a sorted map through spills, merges and mounts, and its runs stay few") {
    for (unsigned seed = 0; seed < model_seeds(1); ++seed) {
        CAPTURE(seed);
        Bench bench(seed);
        std::size_t reopened_merging = 0;
        for (int step = 1; step <= 4000; ++step) {
            bench.change();
            bench.check_find();
            if (step % 53 == 0) {
                bench.reopen();
                reopened_merging += bench.index->is_merging() ? 1 : 0;
                const auto [first, last] = std::minmax({bench.any_key(), bench.any_key()});
                bench.check_scan({first, last});
                REQUIRE(bench.index->runs().size() < 32);
            }
        }
        CHECK(reopened_merging != 0);
        for (const auto& [key, value] : std::exchange(bench.model, {})) {
            bench.index->erase(key);
        }
        must(bench.index->spill());
        for (int round = 0; round < 2; ++round) {
            for (bench.index->merge_all(); bench.index->is_merging();) {
                must(bench.index->merge_step());
            }
        }
        bench.check_scan({{}, last_key});
        CHECK(bench.blocks == 0);
    }
}

} // namespace
} // namespace store::test
