// Attributes in shared pages, through one layer on fat. The last case kills fat.
#include <task/memory.h>
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;

namespace {

constexpr std::int64_t long_ago = 1'000'000'000'000'000'000;

bool is_direct() {
    return std::string_view(arguments()[0]) == "direct";
}

fs::Handle watched(std::string_view path, fs::Rights rights = fs::all_rights) {
    fs::Handle file = must(root().open(path, rights)).handle;
    must(file.attributes());
    must(file.attributes());
    return file;
}

// Whether `action` needed no server, which is expected only if the layer steps aside.
template <typename Action>
void expect_in_memory(Action action, Where where = Where::current()) {
    const std::uint64_t before = statistics("fat").requests + statistics("guard0").requests;
    action();
    const std::uint64_t after = statistics("fat").requests + statistics("guard0").requests;
    expect((after == before) == is_direct(), where);
}

} // namespace

CASE(every_change_shows_at_once) {
    fs::Handle writer = create("file", 100);
    fs::Handle file = watched("file");
    const auto expect_size = [&](fs::Offset size, Where where = Where::current()) {
        const fs::Attributes truth = must(root().lookup("file")).attributes;
        expect(truth.size == size, where);
        expect_in_memory([&] { expect(must(file.attributes()) == truth, where); }, where);
    };
    expect_size(100);
    must(writer.append(pattern(5000)));
    expect_size(5100);
    must(writer.resize(7));
    expect_size(7);
    must(writer.set_times(long_ago, long_ago));
    expect_size(7);
    must(root().open("file", fs::all_rights, protocol::open_truncate));
    expect_size(0);
}

CASE(the_end_of_a_file_is_known_and_moves) {
    fs::Handle writer = create("file", 100);
    fs::Handle file = must(root().open("file", fs::read_rights)).handle;
    std::array<std::byte, 200> buffer{};
    for (int round = 0; round < 5; ++round) {
        expect(must(file.read(100, buffer)) == 0);
    }
    expect_in_memory([&] { expect(must(file.read(100, buffer)) == 0); });
    must(writer.append(pattern(30)));
    expect(must(file.read(100, buffer)) == 30);
    refused(watched("file", fs::write_rights).read(500, buffer), fs::Error::access_denied);
}

CASE(a_handles_own_overwrite_shows_in_its_time) {
    create("file", 100);
    fs::Handle file = watched("file");
    for (int round = 0; round < 3; ++round) {
        must(file.set_times(long_ago, long_ago));
        expect(must(file.attributes()).modified == long_ago);
        must(file.write_all(0, pattern(10)));
        expect(must(file.attributes()).modified > long_ago);
    }
}

CASE(a_slot_ends_with_its_capability) {
    create("other", 9);
    const fs::Handle owner = create("file", 100);
    fs::Handle lent(must(fs::delegate(owner.base(), task::self(), fs::read_rights)));
    for (int round = 0; round < 3; ++round) {
        expect(must(lent.attributes()).size == 100);
    }
    must(fs::revoke(owner.base(), lent.base()));
    const fs::Handle heir = watched("other");
    refused(lent.attributes(), fs::Error::bad_capability);
}

CASE(a_board_grows_and_shows_only_its_own_tasks_files) {
    std::vector<fs::Handle> files;
    for (std::size_t size = 0; size < 40; ++size) {
        create("many" + std::to_string(size), size);
        files.push_back(watched("many" + std::to_string(size)));
    }
    expect_in_memory([&] {
        for (std::size_t size = 0; size < files.size(); ++size) {
            expect(must(files[size].attributes()).size == size);
        }
    });
    const fs::FileId theirs = must(puppet().open({}, fs::read_rights, "file"));
    const protocol::Board::Client board{fs::server_of(theirs)};
    refused(board.watch(theirs.local_id), fs::Error::bad_capability);
    const fs::Handle blind = must(root().open("file", protocol::right_read)).handle;
    refused(board.watch(blind.base().local_id), fs::Error::access_denied);
    const auto place = l4::Fpage::make(fs::address_of(task::reserve(4096)), l4::page_bits);
    refused(board.board_page(blind.base().local_id, ~0UL, place), fs::Error::invalid_argument);
}

CASE(a_dead_servers_pages_give_an_error) {
    fs::Handle file = watched("file");
    must(task::kill(task::id_of(must(task::find("fat")).raw)));
    for (int tries = 0; tries < 500 && file.attributes(); ++tries) {
        task::sleep(10'000'000);
    }
    expect(!file.attributes());
}
