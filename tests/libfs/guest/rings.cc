// Rings, through one layer on fat. The last case kills the disk.
#include <baklava.h>
#include <fcntl.h>
#include <l4/syscalls.h>
#include <task/memory.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "libfs/client/ring.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;
using fs::Ring;

namespace {

using Results = std::map<std::uint64_t, fs::Result<std::size_t>>;

constexpr std::size_t page = l4::page_size;

Results wait_for_all(Ring& ring) {
    Results results;
    ring.collect(Ring::depth, Ring::Wait::yes, [&](Ring::Tag tag, const auto& result) {
        expect(results.emplace(tag.number, result).second);
    });
    expect(ring.outstanding() == 0);
    return results;
}

bool holds_pattern(fs::ConstBytes bytes, fs::Offset offset) {
    const auto whole = pattern(offset + bytes.size());
    return std::ranges::equal(bytes, std::span(whole).subspan(offset));
}

protocol::ModeCount on_disk(fs::Mode mode) {
    return statistics("disk").modes[std::to_underlying(mode)];
}

// A ring as a client that doesn't use libfs would drive it.
struct RawRing {
    explicit RawRing(const fs::FileId& file) : server{fs::server_of(file)} {
        const auto place = l4::Fpage::make(fs::address_of(theirs), 18);
        number = must(server.open_ring(file.local_id, place)).ring;
        must(lend(own, 0, l4::rights::read));
    }
    RawRing(const RawRing&) = delete;
    RawRing& operator=(const RawRing&) = delete;
    ~RawRing() { static_cast<void>(server.close_ring(number)); }

    [[nodiscard]] fs::Result<void> lend(fs::Bytes one_page, l4::Word at, l4::Word rights) const {
        const auto pages = l4::Fpage::make(fs::address_of(one_page), l4::page_bits, rights);
        return server.lend(number, at, l4::MapItem::map(pages));
    }

    fs::Result<std::size_t> run(const protocol::RingRequest& request) {
        reinterpret_cast<protocol::RingRequest*>(own.data())[count] = request;
        TRY(server.finish(number, count + 1));
        const auto& done =
            reinterpret_cast<protocol::RingCompletions*>(theirs.data())->entries[count++];
        return done.error == 0 ? fs::Result<std::size_t>(done.length)
                               : fs::fail(fs::error_of(done));
    }

    protocol::Ring::Client server;
    fs::Bytes own = must(task::allocate(page));
    fs::Bytes theirs = task::reserve_shared(protocol::ring_part_bytes);
    l4::Word number = 0;
    l4::Word count = 0;
};

} // namespace

CASE(batches_agree_with_a_model) {
    constexpr std::size_t share = 5000; // of the file and of the memory, for each request
    constexpr std::size_t size = share * Ring::depth;
    fs::Handle file = create("batch", size);
    auto model = pattern(size);
    const fs::Bytes memory = must(task::allocate(1 << 20)).subspan(page);
    Ring ring;
    must(ring.register_buffer(memory.first(20 * page), Ring::Use::read_into));
    must(ring.register_buffer(memory.subspan(30 * page, 20 * page), Ring::Use::write_from));
    const std::uint64_t calls = on_disk(fs::Mode::string).bytes;
    const std::uint64_t ringed = on_disk(fs::Mode::ring).bytes;
    std::uint64_t total = 0;
    for (unsigned round = 0; round < 4; ++round) {
        const auto offset_of = [&](std::size_t tag) { return (tag * 7 + round) % 64 * share; };
        const auto bytes_of = [&](std::size_t tag) {
            return memory.subspan(tag * share + round, 1 + (tag + round) * 977 % (share - 4));
        };
        for (std::size_t tag = 0; tag < Ring::depth; ++tag) {
            const fs::Bytes bytes = bytes_of(tag);
            std::ranges::copy(pattern(bytes.size(), tag + round + 1), bytes.begin());
            if ((tag + round) % 3 == 0) {
                std::ranges::copy(bytes, &model[offset_of(tag)]);
                must(ring.write(file, offset_of(tag), bytes, {tag}));
            } else {
                must(ring.read(file, offset_of(tag), bytes, {tag}));
            }
            if (tag == 10 * round) {
                ring.submit();
            }
        }
        refused(ring.read(file, 0, memory, {}), Error::busy);
        Results results = wait_for_all(ring);
        for (std::size_t tag = 0; tag < Ring::depth; ++tag) {
            const fs::Bytes bytes = bytes_of(tag);
            expect(results[tag] == bytes.size());
            expect(std::ranges::equal(bytes, std::span(&model[offset_of(tag)], bytes.size())));
            total += bytes.size();
        }
    }
    expect(on_disk(fs::Mode::ring).bytes - ringed == total);
    expect(on_disk(fs::Mode::string).bytes - calls < total / 8); // fat's own metadata
    expect(must(file.read(0, memory, fs::Mode::string)) == size);
    expect(std::ranges::equal(memory.first(size), model));
}

