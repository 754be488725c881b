// idl/transfer.idl, ring.idl and mapping.idl: every way to a file's bytes gives the same ones.
#include <task/memory.h>

#include "apps/conform/case.h"
#include "libfs/client/ring.h"
#include "libfs/common/pages.h"

using namespace conform;

namespace {

// A client's own calls follow the routes. A server must also answer those that come to it.
struct Way {
    Mode mode;
    bool routed;

    // Long transfers take most of the suite's time, so each mode makes them in one way only.
    [[nodiscard]] std::size_t longest() const {
        if (mode == Mode::registers) {
            return 5000;
        }
        return routed ? Sample::most : 20'000;
    }
    [[nodiscard]] std::string describe() const {
        return std::string(fs::name(mode)) +
               (routed ? " mode by its route" : " mode at the server");
    }
    [[nodiscard]] Result<std::size_t> read(Handle& file, Offset offset, Bytes buffer) const {
        return routed ? file.read(offset, buffer, mode)
                      : read_at(file.base(), offset, buffer, mode);
    }
    [[nodiscard]] Result<std::size_t> write(Handle& file, Offset offset, ConstBytes data) const {
        return routed ? file.write(offset, data, mode) : write_at(file.base(), offset, data, mode);
    }
};

constexpr std::array<Way, 12> ways{{{Mode::string, false},
                                    {Mode::registers, false},
                                    {Mode::fpage, false},
                                    {Mode::window, false},
                                    {Mode::ring, false},
                                    {Mode::string, true},
                                    {Mode::registers, true},
                                    {Mode::fpage, true},
                                    {Mode::window, true},
                                    {Mode::ring, true},
                                    {Mode::mapped, true},
                                    {Mode::automatic, true}}};

// Whole pages, with one to spare on either side of the largest transfer.
Bytes arena() {
    static const Bytes pages = task::allocate(Sample::most + 4 * task::page_size).value();
    return pages;
}

// Calls `step(way, skipped, buffer)` with awkward sizes, offsets and alignments. The buffer is for
// the sample's bytes from `skipped` on.
template <typename Step>
Result<void> each_transfer(const Sample& sample, Step step) {
    constexpr std::array<std::size_t, 3> places{4096, 4097, 8191};
    std::size_t round = 0;
    for (const Way& way : ways) {
        for (const std::size_t wanted : {1, 200, 385, 4096, 4097, 12'345, 270'000}) {
            if (wanted > way.longest()) {
                continue;
            }
            const std::size_t length = std::min(wanted, sample.size());
            const std::size_t skipped = ++round * 397 % (sample.size() - length + 1);
            during(text(length) + " bytes at " + text(sample.start + skipped) + ", " +
                   way.describe());
            TRY(step(way, skipped, arena().subspan(places[round % places.size()], length)));
        }
    }
    return {};
}

l4::MapItem lend(Bytes two_pages, l4::Word rights) {
    return l4::MapItem::map(l4::Fpage::make(fs::address_of(two_pages), l4::page_bits + 1, rights));
}

} // namespace

CASE(every_mode_reads_the_same_bytes, readable) {
    const Sample& sample = target.sample;
    Handle file = TRY(target.open_sample(fs::read_rights));
    const auto model = TRY(contents(file, sample.start, sample.size()));
    if (model.size() != sample.size()) {
        equal("bytes before the end that the size gives", model.size(), sample.size());
        return {};
    }
    return each_transfer(sample, [&](Way way, std::size_t skipped, Bytes buffer) -> Result<void> {
        const Bytes around(buffer.data() - 1, buffer.size() + 2);
        std::memset(around.data(), 0, around.size());
        const std::size_t count = MUST("read", way.read(file, sample.start + skipped, buffer));
        same_bytes("read, against string mode at the server", buffer.first(count),
                   std::span(model).subspan(skipped, buffer.size()));
        equal("bytes beside the buffer", std::to_integer<int>(around.front() | around.back()), 0);
        return {};
    });
}

CASE(every_mode_writes_exactly_its_bytes, writable) {
    const Sample& sample = target.sample;
    Handle file = TRY(target.open_sample(fs::all_rights));
    auto model = TRY(contents(file, sample.start, sample.size()));
    model.resize(sample.size());
    unsigned seed = 0;
    TRY(each_transfer(sample, [&](Way way, std::size_t skipped, Bytes buffer) -> Result<void> {
        const auto data = pattern(buffer.size(), ++seed);
        std::memcpy(buffer.data(), data.data(), data.size());
        std::memcpy(&model[skipped], data.data(), data.size());
        equal("bytes written", MUST("write", way.write(file, sample.start + skipped, buffer)),
              data.size());
        same_bytes("the caller's buffer after the write", buffer, data);

        constexpr std::size_t margin = 4096;
        const std::size_t from = skipped - std::min(skipped, margin);
        const std::size_t size = std::min(model.size(), skipped + data.size() + margin) - from;
        same_bytes("read from " + text(sample.start + from) + " after the write",
                   TRY(contents(file, sample.start + from, size)),
                   std::span(model).subspan(from, size));
        return {};
    }));
    during("");
    MUST("flush", file.flush());
    MUST("close", file.close());
    same_bytes("read after reopening",
               TRY(contents(TRY(target.open_sample(fs::read_rights)), sample.start, sample.size())),
               model);
    return {};
}

