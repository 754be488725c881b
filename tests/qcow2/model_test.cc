// Random work on images of every kind, beside a plain array of bytes; and power cuts during it.
#include <cstdlib>

#include "tests/qcow2/rig.h"
#include "tests/seeded_random.h"

namespace qcow2::test {
namespace {

using tests::Random;

const bool is_long = std::getenv("BAKLAVA_TEST_LONG") != nullptr;

// What the file holds where the image has nothing. No byte of a disk has this value.
constexpr char stale = '\xee';

constexpr const char* scribbles = "io 'write -P 1 0 70k' 'write -P 2 200k 3k' 'write -z 32k 16k' "
                                  "'write -z 256k 128k' 'write -P 3 500k 200k' 'discard 512k 128k'";

struct Kind {
    const char* name;
    std::string script;
    bool has_snapshot = false;
    bool is_large = false;
};

std::vector<Kind> kinds() {
    const std::string then = std::string("; ") + scribbles;
    const auto compressed = [](const std::string& options) {
        return "text 1M > t; truncate -s 1200k t; qemu-img convert -c -O qcow2 -o " + options +
               " t i";
    };
    const std::string snapshots = "; qemu-img snapshot -c first i; io 'write -P 4 60k 30k'; "
                                  "qemu-img snapshot -c second i; io 'write -P 5 64k 4k'";
    std::vector<Kind> all{
        {"fresh", "new i 1M"},
        {"version 2",
         "text 700001 > b; new -o compat=0.10,cluster_size=4k -b b -F raw i 1M" + then},
        {"a longer backing file",
         "text 2M > b; new -o cluster_size=16k -b b -F raw i 1000k" + then},
        {"a refcount table that grows",
         "new -o cluster_size=512,refcount_bits=64 i 3M; io 'write -P 1 1M 1900k'"},
        {"narrow refcounts", "new -o cluster_size=512,refcount_bits=1 i 1M" + then},
        {"zlib", compressed("cluster_size=8k")},
        {"zstd under snapshots", compressed("compression_type=zstd,cluster_size=4k") + snapshots,
         true},
        {"snapshots", "new -o cluster_size=1k,refcount_bits=2 i 1M" + then + snapshots, true},
        {"subclusters",
         "text 900k > b; new -o extended_l2=on,cluster_size=32k -b b -F raw i 1M" + then +
             snapshots,
         true},
        {"preallocated", "new -o preallocation=metadata,extended_l2=on i 1000k" + then},
        {"the largest clusters", "text 3M > b; new -o cluster_size=2M -b b -F raw i 5M", false,
         true},
    };
    for (const char* bits : {"4", "8", "32"}) {
        all.push_back(
            {bits, std::string("new -o cluster_size=2k,refcount_bits=") + bits + " i 1M" + then});
    }
    return all;
}

class Work {
public:
    // What a sector may hold after a cut, from one event of the file on.
    struct Change {
        std::size_t event;
        Offset offset;
        std::string bytes;
    };
    struct Sync {
        std::size_t event;
        std::size_t changes;
    };

    Work(Rig& rig, std::uint64_t seed) : rig_(rig), random_(seed) {
        REQUIRE(run("qemu-img convert -O raw i o") == "");
        model = file_named("o");
        rig_.open();
        REQUIRE(bool(rig_.contents() == model));
    }

    void step() {
        const Extent range = some_range();
        switch (random_.below(12)) {
        case 0:
            REQUIRE(rig_.image->flush());
            syncs.push_back({rig_.file.events.size(), changes.size()});
            break;
        case 1:
            CHECK(bool(rig_.read(range.offset, range.length) ==
                       model.substr(range.offset, range.length)));
            break;
        case 2:
        case 3:
            fetch_route(range.offset);
            break;
        case 4:
            write_by_route(range);
            break;
        case 5:
            fill_reserve(range);
            break;
        default:
            const std::size_t event = rig_.file.events.size();
            const std::string data = some_bytes(range.length);
            rig_.write(range.offset, data);
            note(event, range.offset, data);
        }
        for (const Placement& route : rig_.routes) {
            check(route);
        }
    }

    std::string model;
    std::vector<Change> changes;
    std::vector<Sync> syncs{{0, 0}};

private:
    Extent some_range() {
        const Offset unit = Offset{1} << random_.below(17);
        const Offset offset = round_down(random_.below(model.size()), unit);
        const Offset length = round_up(1 + random_.below(random_.one_in(4) ? 150 * kib : 3 * kib),
                                       random_.one_in(2) ? unit : 1);
        return {offset, std::min(length, model.size() - offset)};
    }

