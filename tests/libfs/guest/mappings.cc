// `mapped` mode and mmap. The argument says whether the volume's clusters are aligned to pages.
#include <fcntl.h>
#include <protocol/pages.h>
#include <protocol/server.h>
#include <sys/mman.h>
#include <task/memory.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "libfs/client/transfers/mapping.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;
using fs::Mode;
using protocol::right_read;
using protocol::right_write;

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t size = 20 * page + 100;

bool aligned() {
    return std::string_view(arguments()[0]) == "aligned";
}

std::uint64_t requests() {
    std::uint64_t total = 0;
    for (const task::ServerInfo& server : must(task::servers())) {
        total += must(protocol::Inspect::Client{server.thread}.statistics()).requests;
    }
    return total;
}

std::byte byte_at(fs::Handle& file, fs::Offset offset, Mode mode) {
    std::byte byte{};
    must(file.read_all(offset, {&byte, 1}, mode));
    return byte;
}

void put(fs::Handle& file, fs::Offset offset, int value, Mode mode) {
    const auto byte = static_cast<std::byte>(value);
    must(file.write_all(offset, {&byte, 1}, mode));
}

// Closes the descriptor at once: a mapping needs none.
std::byte* map(const char* path, int protection, int flags, off_t offset = 0) {
    const int descriptor = open(path, O_RDWR);
    void* start = mmap(nullptr, size - offset, protection, flags, descriptor, offset);
    expect(start != MAP_FAILED && close(descriptor) == 0);
    return static_cast<std::byte*>(start);
}

} // namespace

CASE(warm_transfers_make_no_call_and_agree_with_calls) {
    fs::Handle file = create("warm", size);
    fs::Handle other = must(root().open("warm", fs::all_rights)).handle;
    put(file, 5 * page, 2, Mode::mapped);
    expect(byte_at(file, 5 * page, Mode::mapped) == std::byte{2});
    put(other, 5 * page, 4, Mode::string);
    const std::uint64_t before = requests();
    expect(byte_at(file, 5 * page, Mode::mapped) == std::byte{4});
    put(file, 5 * page, 6, Mode::mapped);
    expect(requests() == before);
    expect(byte_at(other, 5 * page, Mode::string) == std::byte{6});
}

CASE(auto_maps_only_what_is_used_again_and_again) {
    fs::Handle file = create("often", size);
    const auto calls_for = [&](unsigned reads) {
        const std::uint64_t before = requests();
        for (unsigned read = 0; read < reads; ++read) {
            expect(byte_at(file, 3 * page, Mode::automatic) == pattern(3 * page + 1).back());
        }
        return requests() - before;
    };
    calls_for(1);
    expect(calls_for(10) == 10);
    calls_for(30);
    expect(calls_for(10) == 0);
}

CASE(only_whole_pages_within_the_rights_are_mapped) {
    fs::Handle file = create("edges", size);
    const fs::FileId route = must(file.route(right_read, 0)).target;
    const fs::Offset skew = -must(fs::page_layout_of(route)).layout.extents[0].offset % page;
    expect((skew == 0) == aligned());
    const fs::Bytes room = task::reserve(1 << 20);
    const auto ask = [&](const fs::FileId& id, fs::Offset offset, bool writable = false) {
        return fs::map_page(id, offset, &room[page], room, writable);
    };
    refused(ask(route, skew + 1), Error::out_of_range);
    refused(ask(route, (size - skew) / page * page + skew), Error::out_of_range);
    refused(ask(route, skew, true), Error::access_denied);
    refused(
        ask(must(fs::delegate(must(file.route(right_write, 0)).target, task::self(), right_write)),
            skew, true),
        Error::access_denied);
    const auto sliver =
        must(fs::delegate(route, task::self(), right_read, 0, {{{skew, page - 1}}})).target;
    refused(ask(sliver, 0), Error::out_of_range);
    must(ask(route, skew));
    expect(room[page] == pattern(size)[skew]);
    task::release(room);
}

