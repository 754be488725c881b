// The well-behaved app. It works when asked to, so that a round falls within each misbehaviour.
#include <task/memory.h>
#include <task/task.h>

#include "tests/clients/guest/roles.h"

namespace clients {
namespace {

std::vector<Word> worker_words(Word round) {
    std::vector<Word> words(2200, secret);
    for (std::size_t index = 0; index < words.size(); index += 2) {
        words[index] = round << 32 | index;
    }
    return words;
}

void expect_contents(Handle& file, Word round, fs::Mode mode) {
    const std::vector<Word> expected = worker_words(round);
    std::vector<Word> found(expected.size());
    must(file.read_all(0, std::as_writable_bytes(std::span(found)), mode));
    expect(found == expected);
}

// Checks the file of the last round there, and replaces it.
void work_in(std::string_view place, Word& round) {
    using enum fs::Mode;
    const std::string path = std::string(place) + "/work";
    if (round != 0) {
        Handle old = must(root().open(path, fs::read_rights)).handle;
        expect_contents(old, round, string);
    }
    Handle file = must(root().open(path + ".new", fs::all_rights, protocol::open_create)).handle;
    for (const fs::Mode mode : {string, fpage, window, mapped, ring}) {
        const std::vector<Word> words = worker_words(++round);
        must(file.write_all(0, std::as_bytes(std::span(words)), mode));
        expect_contents(file, round, mode);
    }
    const bool is_direct = must(file.route(protocol::right_read, 0)).target != file.base();
    expect(is_direct || place == "layered");
    must(file.close());
    must(root().rename(path + ".new", root(), path));
}

void work(Work kind) {
    static std::array<Word, places.size()> rounds;
    for (std::size_t index = 0; index < (kind == Work::everything ? places.size() : 1); ++index) {
        work_in(places[index], rounds[index]);
    }
    if (kind == Work::everything) {
        task::release(must(task::allocate(2 << 20)));
        expect(!must(must(spawn({"nothing"})).wait()).crashed);
    }
}

} // namespace

ROLE("worker", work_when_asked) {
    for (;;) {
        const auto [caller, tag] = l4::wait();
        l4::Registers reply{{l4::Tag::make(0, 2).raw}};
        if (const auto kind = static_cast<Work>(tag.label()); kind == Work::lend_root) {
            const FileId copy =
                must(fs::delegate(root().base(), task::id_of(caller.raw), fs::all_rights));
            reply.mr[1] = copy.server;
            reply.mr[2] = copy.local_id;
        } else {
            work(kind);
        }
        l4::ipc(caller, l4::ThreadId::nil(), l4::Timeouts::zero(), reply);
    }
}

} // namespace clients
