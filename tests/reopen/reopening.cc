// Handles across restarts. The arguments name the servers to kill, with the root's own FAT first.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <task/memory.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "libfs/client/ring.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using fs::Error;

namespace {

constexpr std::size_t size = 32 * 1024;

void kill_fat() {
    must(puppet().kill(arguments().front()));
}

// Nothing is unsynced at any of the deaths.
template <typename Check>
void after_each_death(Check check) {
    for (const char* server : arguments()) {
        must(root().flush());
        must(puppet().kill(server));
        check();
    }
}

void lose_changes() {
    fs::Handle doomed = create("doomed", 100);
    kill_fat();
    refused(doomed.close(), Error::input_output);
}

bool holds(fs::Handle& file, fs::ConstBytes bytes, fs::Mode mode = fs::Mode::string) {
    std::vector<std::byte> found(bytes.size() + 1);
    found.resize(must(file.read(0, found, mode)));
    return std::ranges::equal(found, bytes);
}

template <typename Value>
bool fails_with(Value result, int number) {
    return result == -1 && errno == number;
}

std::byte* map_shared(int descriptor) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    expect(start != MAP_FAILED);
    return static_cast<std::byte*>(start);
}

} // namespace

CASE(every_mode_goes_on) {
    struct User {
        fs::Mode mode;
        fs::Handle reader;
        fs::Handle writer;
        std::vector<std::byte> bytes = pattern(size);
    };
    std::vector<User> users;
    using enum fs::Mode;
    for (const fs::Mode mode : {string, registers, fpage, window, mapped, ring, automatic}) {
        users.push_back({mode, create(fs::name(mode), size),
                         must(root().open(fs::name(mode), fs::all_rights)).handle});
    }
    unsigned seed = 0;
    const auto use = [&] {
        for (User& user : users) {
            expect(holds(user.reader, user.bytes, user.mode));
            user.bytes = pattern(size, ++seed);
            must(user.writer.write_all(0, user.bytes, user.mode));
        }
    };
    use();
    after_each_death(use);
    use();
}

CASE(requests_on_a_ring_complete) {
    constexpr std::size_t piece = size / 8;
    fs::Handle file = create("batch", size);
    const fs::Bytes pages = must(task::allocate(size));
    fs::Ring ring;
    must(ring.register_buffer(pages, fs::Ring::Use::read_into));
    for (const char* server : arguments()) {
        std::ranges::fill(pages, std::byte{});
        must(root().flush());
        for (std::size_t at = 0; at < size; at += piece) {
            must(ring.read(file, at, pages.subspan(at, piece), {at}));
            if (at == size / 2) {
                ring.submit();
            }
        }
        must(puppet().kill(server));
        const auto check = [&](fs::Ring::Tag, auto count) { expect(must(count) == piece); };
        expect(ring.collect(size / piece, fs::Ring::Wait::yes, check) == size / piece);
        expect(std::ranges::equal(pages, pattern(size)));
    }
}

CASE(shared_attributes_stay_true) {
    fs::Handle writer = create("grows", 0);
    fs::Handle watcher = must(root().open("grows", fs::read_rights)).handle;
    fs::Offset length = 0;
    after_each_death([&] {
        must(writer.resize(++length));
        for (int call = 0; call < 3; ++call) {
            expect(must(watcher.attributes()).size == length);
        }
        fs::Attributes shown{};
        expect(watcher.published(shown));
    });
}

CASE(a_mapping_faults_its_pages_in_again) {
    create("mapped", size);
    const int descriptor = open("/mapped", O_RDWR);
    std::byte* bytes = map_shared(descriptor);
    auto expected = pattern(size);
    unsigned seed = 0;
    after_each_death([&] {
        expect(std::equal(expected.begin(), expected.end(), bytes));
        expected = pattern(size, ++seed);
        std::ranges::copy(expected, bytes);
        expect(msync(bytes, size, MS_SYNC) == 0);
    });
    expect(munmap(bytes, size) == 0 && close(descriptor) == 0);
    fs::Handle file = must(root().open("mapped", fs::read_rights)).handle;
    expect(holds(file, expected));
}

CASE(a_directory_stream_and_the_working_directory_go_on) {
    constexpr std::size_t files = 150; // more than one listing
    expect(mkdir("/many", 0777) == 0 && chdir("/many") == 0);
    for (std::size_t number = 0; number < files; ++number) {
        create("many/" + std::to_string(number), 0);
    }
    DIR* stream = opendir(".");
    std::multiset<std::string> names;
    const auto take = [&] {
        const dirent* entry = readdir(stream);
        return entry != nullptr && names.insert(entry->d_name) != names.end();
    };
    after_each_death([&] { expect(take() && access("7", F_OK) == 0); });
    while (take()) {
    }
    expect(names.size() == files + 2 && std::ranges::adjacent_find(names) == names.end());
    expect(closedir(stream) == 0 && chdir("/") == 0);
}