CASE(after_a_revocation_transfers_fall_back_and_reach_no_other_file) {
    fs::Handle file = create("first", size);
    expect(byte_at(file, 9 * page, Mode::mapped) == pattern(size)[9 * page]);
    put(file, 9 * page, 2, Mode::mapped);
    put(file, 2 * page, 2, Mode::mapped);
    must(must(root().open("first", fs::all_rights)).handle.resize(4 * page));
    must(root().flush());
    fs::Handle heir = create("heir", size);

    std::vector<std::byte> buffer(size);
    expect(must(file.read(9 * page, buffer, Mode::mapped)) == 0);
    expect(byte_at(file, 2 * page, Mode::mapped) == std::byte{2});
    put(file, 9 * page, 4, Mode::mapped);
    expect(must(file.attributes()).size == 9 * page + 1);
    must(heir.read_all(0, buffer, Mode::string));
    expect(buffer == pattern(size));
}

CASE(every_mapped_write_sets_the_time) {
    fs::Handle file = create("stamped", size);
    constexpr std::int64_t long_ago = 1'000'000'000'000'000'000;
    for (int round = 0; round < 3; ++round) {
        must(file.set_times(long_ago, long_ago));
        put(file, 3 * page, round, Mode::mapped);
        expect(must(root().lookup("stamped")).attributes.modified > long_ago);
    }
}

CASE(a_shared_mapping_is_the_file) {
    fs::Handle file = create("shared", size);
    std::byte* bytes = map("/shared", PROT_READ | PROT_WRITE, MAP_SHARED);
    expect(std::ranges::equal(std::span(bytes, size), pattern(size)));
    expect(std::ranges::count(std::span(bytes + size, page - 100), std::byte{}) == page - 100);
    bytes[page] = bytes[size - 1] = bytes[size] = std::byte{2};
    put(file, page + 1, 4, Mode::string);
    expect(byte_at(file, page, Mode::string) == std::byte{2} && bytes[page + 1] == std::byte{4});
    expect(msync(bytes, size, MS_SYNC) == 0);
    expect(byte_at(file, page, Mode::string) == std::byte{2} && bytes[page + 1] == std::byte{4});
    expect(byte_at(file, size - 1, Mode::string) == std::byte{2});
    expect(must(file.attributes()).size == size);

    bytes[0] = bytes[2 * page] = std::byte{6};
    expect(munmap(bytes, page) == 0 && byte_at(file, 0, Mode::string) == std::byte{6});
    expect(munmap(bytes + page, size - page) == 0);
    expect(byte_at(file, 2 * page, Mode::string) == std::byte{6});
    expect(msync(bytes, page, MS_SYNC) == -1 && errno == ENOMEM);
}

CASE(a_held_page_is_charged_and_goes_with_the_capability_that_asked) {
    const fs::Handle file = create("held", 100);
    const fs::FileId child = must(file.delegate(task::self(), fs::read_rights));
    const protocol::Pages::Client base{fs::server_of(child)};
    refused(base.enlist(child.local_id, task::self().raw, 1), Error::access_denied);
    refused(base.enlist(child.local_id, task::self().raw + 1, 0), Error::access_denied);
    const fs::FileId mapper = must(base.enlist(child.local_id, task::self().raw, 0));

    const fs::Bytes room = task::reserve_shared(page); // which reads as zeros where it is empty
    const auto hold = [&](fs::Offset offset, l4::Word writable) {
        const auto address = reinterpret_cast<l4::Word>(room.data());
        return protocol::Pages::Client{fs::server_of(mapper)}.hold(
            mapper.local_id, offset, address, writable, l4::Fpage::make(address, l4::page_bits));
    };
    refused(hold(0, 1), Error::access_denied);
    refused(hold(page, 0), Error::out_of_range);
    const std::uint64_t shares = statistics("fat").shares;
    must(hold(0, 0));
    expect(std::ranges::equal(room.first(100), pattern(100)) && room[100] == std::byte{});
    expect(statistics("fat").shares >= shares + page / 512);
    must(fs::revoke(file.base(), child));
    expect(room[0] == std::byte{} && statistics("fat").shares < shares);
    refused(hold(0, 0), Error::bad_capability);
    task::release(room);
}

