// What is particular to a tree in memory: its bound, and that nothing costs more than its size.
#include <functional>
#include <random>
#include <set>

#include "servers/scratch/format.h"
#include "tests/volume/harness/mounted.h"

namespace volume::test {
namespace {

using protocol::kind_file;
using protocol::open_create;

constexpr Offset page = 4096;

// Counts what the tree holds of the machine, and can run short.
struct Machine final : Environment {
    Time now() override { return 0; }
    void warn(std::string_view /*message*/) override {}
    Bytes keepsake() override { return kept; }

    Bytes borrow_memory(std::size_t size) override {
        if (lent + size > most) {
            return {};
        }
        lent += size;
        const Bytes memory = Environment::borrow_memory(size);
        std::memset(memory.data(), 0xee, size);
        return memory;
    }
    void return_memory(Bytes memory) override {
        lent -= memory.size();
        Environment::return_memory(memory);
    }

    std::size_t lent = 0;
    std::size_t most = SIZE_MAX;
    alignas(8) std::array<std::byte, 8> kept{};
};

struct Scratch {
    explicit Scratch(Offset size) : key("size=" + std::to_string(size)) { start(); }

    void start() {
        const std::array<const char*, 2> arguments{"scratch", key.c_str()};
        volume = Volume::mount(nothing, machine, {.keys = {2, arguments.data()}}, scratch::mount)
                     .value();
    }

    Volume* operator->() const { return volume.get(); }
    [[nodiscard]] Node& root() const { return volume->root(); }
    [[nodiscard]] Offset free_pages() const { return must(volume->status()).free_blocks; }

    [[nodiscard]] Node& open(std::string_view path) const {
        return *must(volume->open(root(), path, fs::all_rights, open_create));
    }
    Result<void> make(std::string_view path) const {
        volume->close(*TRY(volume->open(root(), path, fs::all_rights, open_create)));
        return {};
    }
    void remove(std::string_view path) const { must(volume->remove(root(), path, kind_file)); }
    Result<std::size_t> write(Node& file, Offset offset, std::string_view text) {
        return volume->write(file, offset, text_bytes(text), nothing);
    }
    std::string read(Node& file, Offset offset, std::size_t length) {
        std::string text(length, '?');
        text.resize(
            must(volume->read(file, offset, std::as_writable_bytes(std::span(text)), nothing)));
        return text;
    }