    std::string some_bytes(Offset length) {
        std::string bytes(length, random_.one_in(6) ? '\0' : char('A' + random_.below(58)));
        for (Offset at = 0; at < length && bytes.back() != '\0'; at += 509) {
            bytes[at] = char(1 + random_.below(127));
        }
        return bytes;
    }

    void note(std::size_t event, Offset offset, const std::string& data) {
        model.replace(offset, data.size(), data);
        const Offset start = round_down(offset, block::atom_size);
        changes.push_back(
            {event, start,
             model.substr(start, round_up(offset + data.size(), block::atom_size) - start)});
    }

    void check(const Placement& route) {
        const std::string& below =
            route.source == Source::file ? rig_.file.bytes : rig_.backing.bytes;
        Offset at = route.start;
        for (const Extent& extent : route.extents) {
            REQUIRE(below.compare(extent.offset, extent.length, model, at, extent.length) == 0);
            at += extent.length;
        }
        REQUIRE(at == route.end);
    }

    void fetch_route(Offset offset) {
        const Placement route = rig_.image->place_for_reading(offset).value();
        REQUIRE((route.start <= offset && offset < route.end && route.end <= model.size()));
        if (route.source == Source::zeros) {
            CHECK(is_all_zeros(bytes_of(model).subspan(route.start, route.end - route.start)));
        } else if (route.source != Source::image_only) {
            rig_.routes.resize(std::min<std::size_t>(rig_.routes.size(), 3));
            rig_.routes.insert(rig_.routes.begin(), route);
        }
    }

    // As the holder of a route or a lease does.
    void write_below(Offset start, const std::vector<Extent>& extents, Offset offset,
                     const std::string& data) {
        for (const Extent& extent : extents) {
            const Offset low = std::max(start, offset);
            const Offset high = std::min(start + extent.length, offset + data.size());
            if (low < high) {
                REQUIRE(rig_.file.write(extent.offset + (low - start),
                                        bytes_of(data).subspan(low - offset, high - low)));
            }
            start += extent.length;
        }
    }

    void write_by_route(Extent range) {
        const Placement route = rig_.image->place_for_writing(range.offset).value();
        REQUIRE((route.start <= range.offset && range.offset < route.end));
        if (route.source == Source::file) {
            const std::size_t event = rig_.file.events.size();
            const std::string data = some_bytes(std::min(range.length, route.end - range.offset));
            write_below(route.start, route.extents, range.offset, data);
            note(event, range.offset, data);
            check(route);
        }
    }

    void fill_reserve(Extent range) {
        const std::size_t event = rig_.file.events.size();
        Reserve reserve = rig_.image->reserve(range).value();
        REQUIRE((reserve.range.length > 0 && reserve.range.length <= range.length));
        std::string data = some_bytes(random_.below(reserve.range.length + 1));
        write_below(range.offset, reserve.extents, range.offset, data);
        const Offset end = range.offset + data.size();
        const Offset cluster = read_header(rig_.file)->cluster_size();
        const bool ends_in_new_cluster =
            std::ranges::any_of(reserve.waiting, [&](const auto& each) {
                return each.offset < end && end < each.offset + each.run.length;
            });
        REQUIRE(rig_.image->take_in(reserve, data.size() / 2));
        REQUIRE(rig_.image->take_in(reserve, data.size()));
        rig_.image->end(reserve);
        data.resize(ends_in_new_cluster ? round_up(end, cluster) - range.offset : data.size());
        note(event, range.offset, data);
    }

