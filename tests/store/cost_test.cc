// What keeps the store's requests to its device few.
#include <random>

#include "tests/store/mounted.h"

namespace store::test {
namespace {

void make_files(Mounted& volume, const std::string& prefix, int count) {
    for (int number = 0; number < count; ++number) {
        volume.put(prefix + std::string(200, 'x') + std::to_string(number));
    }
}

TEST_CASE("an entry keeps every field, and stores only the unusual") {
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::array<char, Entry::most_bytes> buffer;
    for (int round = 0; round < 2000; ++round) {
        const auto maybe = [&](auto usual) -> decltype(usual) {
            return random() % 2 == 0 ? usual : random() >> 24;
        };
        Inode inode{.object = 2 + random() % (lobby_object - 2),
                    .kind = static_cast<std::uint8_t>(1 + random() % protocol::kind_block_device),
                    .flags = static_cast<std::uint8_t>(random() % 4 * 2),
                    .mode = static_cast<std::uint16_t>(random() % 010000),
                    .device = maybe(0U),
                    .size = maybe(0UL),
                    .modified = static_cast<std::int64_t>(random()),
                    .owner = maybe(0U),
                    .links = maybe(1U),
                    .renewals = maybe(0U)};
        inode.blocks = maybe(blocks_for(inode.size));
        inode.reach = maybe((inode.size + chunk_size - 1) / chunk_size);
        inode.changed = maybe(inode.modified);
        inode.created = maybe(inode.changed);
        inode.accessed = maybe(inode.created);
        inode.group = maybe(inode.owner);
        const std::string name(1 + random() % most_name_bytes, 'n');
        const std::string_view value = Entry{inode, name}.pack(buffer);
        const Entry entry = unpack_entry(value).value_or(Entry{});
        REQUIRE(bytes_of(entry.inode) == bytes_of(inode));
        REQUIRE(entry.name == name);
        const std::string cut(value.substr(0, random() % (value.size() - name.size() + 1)));
        REQUIRE(!unpack_entry(cut));
    }
    const Inode usual{.object = 2, .kind = protocol::kind_file, .links = 1};
    CHECK(Entry{usual, "name"}.pack(buffer).size() == 14);
    for (const std::string_view name : {"..", "a/b", "a long name/", "/a long name"}) {
        CHECK(!unpack_entry(Entry{usual, name}.pack(buffer)));
    }
}

TEST_CASE("a burst is committed at the fifth wake, or at the first after its end") {
    Mounted volume(make_store(256 * mib));
    const auto wake = [&] {
        must(volume->come_to_rest());
        return volume.store().settled();
    };
    make_files(volume, "few", 10);
    CHECK(wake());
    for (int second = 1; second <= 6; ++second) {
        make_files(volume, std::to_string(second), 700);
        CHECK(wake() == (second == 5));
    }
    CHECK(wake());
}

TEST_CASE("a listing needs no leaf of a run that lacks the directory") {
    Mounted volume(make_store(64 * mib));
    for (const char* const name : {"first", "empty", "full"}) {
        volume.make_directory(name);
    }
    make_files(volume, "first/", 200);
    make_files(volume, "full/", 200);
    const auto entries_of = [&](std::string_view path) {
        const Object object = volume.stat(path).identity % objects_end;
        return KeyRange{first_key_of({object, field::entries_base}),
                        last_key_of({object, field::last})};
    };
    const KeyRange empty = entries_of("empty");
    const KeyRange full = entries_of("full");
    volume.offline([&] { volume.options.read_only = true; });
    Index& index = volume.store().index();
    CHECK(index.can_scan_within(empty, 0));
    CHECK(!index.can_scan_within(full, 5));
    CHECK(index.can_scan_within(full, 20));
    CHECK(volume.list("full").size() == 200);
    CHECK(index.can_scan_within(full, 1)); // Two leaves may want one place on the shelf.
}

} // namespace
} // namespace store::test
