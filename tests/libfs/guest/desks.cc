// Trays and closes by a mark: how many calls they leave, and what a client that lies can do.
#include <fcntl.h>
#include <protocol/capability.h>
#include <sys/stat.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "libfs/client/posix/descriptors.h"
#include "tests/libfs/guest/harness.h"

using namespace harness;
using namespace protocol;
using fs::Handle;

namespace {

std::uint64_t requests() {
    return statistics("fat").requests + statistics("guard").requests;
}

std::vector<std::byte> contents(std::string_view path) {
    auto [file, attributes] = must(root().open(path, fs::read_rights));
    std::vector<std::byte> bytes(attributes.size);
    must(file.read_all(0, bytes));
    return bytes;
}

// The first tray, which the only open descriptor has.
struct Appender {
    explicit Appender(const char* path)
        : descriptor(open(path, O_WRONLY | O_CREAT | O_APPEND, 0666)) {
        expect(head.length == tray_in_use);
    }

    int descriptor;
    FileId file = posix::find_file(descriptor)->handle.base();
    fs::Desk& desk = *must(fs::Desk::at(file));
    volatile TrayHead& head = desk.page().trays[0];
};

// Leaves malloc nothing to give.
class Hoard {
public:
    Hoard() {
        for (std::size_t size = 1 << 20; size >= sizeof(void*); size /= 2) {
            while (void* block = std::malloc(size)) {
                *static_cast<void**>(block) = std::exchange(first_, block);
            }
        }
    }
    Hoard(const Hoard&) = delete;
    Hoard& operator=(const Hoard&) = delete;
    ~Hoard() {
        while (first_ != nullptr) {
            std::free(std::exchange(first_, *static_cast<void**>(first_)));
        }
    }

private:
    void* first_ = nullptr;
};

} // namespace

// It comes first, so that the library has yet to make what it keeps.
CASE(an_app_that_is_out_of_memory_can_still_clean_up) {
    posix::OpenFile log(posix::Kind::file, O_WRONLY | O_APPEND, create("farewell", 0));
    Handle block = create("block", 2 * 4096);
    posix::descriptors[9] = &log;
    const Hoard hoard;
    for (int round = 0; round < 20; ++round) {
        for (const char* path : {"/Répertoire éphémère", "/Répertoire éphémère/été", "/drop/d"}) {
            struct stat status{};
            expect(mkdir(path, 0777) == 0 && stat(path, &status) == 0);
        }
        expect(rmdir("/drop/d") == 0 && rmdir("/Répertoire éphémère/été") == 0);
        expect(rmdir("/Répertoire éphémère") == 0 && write(9, "x", 1) == 1);
        must(block.write(0, std::as_bytes(std::span("often enough to be mapped"))));
    }
    posix::descriptors[9] = nullptr;
    expect(must(log.handle.attributes()).size == 20);
}

CASE(a_small_file_is_read_in_one_call) {
    create("small", 5000);
    std::vector<std::byte> bytes(8000);
    std::uint64_t before = 0;
    for (int round = 0; round < 11; ++round) {
        before = round == 1 ? requests() : before;
        const int file = open("/small", O_RDONLY);
        struct stat status{};
        expect(fstat(file, &status) == 0 && status.st_size == 5000);
        expect(read(file, bytes.data(), 100) == 100 && read(file, &bytes[100], 7000) == 4900);
        expect(read(file, bytes.data(), 1) == 0 && close(file) == 0);
    }
    expect(requests() - before == 10);
    expect(std::ranges::equal(std::span(bytes).first(5000), pattern(5000)));
}

CASE(appends_take_a_call_for_each_tray) {
    const auto bytes = pattern(3 * tray_bytes);
    const int file = open("/log", O_WRONLY | O_CREAT, 0666);
    const std::uint64_t before = requests();
    for (std::size_t done = 0; done < bytes.size(); done += 64) {
        expect(write(file, &bytes[done], 64) == 64);
    }
    expect(requests() - before <= 4); // one more if the volume came to rest meanwhile
    expect(contents("log") == bytes);
    expect(close(file) == 0);
}