CASE(what_no_route_covers_falls_back) {
    fs::Handle file = create("edges", 300'000);
    fs::Handle reader = must(root().open("edges", fs::read_rights)).handle;
    fs::Handle grown = create("grown", 10);
    std::vector<std::byte> large(400'000);
    std::vector<std::byte> tail(100);
    const auto data = pattern(9000);
    Ring ring;
    must(ring.read(file, 0, large, {0}));
    must(ring.read(file, 299'990, tail, {1}));
    must(ring.read(file, 300'000, std::span(tail).last(1), {2}));
    must(ring.write(grown, 0, data, {3}));
    must(ring.write(reader, 0, data, {4}));
    must(ring.read(root(), 0, std::span(tail).last(1), {5}));
    must(ring.write(file, ~0UL, data, {6}));
    expect(wait_for_all(ring) == Results{{0, 300'000},
                                         {1, 10},
                                         {2, 0},
                                         {3, 9000},
                                         {4, fs::fail(Error::access_denied)},
                                         {5, fs::fail(Error::is_directory)},
                                         {6, fs::fail(Error::file_too_large)}});
    expect(holds_pattern(std::span(large).first(300'000), 0));
    expect(holds_pattern(std::span(tail).first(10), 299'990));
    expect(must(grown.read(0, large)) == 9000 && holds_pattern(std::span(large).first(9000), 0));
}

CASE(a_revoked_route_and_a_recalled_page_go_unseen) {
    fs::Handle file = create("revoked", 20'000);
    const fs::Bytes memory = must(task::allocate(2 * page));
    Ring ring;
    must(ring.register_buffer(memory, Ring::Use::read_into));
    for (int round = 0; round < 3; ++round) {
        std::ranges::fill(memory, std::byte{});
        must(ring.read(file, 100, memory.first(page), {0}));
        must(ring.read(file, 9000, memory.last(page), {1}));
        if (round == 0) {
            must(must(root().open("revoked", fs::all_rights)).handle.resize(10'000));
        } else if (round == 1) {
            l4::unmap(l4::Fpage::make(fs::address_of(memory), 13, l4::rights::all));
        }
        expect(wait_for_all(ring) == Results{{0, page}, {1, 1000}});
        expect(holds_pattern(memory.first(page), 100));
        expect(holds_pattern(memory.subspan(page, 1000), 9000));
    }
}

CASE(a_server_checks_each_request) {
    const fs::Handle file = create("checked", page);
    const fs::FileId theirs = must(puppet().open({}, fs::read_rights, "checked"));
    const l4::Word id = file.base().local_id;
    constexpr l4::Word space = protocol::ring_space_bytes;
    using protocol::ring_read;
    using protocol::ring_read_staged;
    RawRing ring(file.base());
    refused(ring.run({0, 9, id, 0, page, 1, {}}), Error::invalid_argument);
    refused(ring.run({0, ring_read, id, 0, space - 1, 2, {}}), Error::bad_address);
    refused(ring.run({0, ring_read, id, 0, page, ~0UL, {}}), Error::bad_address);
    refused(ring.run({0, ring_read_staged, id, 0, 0, 8, {}}), Error::bad_address);
    refused(ring.run({0, ring_read_staged, id, 0, 1 << 18, 1, {}}), Error::bad_address);
    refused(ring.run({0, ring_read_staged, theirs.local_id, 0, page, 1, {}}),
            Error::bad_capability);
    refused(ring.lend(ring.own, space, l4::rights::read), Error::bad_address);
    refused(ring.lend(ring.own, page + 1, l4::rights::read), Error::bad_address);
    refused(ring.lend(task::reserve(page), page, l4::rights::read), Error::bad_address);
    expect(ring.run({0, ring_read_staged, id, 0, page, 50, {}}) == 50);
    expect(holds_pattern(ring.theirs.subspan(page, 50), 0));
    refused(ring.server.finish(ring.number, ring.count - 1), Error::invalid_argument);
    refused(ring.server.finish(ring.number, ring.count), Error::not_found);
}

CASE(a_missing_page_closes_the_ring_and_spares_the_file) {
    fs::Handle file = create("holes", page);
    const l4::Word id = file.base().local_id;
    for (const l4::Word operation : {protocol::ring_read, protocol::ring_write}) {
        RawRing ring(file.base());
        refused(ring.run({0, operation, id, 0, page, 10, {}}), Error::bad_address);
        refused(ring.server.close_ring(ring.number), Error::not_found);
    }
    const fs::Bytes memory = must(task::allocate(page));
    RawRing read_only(file.base());
    must(read_only.lend(memory, page, l4::rights::read));
    refused(read_only.run({0, protocol::ring_read, id, 0, page, 10, {}}), Error::bad_address);
    expect(memory[0] == std::byte{});

    const RawRing recalled(file.base());
    l4::unmap(l4::Fpage::make(fs::address_of(recalled.own), l4::page_bits, l4::rights::all));
    refused(recalled.server.finish(recalled.number, 1), Error::bad_address);
    expect(must(file.read(0, memory, fs::Mode::string)) == page && holds_pattern(memory, 0));
}

CASE(a_client_cannot_lend_a_right_that_it_lacks) {
    if (std::string_view(arguments()[1]) != "native") {
        return; // Pistachio lets it: docs/internals/kernels.md
    }
    const fs::Handle file = create("claims", page);
    const l4::Word id = file.base().local_id;
    RawRing claims(file.base());
    const fs::Bytes not_writable = claims.theirs.subspan(page, page);
    if (claims.lend(not_writable, page, l4::rights::read_write)) {
        refused(claims.run({0, protocol::ring_read, id, 0, page, 10, {}}), Error::bad_address);
    }
    expect(not_writable[0] == std::byte{});
}

CASE(more_rings_than_a_server_gives_still_work) {
    fs::Handle file = create("many", 100);
    const std::uint64_t before = on_disk(fs::Mode::ring).requests;
    std::vector<Ring> rings(protocol::max_rings + 2);
    for (Ring& ring : rings) {
        std::array<std::byte, 100> bytes{};
        must(ring.read(file, 0, bytes, {}));
        expect(wait_for_all(ring) == Results{{0, 100}} && holds_pattern(bytes, 0));
    }
    expect(on_disk(fs::Mode::ring).requests - before == protocol::max_rings);
}

CASE(the_c_calls_keep_a_closed_descriptors_file) {
    create("c", 100);
    const int descriptor = open("/c", O_RDONLY);
    const int appender = open("/c", O_WRONLY | O_APPEND);
    baklava_ring* ring = baklava_ring_open();
    std::array<std::byte, 200> bytes{};
    expect(baklava_ring_register(ring, &bytes, 200, BAKLAVA_READ_INTO) == -1 && errno == EINVAL);
    expect(baklava_ring_write(ring, descriptor, &bytes, 1, 0, 0) == -1 && errno == EBADF);
    expect(baklava_ring_write(ring, appender, &bytes, 1, 0, 0) == -1 && errno == EINVAL);
    expect(baklava_ring_read(ring, descriptor, &bytes, 200, 40, 77) == 0);
    expect(close(descriptor) == 0 && close(appender) == 0);
    baklava_completion done{};
    while (baklava_ring_poll(ring, &done, 1) == 0) {
        task::sleep(1'000'000);
    }
    expect(done.tag == 77 && done.result == 60 && holds_pattern(std::span(bytes).first(60), 40));
    expect(baklava_ring_wait(ring, &done, 1) == 0);
    baklava_ring_close(ring);
}

CASE(a_dead_servers_requests_complete_with_an_error) {
    fs::Handle file = create("last", 100);
    std::array<std::byte, 100> bytes{};
    Ring ring;
    must(ring.read(file, 0, bytes, {}));
    must(task::kill(task::id_of(must(task::find("disk")).raw)));
    task::sleep(20'000'000);
    const Results results = wait_for_all(ring);
    expect(results.size() == 1 && !results.at(0));
}