CASE(handles_follow_their_tasks_renames) {
    must(root().make_directory("here"));
    must(root().make_directory("there"));
    const fs::Handle here = must(root().open("here", fs::read_rights)).handle;
    const fs::Handle there = must(root().open("there", fs::read_rights)).handle;
    create("here/file", 100);
    fs::Handle file = must(here.open("file", fs::read_rights)).handle;
    must(root().rename("THERE", root(), "a much longer name"));
    after_each_death([&] {
        must(here.rename("file", there, "moved file"));
        must(root().flush());
        kill_fat();
        expect(holds(file, pattern(100)));
        must(there.rename("moved file", here, "file"));
    });
}

CASE(a_replaced_or_removed_file_is_stale) {
    for (const char* name : {"replaced", "removed", "again", "new"}) {
        create(name, 10);
    }
    must(root().flush());
    const std::array descriptors{open("/replaced", O_RDWR), open("/removed", O_RDWR),
                                 open("/again", O_RDWR)};
    kill_fat();
    must(puppet().rename("new", "replaced"));
    must(puppet().remove("removed"));
    must(puppet().remove("again"));
    create("again", 10);
    for (const int descriptor : descriptors) {
        char byte = 0;
        expect(fails_with(write(descriptor, &byte, 1), ESTALE));
        expect(fails_with(read(descriptor, &byte, 1), ESTALE));
        expect(close(descriptor) == 0);
    }
    must(root().flush());
}

CASE(a_directory_that_was_made_anew_is_stale) {
    expect(mkdir("/anew", 0777) == 0);
    const int directory = open("/anew", O_RDONLY);
    must(root().flush());
    kill_fat();
    const fs::Handle other(must(root().delegate(task::self(), fs::all_rights)));
    must(other.remove("anew", protocol::kind_directory));
    must(other.make_directory("anew"));
    create("anew/file", 1);
    struct stat status{};
    for (int round = 0; round < 4; ++round) { // after which this task knows the path
        expect(stat("/anew/file", &status) == 0);
    }
    // An access server that has outlived FAT finds the directory removed.
    expect(fstatat(directory, "file", &status, 0) == -1 && (errno == ESTALE || errno == ENOENT));
    expect(close(directory) == 0);
    must(root().flush());
}

CASE(a_loss_is_told_once_to_each_handle_that_it_concerns) {
    std::array<int, 4> descriptors{};
    for (int& descriptor : descriptors) {
        const std::string name = "log" + std::to_string(&descriptor - descriptors.data());
        descriptor = open(name.c_str(), O_RDWR | O_CREAT | O_APPEND, 0666);
        expect(write(descriptor, "synced", 6) == 6 && fsync(descriptor) == 0);
    }
    const auto [writes, syncs, closes, bystander] = descriptors;
    for (const int descriptor : {writes, syncs, closes}) {
        expect(write(descriptor, "lost", 4) == 4);
    }
    kill_fat();
    std::array<char, 6> text{};
    expect(fails_with(pread(writes, text.data(), text.size(), 0), EIO));
    expect(fails_with(write(writes, "!", 1), EIO));
    expect(pread(writes, text.data(), text.size(), 0) == 6);
    expect(std::string_view(text) == "synced");
    expect(write(writes, "!", 1) == 1);
    expect(fails_with(fsync(syncs), EIO) && fsync(syncs) == 0);
    expect(fails_with(close(closes), EIO));
    expect(write(bystander, "!", 1) == 1 && fsync(bystander) == 0);
    expect(close(writes) == 0 && close(syncs) == 0 && close(bystander) == 0);
}

CASE(the_next_flush_tells_of_lost_names_and_closed_files) {
    must(root().flush());
    must(create("closed", 100).close());
    kill_fat();
    refused(root().flush(), Error::input_output);
    must(root().flush());
}

CASE(lost_stores_are_told_by_msync_or_munmap) {
    const int descriptor = open("/mapped", O_RDWR);
    std::byte* synced = map_shared(descriptor);
    std::byte* unmapped = map_shared(descriptor);
    std::byte* clean = map_shared(descriptor);
    clean[0] = std::byte{1};
    expect(msync(clean, size, MS_SYNC) == 0);
    std::fill_n(synced, size, std::byte{1});
    std::fill_n(unmapped, size, std::byte{1});
    expect(msync(synced, size, MS_ASYNC) == 0 && msync(unmapped, size, MS_ASYNC) == 0);
    lose_changes();
    expect(synced[0] == std::byte{1}); // a fault can't fail
    expect(fails_with(msync(synced, size, MS_SYNC), EIO) && msync(synced, size, MS_SYNC) == 0);
    expect(fails_with(munmap(unmapped, size), EIO));
    expect(munmap(synced, size) == 0 && munmap(clean, size) == 0 && close(descriptor) == 0);
}

CASE(a_delegated_capability_is_not_reopened) {
    const fs::Handle file = create("delegated", 10);
    const fs::Handle child(must(file.delegate(task::self(), fs::read_rights)));
    must(puppet().kill(must(task::name_of(task::id_of(file.base().server)))));
    refused(child.volume(), Error::input_output);
}

CASE(a_sync_tells_of_a_loss_to_one_who_gave_its_root_away) {
    static_cast<void>(root().flush()); // which may tell of an earlier case's loss
    {
        const fs::Handle given(must(root().delegate(task::self(), fs::all_rights)));
        must(given.make_directory("by another"));
    }
    kill_fat();
    refused(root().flush(), Error::input_output);
    must(root().flush());
}