CASE(a_private_mapping_changes_nothing_and_outlives_the_name) {
    fs::Handle file = create("private", size);
    std::byte* bytes = map("/private", PROT_READ | PROT_WRITE, MAP_PRIVATE, page);
    bytes[0] = std::byte{2};
    expect(msync(bytes, page, MS_SYNC) == 0 && bytes[0] == std::byte{2});
    expect(byte_at(file, page, Mode::string) == pattern(size)[page]);
    must(file.close());
    expect(unlink("/private") == 0);
    create("usurper", 2 * size);
    expect(bytes[7 * page] == pattern(size)[8 * page]);
    expect(munmap(bytes, size - page) == 0);
}

CASE(a_mapping_is_a_buffer_in_every_mode) {
    create("source", size);
    const std::byte* bytes = map("/source", PROT_READ, MAP_SHARED);
    for (const Mode mode : {Mode::string, Mode::fpage, Mode::mapped}) {
        fs::Handle file = create("target", 0);
        must(file.write_all(0, {bytes, size}, mode));
        std::byte* into = map("/target", PROT_READ | PROT_WRITE, MAP_SHARED);
        must(file.read_all(page, {into, page}, mode));
        expect(munmap(into, size) == 0 && byte_at(file, 1, mode) == pattern(size)[page + 1]);
    }
}

CASE(bad_requests_are_refused_as_on_linux) {
    create("refusals", size);
    const auto error = [](int access, std::size_t length, int protection, off_t offset) {
        const int descriptor = open("/refusals", access);
        const bool failed =
            mmap(nullptr, length, protection, MAP_SHARED, descriptor, offset) == MAP_FAILED;
        const int number = errno;
        close(descriptor);
        return failed ? number : 0;
    };
    expect(error(O_RDONLY, size, PROT_READ | PROT_WRITE, 0) == EACCES);
    expect(error(O_WRONLY, size, PROT_READ, 0) == EACCES);
    expect(error(O_RDWR, 0, PROT_READ, 0) == EINVAL);
    expect(error(O_RDWR, size, PROT_READ, 1) == EINVAL);
    auto* zeros = static_cast<char*>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    expect(zeros != MAP_FAILED && zeros[size - 1]++ == 0 && zeros[size - 1] == 1);
}

// More pages than the test's cache holds, so they are evicted while mapped. Python checks the file.
CASE(dirty_pages_reach_the_disk) {
    constexpr std::size_t large = 2 << 20;
    const int descriptor = open("/large", O_RDWR | O_CREAT, 0666);
    expect(ftruncate(descriptor, large) == 0);
    auto* words = static_cast<std::uint32_t*>(
        mmap(nullptr, large, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    for (int round = 0; round < 2; ++round) {
        for (std::uint32_t index = 0; index < large / sizeof(*words); ++index) {
            words[index] += index;
        }
        expect(round == 1 || fsync(descriptor) == 0);
    }
}

CASE(a_read_fills_more_of_a_mapping_than_the_cache_keeps_dirty) {
    constexpr std::size_t large = 256 << 10;
    fs::Handle source = create("wide", large);
    const int descriptor = open("/landing", O_RDWR | O_CREAT, 0666);
    expect(ftruncate(descriptor, 2 * large) == 0);
    auto* bytes = static_cast<std::byte*>(
        mmap(nullptr, 2 * large, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    must(source.read_all(0, {bytes + 1, large}, Mode::string));
    expect(std::ranges::equal(std::span(bytes + 1, large), pattern(large)));
}