CASE(every_mode_sees_a_write_by_another_handle_at_once, writable) {
    Handle reader = TRY(target.open_sample(fs::read_rights));
    Handle writer = TRY(target.open_sample(fs::all_rights));
    const Bytes buffer = arena().first(std::min<std::size_t>(9000, target.sample.size()));
    for (std::size_t index = 0; index < ways.size(); ++index) {
        const Way& reading = ways[index];
        const Way& writing = ways[ways.size() - 1 - index];
        during("written in " + writing.describe() + ", read in " + reading.describe());
        MUST("read", reading.read(reader, target.sample.start, buffer));
        MUST("write", writing.write(writer, target.sample.start, pattern(buffer.size(), index)));
        MUST("read", reading.read(reader, target.sample.start, buffer));
        same_bytes("read again", buffer, TRY(contents(writer, target.sample.start, buffer.size())));
    }
    return {};
}

CASE(every_mode_stops_at_the_end, readable) {
    Handle file = TRY(target.open_sample(fs::read_rights));
    const Offset end = target.sample.end;
    const Bytes buffer = arena().first(5000);
    for (const Way& way : ways) {
        during(way.describe());
        equal("bytes read from 3 before the end", MUST("read", way.read(file, end - 3, buffer)), 3);
        for (const Offset offset : {end, end + 1, end + (Offset{1} << 32), ~Offset{0} - 5}) {
            const std::string step = "read at " + text(offset) + ", behind the end";
            equal(step, MUST(step, way.read(file, offset, buffer)), 0);
        }
    }
    return {};
}

CASE(every_mode_grows_a_file_and_appends, workspace) {
    const auto data = pattern(5000, 1);
    auto model = pattern(50);
    for (int copy = 0; copy < 2; ++copy) {
        model.insert(model.end(), data.begin(), data.end());
    }
    for (const Way& way : ways) {
        during(way.describe());
        Handle file = TRY(target.create("grown", 100));
        MUST("read", way.read(file, 0, arena()));
        equal("bytes written across the end", MUST("write", way.write(file, 50, data)), 5000);
        const auto appended = MUST("append", file.append(data, way.mode));
        equal("where the append went", appended.offset, 5050);
        equal("bytes appended", appended.length, data.size());
        equal("size", MUST("attributes", file.attributes()).size, model.size());
        same_bytes("read back", arena().first(MUST("read", way.read(file, 0, arena()))), model);
    }
    return {};
}

CASE(a_batch_on_a_ring_reads_the_same_bytes, readable) {
    Handle file = TRY(target.open_sample(fs::read_rights));
    const std::size_t piece = std::min<std::size_t>(1001, target.sample.size() / fs::Ring::depth);
    const Bytes buffer = arena().first(piece * fs::Ring::depth);
    const auto model = TRY(contents(file, target.sample.start, buffer.size()));
    for (const bool registered : {false, true}) {
        during(registered ? "into a registered buffer" : "staged");
        std::memset(buffer.data(), 0, buffer.size());
        fs::Ring ring;
        if (registered) {
            MUST("register a buffer", ring.register_buffer(arena(), fs::Ring::Use::read_into));
        }
        for (std::size_t at = 0; at < buffer.size(); at += piece) {
            MUST("add", ring.read(file, target.sample.start + at, buffer.subspan(at, piece), {at}));
        }
        ring.collect(fs::Ring::depth, fs::Ring::Wait::yes,
                     [&](fs::Ring::Tag /*tag*/, const Result<std::size_t>& count) {
                         equal("bytes read", must("read", count).value_or(piece), piece);
                     });
        same_bytes("the batch", buffer, model);
    }
    return {};
}

CASE(a_missing_lent_page_fails_the_call_and_not_the_server, writable) {
    constexpr std::size_t size = 2 * task::page_size;
    if (target.sample.size() < size) {
        return skip("the file is shorter than two pages");
    }
    static const Bytes hole = task::reserve(size);
    const Bytes pages = arena().first(size);
    const Offset start = target.sample.start;
    Handle file = TRY(target.open_sample(fs::all_rights));
    const auto model = TRY(contents(file, start, size));
    const FileId route = MUST("route", file.route(protocol::right_write, start)).target;
    for (const FileId& id : {file.base(), route}) {
        const protocol::Transfer::Client server{fs::server_of(id)};
        refused("read_fpage into a hole",
                server.read_fpage(id.local_id, start, size, lend(hole, l4::rights::read_write)),
                Error::bad_address);
        refused("read_fpage into read-only pages",
                server.read_fpage(id.local_id, start, size, lend(pages, l4::rights::read)),
                Error::bad_address);
        refused("write_fpage from a hole",
                server.write_fpage(id.local_id, start, size, lend(hole, l4::rights::read)),
                Error::bad_address);
        refused("write_fpage of more than was lent",
                server.write_fpage(id.local_id, start, size + 1, lend(pages, l4::rights::read)),
                Error::bad_address);
    }
    MUST("read", file.read(start, pages, Mode::fpage));
    same_bytes("read afterwards", pages, model);
    return {};
}