    Rig& rig_;
    Random random_;
};

// Fills the image's free clusters, and some room behind them.
void add_stale_bytes(Rig& rig) {
    const Header header = read_header(rig.file).value();
    const Census found =
        take_census(rig.file, header, take_inventory(rig.file, header).value(), false).value();
    for (const Extent& run : found.free) {
        rig.file.bytes.replace(run.offset, run.length, run.length, stale);
    }
    rig.file.bytes.resize(found.end);
    rig.file.bytes.append(100 * kib, stale);
}

// All up to the last flush before `cut`, and any of the atoms and sizes after that.
std::string after_cut(std::string bytes, const std::vector<MemoryFile::Event>& events,
                      std::size_t cut, Random& random) {
    std::size_t durable = cut;
    while (durable > 0 && events[durable - 1].kind != MemoryFile::Event::flush) {
        --durable;
    }
    const std::uint64_t odds = 2 + random.below(6);
    const bool mostly_kept = random.one_in(2);
    for (std::size_t index = 0; index < cut; ++index) {
        const MemoryFile::Event& event = events[index];
        const auto is_kept = [&] { return index < durable || random.one_in(odds) != mostly_kept; };
        if (event.kind == MemoryFile::Event::resize && is_kept()) {
            bytes.resize(event.offset);
        }
        for (Offset at = event.offset, end = at + event.bytes.size(); at < end;) {
            const Offset next =
                index < durable ? end : std::min(round_up(at + 1, block::atom_size), end);
            if (is_kept()) {
                bytes.resize(std::max(bytes.size(), next));
                bytes.replace(at, next - at, event.bytes, at - event.offset, next - at);
            }
            at = next;
        }
    }
    return bytes;
}

// Each sector is as the last flush left it, or as a later write did.
void check_sectors(const std::string& found, std::string flushed, const Work& work,
                   std::size_t cut) {
    const auto sync = std::ranges::partition_point(
                          work.syncs, [&](const auto& each) { return each.event <= cut; }) -
                      1;
    for (const Work::Change& change : std::span(work.changes).first(sync->changes)) {
        flushed.replace(change.offset, change.bytes.size(), change.bytes);
    }
    constexpr Offset sector = block::atom_size;
    for (const Work::Change& change : std::span(work.changes).subspan(sync->changes)) {
        for (Offset at = 0; at < change.bytes.size() && change.event <= cut; at += sector) {
            if (found.compare(change.offset + at, sector, change.bytes, at, sector) == 0) {
                flushed.replace(change.offset + at, sector, change.bytes, at, sector);
            }
        }
    }
    REQUIRE(bool(found == flushed));
}

const std::string show_snapshots = "for each in first second; do qemu-img convert -l "
                                   "snapshot.name=$each -O raw i s; cksum s; done";

} // namespace

TEST_CASE("Every kind of image does what an array of bytes does, and survives power cuts") {
    std::size_t states = 0;
    for (std::uint64_t seed = 1; seed <= (is_long ? 16 : 1); ++seed) {
        for (const Kind& kind : kinds()) {
            INFO(std::string(kind.name), ", seed ", seed);
            Rig rig(kind.script);
            const std::string snapshots = kind.has_snapshot ? run(show_snapshots) : "";
            if (seed % 2 == 1) {
                add_stale_bytes(rig);
            }
            const std::string first_bytes = rig.file.bytes;
            Work work(rig, seed * 1000 + states);
            const std::string first_contents = work.model;
            CHECK(rig.file.events.empty());
            for (unsigned step = 0; step < (kind.is_large ? 30 : 150); ++step) {
                work.step();
            }
            CHECK(bool(rig.contents() == work.model));
            rig.finish(work.model);
            CHECK(rig.warnings == "");
            CHECK(rig.backing.events.empty());
            CHECK((kind.has_snapshot ? run(show_snapshots) : "") == snapshots);
            CHECK(run("qemu-img check i | tail -1") ==
                  "Image end offset: " + std::to_string(rig.file.size()) + "\n");

            Random random(seed);
            for (unsigned round = 0; round < (kind.is_large ? 2
                                              : is_long     ? 50
                                                            : 20);
                 ++round, ++states) {
                // Most cuts come just before a flush, where the most is at stake.
                std::size_t cut = random.below(rig.file.events.size() + 1);
                while (round % 4 != 0 && cut < rig.file.events.size() &&
                       rig.file.events[cut].kind != MemoryFile::Event::flush) {
                    ++cut;
                }
                INFO("cut at ", cut);
                Rig survivor(after_cut(first_bytes, rig.file.events, cut, random),
                             rig.backing.bytes);
                survivor.open();
                REQUIRE(survivor.warnings == "");
                const std::string found = survivor.contents();
                check_sectors(found, first_contents, work, cut);
                if (is_long || round == 1) { // status 3 stands for leaks
                    REQUIRE(show(survivor.file,
                                 "qemu-img check -q i 2> /dev/null || test $? = 3") == "");
                }
                if (round % (is_long ? 10 : 20) == 1) {
                    REQUIRE(survivor.image->begin_changes());
                    survivor.finish(found);
                    CHECK((kind.has_snapshot && is_long ? run(show_snapshots) : snapshots) ==
                          snapshots);
                }
            }
        }
    }
    MESSAGE(states, " states after a power cut");
}

} // namespace qcow2::test