    std::string key;
    Disk nothing{0};
    Machine machine;
    std::unique_ptr<Volume> volume;
};

// How often `step(0)`, `step(1)`, ... succeeded before there was no space.
template <typename Step>
std::size_t fill(Step step) {
    for (std::size_t count = 0;; ++count) {
        if (const auto result = step(count); !result) {
            REQUIRE(result.error() == Error::no_space);
            return count;
        }
    }
}

std::string name_of(std::size_t number, std::size_t length = 8) {
    std::string name = std::to_string(number);
    name.resize(std::max(length, name.size()), '-');
    return name;
}

TEST_CASE("whatever fills the tree, it stays within its size, and all of that comes back") {
    Scratch tree(4 * mib);
    SUBCASE("the size is the bound") {}
    SUBCASE("the machine runs short") {
        tree.machine.most = 2 * mib;
    }
    must(tree.make("linked"));
    const Offset empty = tree.free_pages();
    const std::string value = pattern(protocol::max_extended_value);
    const std::string target(4095, 't');
    const std::vector<std::function<Result<void>(const std::string&)>> ways{
        [&](auto& name) { return tree.make(name); },
        [&](auto& name) { return tree->link(tree.root(), "linked", tree.root(), name); },
        [&](auto& name) {
            return tree->make_node(tree.root(), name, protocol::kind_symbolic_link, 0, target);
        },
        [&](auto& name) -> Result<void> {
            Node& file = *TRY(tree->open(tree.root(), name, fs::all_rights, open_create));
            const Result<void> set = tree->set_extended(file, "user.a", value, 0);
            CHECK(must(tree->list_extended(file)).empty() == !set);
            tree->close(file);
            if (!set) {
                tree.remove(name);
            }
            return set;
        },
    };
    for (const auto& way : ways) {
        for (const std::size_t length : {8, 255}) {
            const std::size_t count = fill([&](auto i) { return way(name_of(i, length)); });
            CHECK(count > 10);
            CHECK(tree.machine.lent <= 5 * mib);
            CHECK(must(tree->status(tree.root(), name_of(count, length))).kind == 0);
            tree.remove(name_of(0, length));
            must(way(name_of(0, length)));
            for (std::size_t i = 0; i < count; ++i) {
                tree.remove(name_of(i, length));
            }
            CHECK(tree.free_pages() == empty);
            CHECK(tree.machine.lent <= 2 * mib);
        }
    }
}

TEST_CASE("the gaps between small things count as used") {
    Scratch tree(4 * mib);
    const std::size_t count = fill([&](auto i) { return tree.make(name_of(i)); });
    for (std::size_t i = 0; i < count; ++i) {
        if (i % 32 != 0) {
            tree.remove(name_of(i));
        }
    }
    Node& file = tree.open("file");
    const Offset promised = tree.free_pages();
    const std::size_t written = fill([&](auto i) { return tree.write(file, i * page, "x"); });
    CHECK(written <= promised);
    CHECK(written >= promised * 49 / 50);
    CHECK(tree.machine.lent <= 5 * mib);
}

TEST_CASE("a full tree takes what fits, keeps what it has, and honours what was allocated") {
    Scratch tree(mib);
    Node& reserved = tree.open("reserved");
    must(tree->allocate(reserved, {0, 10 * page}, protocol::allocate_keeps_size));
    must(tree->set_extended(reserved, "user.a", "old", 0));
    Node& file = tree.open("file");

    const Offset before = tree.free_pages();
    must(tree->allocate(file, {page, page}, 0));
    // The second lacks room only for its index, so it fails late.
    for (const Offset pages : {Offset{1} << 48, before}) {
        CHECK(error_of(tree->allocate(file, {0, pages * page}, 0)) == Error::no_space);
        CHECK(tree.free_pages() == before - 1);
        CHECK(tree->attributes(file).size == 2 * page);
    }

    const std::string data = pattern(2 * mib);
    const std::size_t count = must(tree.write(file, 100, data));
    CHECK(count > mib * 9 / 10);
    CHECK(tree->attributes(file).size == 100 + count);
    CHECK(error_of(tree.write(file, 100 + count, "x")) == Error::no_space);
    CHECK(tree.read(file, 0, 2 * mib) == std::string(100, '\0') + data.substr(0, count));
    CHECK(must(tree.write(reserved, 0, data.substr(0, 10 * page))) == 10 * page);
    CHECK(error_of(tree->set_extended(reserved, "user.a", data.substr(0, 9000), 0)) ==
          Error::no_space);
    CHECK(must(tree->get_extended(reserved, "user.a")) == "old");

    must(tree->rename(tree.root(), "reserved", tree.root(), "file"));
    CHECK(tree.free_pages() <= 1);
    tree->close(file);
    CHECK(tree.free_pages() >= before - 1);
}

TEST_CASE("a file of 1 EiB costs what its data does") {
    constexpr Offset size = Offset{1} << 60;
    Scratch tree(mib);
    Node& file = tree.open("file");
    must(tree->resize(file, size));
    must(tree.write(file, size / 2 - 1, "ab"));
    CHECK(tree->attributes(file).allocated == 2 * page);
    CHECK(must(tree->seek(file, 0, protocol::seek_data)) == size / 2 - page);
    CHECK(must(tree->seek(file, size / 2, protocol::seek_hole)) == size / 2 + page);
    CHECK(tree.read(file, size / 2 - 2, 4) == std::string("\0ab\0", 4));
    must(tree->punch(file, {1, size - 2}));
    CHECK(tree->attributes(file).allocated == 0);
    CHECK(error_of(tree->seek(file, 0, protocol::seek_data)) == Error::nothing_there);
}

TEST_CASE("holes and cuts never show old bytes") {
    constexpr Offset most = 12 * page;
    Scratch tree(mib);
    Node& file = tree.open("file");
    std::string model;
    std::mt19937 random(1);
    const auto place = [&] { return random() % most; };
    for (unsigned step = 0; step < 1000; ++step) {
        const Offset start = random() % 2 != 0 ? random() % 12 * page : place();
        const Offset length = random() % 2 != 0 ? (1 + random() % 3) * page : 1 + place() / 4;
        switch (random() % 4) {
        case 0:
            model.resize(std::max(model.size(), start + length));
            model.replace(start, length, pattern(length, step));
            must(tree.write(file, start, pattern(length, step)));
            break;
        case 1:
            model.resize(start);
            must(tree->resize(file, start));
            break;
        case 2:
            std::fill(model.begin() + std::min(start, model.size()),
                      model.begin() + std::min(start + length, model.size()), '\0');
            must(tree->punch(file, {start, length}));
            break;
        default:
            must(tree->allocate(file, {start, length}, protocol::allocate_keeps_size));
        }
        REQUIRE((tree.read(file, 0, 2 * most) == model));
    }
}

TEST_CASE("a listing has each name that stays, once, whatever else comes and goes") {
    constexpr std::size_t count = 20'000;
    Scratch tree(64 * mib);
    for (std::size_t i = 0; i < count; ++i) {
        must(tree.make(name_of(i)));
    }
    std::multiset<std::string> seen;
    std::uint64_t position = 0;
    for (std::size_t step = 0;; ++step) {
        std::string last;
        must(tree->list(tree.root(), position, [&](std::string_view name, auto, auto next) {
            if (!last.empty()) {
                return false;
            }
            seen.insert(last = name);
            position = next;
            return true;
        }));
        if (last.empty()) {
            break;
        }
        if (step % 2 == 0) {
            tree.remove(last);
        } else if (step < count) { // Replaces a name that was listed, with a file that wasn't.
            must(tree.make("new"));
            must(tree->rename(tree.root(), "new", tree.root(), last));
        }
    }
    CHECK(seen.size() == count);
    CHECK(std::set(seen.begin(), seen.end()).size() == count);
}

TEST_CASE("a tree may be deeper than any stack") {
    Scratch tree(128 * mib);
    Node* directory = &tree.root();
    for (unsigned depth = 0; depth < 100'000; ++depth) {
        REQUIRE(tree->make_directory(*directory, "d"));
        directory = must(tree->open(*directory, "d", fs::read_rights, 0));
    }
    CHECK(error_of(tree->rename(tree.root(), "d", *directory, "d")) == Error::invalid_argument);
    tree.volume.reset();
    CHECK(tree.machine.lent == 0);
}

TEST_CASE("locks can't fill the server's memory, nor keep another open from having a few") {
    Scratch tree(mib);
    const auto lock_all = [&](Node& file) {
        Offset count = 0;
        while (tree->locks().set(file, 1, {protocol::lock_shared, 2 * count, 2 * count + 1})) {
            ++count;
        }
        return count;
    };
    for (std::size_t i = 0; i < Locks::max_ranges / protocol::max_locks; ++i) {
        REQUIRE(lock_all(tree.open(name_of(i))) == protocol::max_locks);
    }
    Node& late = tree.open("late");
    CHECK(lock_all(late) == Locks::few_ranges);
    tree->locks().drop(tree.open(name_of(0)), 1);
    CHECK(lock_all(late) > 1000);
}

TEST_CASE("no sync settles a change, and a successor's files are not its predecessor's") {
    Scratch tree(mib);
    CHECK(tree->settled());
    const Attributes first = tree->attributes(tree.open("file"));
    must(tree->sync());
    CHECK(!tree->settled());
    tree.start();
    const Attributes second = tree->attributes(tree.open("file"));
    CHECK(std::pair(first.identity, first.generation) !=
          std::pair(second.identity, second.generation));
}

} // namespace
} // namespace volume::test