CASE(appends_pass_a_layer_that_sees_the_open) {
    const auto bytes = pattern(20'000);
    const int file = open("/keys/log", O_WRONLY | O_CREAT | O_APPEND, 0666);
    expect(posix::find_file(file)->handle.base().server == root().base().server);
    const std::uint64_t before = requests();
    for (std::size_t done = 0; done < bytes.size(); done += 20) {
        expect(write(file, &bytes[done], 20) == 20);
    }
    expect(requests() - before <= 16);
    expect(contents("keys/log") == bytes);
    expect(close(file) == 0);
}

CASE(a_write_only_descriptor_maps_its_pages_where_the_app_may_read) {
    const auto bytes = pattern(4096);
    for (const bool may_read : {true, false}) {
        const char* path = may_read ? "/overwritten" : "/drop/overwritten";
        const int file = open(path, O_WRONLY | O_CREAT, 0666);
        expect(ftruncate(file, 64 * 4096) == 0);
        const std::uint64_t before = statistics("disk").requests;
        for (int round = 0; round < 500; ++round) {
            expect(pwrite(file, bytes.data(), bytes.size(), 8 * 4096) == 4096);
        }
        expect((statistics("disk").requests - before < 100) == may_read);
        char byte = 0;
        expect(read(file, &byte, 1) == -1 && errno == EBADF);
        expect(close(file) == 0 && unlink(path) == 0);
    }
}

// Another task's append can return after the server has described the file, and before it makes the
// tray. No schedule can be made to hit that, so the reply is given again as it would then be.
CASE(an_open_that_races_with_an_append_keeps_no_old_size) {
    create("raced", 10);
    const Appender own("/raced");
    posix::find_file(own.descriptor)->tray.opened(own.file, {.kind = kind_file, .size = 6});
    struct stat status{};
    expect(fstat(own.descriptor, &status) == 0 && status.st_size == 10);
    expect(close(own.descriptor) == 0);
}

CASE(a_lying_length_harms_only_its_writers_file) {
    must(create("victim", 3 * tray_bytes).close());
    must(root().remove("victim", kind_file));
    must(root().flush());
    create("neighbour", 1000);
    for (const l4::Word lie : {tray_bytes + 1, tray_in_use - 1, ~l4::Word{0}}) {
        const Appender liar("/liar");
        std::memset(liar.desk.bytes_of(0), 0, tray_bytes);
        liar.head.start = 0;
        liar.head.limit = lie;
        liar.head.length = lie;
        const auto bytes = contents("liar");
        expect(bytes.size() == tray_bytes && std::ranges::count(bytes, std::byte{}) == tray_bytes);
        liar.head.length = tray_in_use | 5;
        expect(close(liar.descriptor) == 0 && contents("liar").size() == tray_bytes);
        must(root().remove("liar", kind_file));
    }
    expect(contents("neighbour") == pattern(1000));
}

CASE(a_tray_takes_the_rights_that_its_use_does) {
    const Appender own("/drop/ballot");
    const Desk::Client server{fs::server_of(own.file)};
    refused(server.fill_tray(own.file.local_id, 0, 0, 1), Error::access_denied);
    const FileId narrow = must(fs::delegate(own.file, task::self(), right_write));
    refused(server.reserve_tray(narrow.local_id, 0), Error::access_denied);
    refused(server.reserve_tray(own.file.local_id, max_trays), Error::invalid_argument);
    expect(close(own.descriptor) == 0);
}

CASE(a_mark_closes_only_what_its_maker_opened_to_read) {
    const Appender own("/marked");
    const FileId theirs = must(puppet().open({}, fs::read_rights, "small"));
    volatile DeskPage& page = own.desk.page();
    const int reader = open("/small", O_RDONLY); // so that the server looks at the marks
    const l4::Word made = page.closes_made;
    for (l4::Word id = 0; id < 4000; ++id) {
        page.closes[id % max_closes] = id % 2 == 0 ? own.file.local_id : (id % 20) << 32 | id / 40;
        page.closes_made = id * 0x1234'5678'9abc'def1;
        if (id % max_closes == 0) {
            must(root().status(""));
        }
    }
    page.closes_made = made;
    expect(must(puppet().read_byte(theirs, 0)) == std::to_integer<l4::Word>(pattern(1)[0]));
    expect(write(own.descriptor, "x", 1) == 1 && close(own.descriptor) == 0);
    close(reader);
    must(puppet().close(theirs));
}

// A mark would leave the volume dirty for as long as nobody asks anything.
CASE(a_removed_file_is_closed_by_a_call) {
    const std::uint64_t before = must(root().volume()).free_blocks;
    create("doomed", 100'000);
    const int file = open("/doomed", O_RDONLY);
    must(puppet().remove("doomed"));
    expect(must(root().volume()).free_blocks < before);
    const std::uint64_t calls = requests();
    expect(close(file) == 0 && requests() == calls + 1);
    expect(must(root().volume()).free_blocks == before);
}

CASE(revoking_a_file_keeps_what_was_appended_and_ends_its_tray) {
    const Appender own("/revoked");
    const FileId child = must(fs::delegate(own.file, task::self(), fs::write_rights));
    must(Desk::Client{fs::server_of(child)}.reserve_tray(child.local_id, 0));
    own.head.length = tray_in_use | 10;
    must(fs::revoke(own.file, child));
    expect(own.head.length == 0);
    own.head.length = tray_in_use | 20;
    expect(contents("revoked").size() == 10);
    own.head.length = 0;
    expect(close(own.descriptor) == 0);
}
