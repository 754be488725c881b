// Seeded random messages to every server, the root task and the console.
//
// Random words alone would never get past a dispatcher. So a child first learns each operation's
// shape by trying them all, and keeps the capabilities that come back. Most of its messages then
// have a good shape and a real capability, and hostile values elsewhere.
#include <l4/protocols.h>
#include <protocol/capability.h>
#include <protocol/console.h>
#include <protocol/desk.h>
#include <protocol/family.h>
#include <protocol/ring.h>
#include <protocol/subtree.h>
#include <protocol/task.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "libfs/common/pages.h"
#include "tests/clients/guest/roles.h"

namespace clients {
namespace {

using namespace std::string_view_literals;

constexpr Word interface_count = 26;
constexpr Word operation_count = 12;
constexpr std::size_t mebibyte = 1 << 20;

struct Shape {
    Word label;
    unsigned words;
    unsigned strings;
    bool pages;
};

struct Target {
    l4::ThreadId thread;
    const std::vector<Shape>* shapes;
    std::vector<Word> capabilities;
};

constexpr std::array<Shape, 3> oneways{{{protocol::Ring::Labels::begin, 2, 0, false},
                                        {protocol::Server::Labels::task_ended, 1, 0, false},
                                        {protocol::Server::Labels::wake, 0, 0, false}}};

bool is_oneway(Word label) {
    return std::ranges::count(oneways, label, &Shape::label) != 0;
}

// The root task or the console would rightly end the sender, leave it waiting, or start a thread of
// its at a random address.
bool is_suicide(l4::Tag tag) {
    using Labels = protocol::Task::Labels;
    return tag.label() == Labels::exit || tag.label() == Labels::abort ||
           tag.label() == protocol::Family::Labels::die_of ||
           tag.label() == protocol::Family::Labels::await_bell ||
           tag.label() == protocol::Console::Labels::await_interrupt_key ||
           tag.label() == Labels::start_thread || l4::page_fault::matches(tag) ||
           l4::exception::matches(tag);
}

class Fuzzer {
public:
    explicit Fuzzer(Word seed) : random_(seed) {
        for (const task::ServerInfo& server : must(task::servers())) {
            targets_.push_back({server.thread, &file_shapes_, {}});
        }
        file_shapes_ = learn_shapes(targets_.front().thread);
        root_shapes_ = learn_shapes(root_);
        console_shapes_ = learn_shapes(console_);
        expect(file_shapes_.size() > 35 && root_shapes_.size() > 20 && console_shapes_.size() == 5);
        file_shapes_.insert(file_shapes_.end(), oneways.begin(), oneways.end());
        targets_.push_back({root_, &root_shapes_, {}});
        targets_.push_back({console_, &console_shapes_, {}});
        roots_ = {root().base(), borrow_root("on-fat"), borrow_root("on-guard"),
                  borrow_root("on-layer"), borrow_root("on-partition")};
    }

    void run(Word count) {
        for (Word done = 0; done < count; ++done) {
            if (done % 500 == 0) {
                replenish();
            }
            send_one(targets_[random_.below(targets_.size())]);
        }
        expect(successes_ > count / 50);
    }

private:
    std::vector<Shape> learn_shapes(l4::ThreadId thread) {
        std::vector<Shape> shapes;
        for (Word index = 0; index < interface_count * operation_count; ++index) {
            const Word label = index / operation_count << 6 | index % operation_count;
            if (!is_oneway(label) && !is_suicide(l4::Tag::make(label))) {
                learn_shape(thread, label, shapes);
            }
        }
        return shapes;
    }

    void learn_shape(l4::ThreadId thread, Word label, std::vector<Shape>& shapes) {
        constexpr auto text = "fits any string\0"sv;
        l4::Utcb& utcb = l4::utcb();
        for (const unsigned words : {0, 1, 2, 3, 4, 5, 6, 8, 10, 11, 51, 52}) {
            for (const unsigned items : {0, 1, 2, 3}) {
                const Shape shape{label, words, items % 3, items == 3};
                std::ranges::fill(utcb.mr, 0);
                utcb.mr[0] = tag_of(shape).raw;
                utcb.mr[1] = thread == console_ && items == 1 ? protocol::stream_log : 0;
                for (unsigned index = 0; index < shape.strings; ++index) {
                    utcb.put(1 + words + 2 * index,
                             l4::StringItem::make(text.data(), text.size(), index + 1 < items));
                }
                if (shape.pages) {
                    utcb.put(1 + words, l4::MapItem::map(lent(l4::page_bits, l4::rights::read)));
                }
                const l4::Tag reply = call(thread, patience);
                if (!reply.failed() &&
                    reply.label() != idl::error_tag(Error::bad_message).label()) {
                    shapes.push_back(shape);
                    return;
                }
            }
        }
    }

    static l4::Tag tag_of(const Shape& shape) {
        return l4::Tag::make(shape.label, shape.words, 2 * shape.strings + (shape.pages ? 2 : 0));
    }

    [[nodiscard]] l4::Fpage lent(unsigned bits, Word rights) const {
        return l4::Fpage::make(fs::address_of(own_), bits, rights);
    }

    // Ends all that the last stretch made, and starts again from a few files and their routes.
    void replenish() {
        for (Target& target : targets_) {
            for (const Word capability : std::exchange(target.capabilities, {})) {
                if (std::ranges::count(roots_, FileId{target.thread.raw, capability}) == 0) {
                    static_cast<void>(
                        protocol::Capability::Client{target.thread}.close(capability));
                }
            }
        }
        for (const FileId& top : roots_) {
            Handle directory(must(fs::delegate(top, task::self(), fs::all_rights)));
            const std::string place =
                top == roots_[0] ? std::string(random_.among(places)) + "/" : "";
            auto opened = directory.open(place + "a", fs::all_rights,
                                         protocol::open_create | protocol::open_truncate);
            if (opened && opened->handle.write_all(0, own_.first(20'000))) {
                for (const fs::Rights right : {protocol::right_read, protocol::right_write}) {
                    keep(opened->handle.route(right, 0).value_or(fs::Route{}).target);
                }
                keep(opened->handle.release());
            }
            const auto entrance = protocol::Subtree::Client{fs::server_of(top)}.enter(
                directory.base().local_id, task::self().raw, fs::all_rights, protocol::all_uses, {},
                place.substr(0, place.size() - 1));
            if (entrance) {
                take_desk(entrance->route);
            }
            keep(directory.release());
        }
    }

    void take_desk(const FileId& route) {
        keep(route);
        const protocol::Desk::Client server{fs::server_of(route)};
        const auto page = l4::Fpage::make(fs::address_of(desk_), l4::page_bits);
        const auto elsewhere = l4::Fpage::make(fs::address_of(theirs_), 20);
        must(server.desk_page(route.local_id, page));
        for (Word tray = 0; tray < 3; ++tray) {
            must(server.desk_tray(route.local_id, tray, elsewhere));
        }
    }

    void keep(const FileId& id) {
        for (Target& target : targets_) {
            if (target.thread.raw == id.server) {
                target.capabilities.push_back(id.local_id);
            }
        }
    }

    Word any_word(const Target& target) {
        switch (random_.below(12)) {
        case 0:
            return random_.next();
        case 1:
            return (Word{1} << random_.below(64)) + random_.below(3) - 1;
        case 2:
            return -random_.below(4);
        case 3:
            return target.capabilities.empty() ? 0 : random_.among(target.capabilities);
        case 4:
            return random_.one_in(2) ? task::self().raw : random_.among(tasks_);
        case 5:
            return random_.below(8) * l4::page_size;
        case 6:
            return random_.one_in(2) ? random_.below(20'000)
                                     : fs::address_of(bare_) + random_.below(4) * l4::page_size;
        case 7:
            return 0;
        case 8:
            return Word{1} << random_.below(4);
        default:
            return random_.below(16);
        }
    }

    l4::StringItem any_string(const Target& target, unsigned index, bool more) {
        static constexpr std::array names{"a"sv,   "b"sv,      "A. "sv,  "d"sv,      "."sv,
                                          ".."sv,  "worker"sv, "work"sv, "é\xff"sv,  ""sv,
                                          "ram"sv, "cached"sv, "real"sv, "locked"sv, "layered"sv};
        const fs::Bytes room = text_.subspan(index * mebibyte / 2, mebibyte / 2);
        std::size_t length = 0;
        if (const Word kind = random_.below(16); kind == 0) {
            return l4::StringItem::make(fs::address_of(bare_) + mebibyte / 2, 100, more);
        } else if (kind == 1) {
            length = (Word{1} << random_.below(19)) + random_.below(3) - 1;
        } else if (kind < 6) {
            for (Word count = 2 * random_.below(4); count != 0; --count, length += sizeof(Word)) {
                const Word word = any_word(target);
                std::memcpy(&room[length], &word, sizeof word);
            }
        } else {
            std::string path(random_.among(names));
            while (random_.one_in(3)) {
                path.append("/").append(random_.among(names));
            }
            path.append(random_.one_in(20) ? random_.below(5000) : 0, 'x');
            length = path.size() + 1;
            std::memcpy(room.data(), path.c_str(), length);
        }
        return l4::StringItem::make(room.data(), length, more);
    }

    l4::MapItem any_pages(const Target& target) {
        const Word address = fs::address_of(random_.one_in(4) ? theirs_ : own_);
        const auto pages =
            l4::Fpage::make(address, l4::page_bits + random_.below(9),
                            random_.one_in(2) ? l4::rights::read_write : random_.below(8));
        return l4::MapItem::map(pages, random_.one_in(8) ? any_word(target) : 0);
    }

    Shape any_shape(const Target& target) {
        Shape shape = random_.among(*target.shapes);
        if (random_.one_in(10)) {
            shape.label = random_.one_in(2) ? shape.label : any_word(target) << 16 >> 16;
            shape.words = random_.below(random_.one_in(2) ? 8 : 58);
            shape.strings = random_.below(3);
            shape.pages = random_.one_in(3);
        }
        return shape;
    }

    void send_one(Target& target) {
        const Shape shape = any_shape(target);
        if ((target.thread == root_ || target.thread == console_) && is_suicide(tag_of(shape))) {
            return;
        }
        std::array<Word, l4::message_register_count> words{tag_of(shape).raw};
        std::generate_n(&words[1], shape.words, [&] { return any_word(target); });
        if (!target.capabilities.empty() && !random_.one_in(8)) {
            words[1] = random_.among(target.capabilities);
        }
        spare_the_test(target, shape, words);
        Word* item = &words[1 + shape.words];
        for (unsigned index = 0; index < shape.strings; ++index) {
            const auto string = any_string(target, index, index + 1 < shape.strings);
            *item++ = target.thread == console_ ? string.header & 0xffff : string.header;
            *item++ = string.address;
        }
        if (shape.pages) {
            const l4::MapItem pages = any_pages(target);
            *item++ = pages.header;
            *item++ = pages.fpage.raw;
        }
        words[0] |= random_.one_in(50) ? l4::Tag::propagated_flag : 0;
        for (Word& word : std::span(reinterpret_cast<Word*>(own_.data()), 64)) { // ring requests
            word = shape.label >> 6 == protocol::Ring::uuid ? any_word(target) : word;
        }
        reinterpret_cast<volatile Word*>(desk_.data())[random_.below(32)] = any_word(target);
        l4::utcb().sender = {random_.among(tasks_)};
        std::ranges::copy(words, l4::utcb().mr);
        deliver(target, shape);
    }

    // What would be obeyed, to the harm of the test alone.
    void spare_the_test(const Target& target, const Shape& shape, std::span<Word> words) {
        using Labels = protocol::Capability::Labels;
        if (target.thread == console_ && shape.strings != 0 && words[1] < protocol::stream_log) {
            words[1] = protocol::stream_log;
        }
        if (shape.label == Labels::hand_over && task::is_server({words[2]})) {
            words[2] = task::self().raw; // else the file's clusters would never be free again
        }
        if (shape.label == Labels::close &&
            std::ranges::count(roots_, FileId{target.thread.raw, words[1]}) != 0) {
            words[1] = 0;
        }
    }

    void deliver(Target& target, const Shape& shape) {
        if (random_.one_in(100)) { // to the pager, the alarm or no thread
            l4::send({task::thread_of({target.thread.raw}, 1 + random_.below(3))},
                     l4::Time::zero());
            return;
        }
        const bool unanswered = is_oneway(shape.label) || shape.label >> 47 != 0 ||
                                shape.label == protocol::Console::Labels::read;
        const bool waits = !unanswered && !random_.one_in(20);
        const l4::Tag reply =
            waits ? call(target.thread, patience) : l4::send(target.thread, patience);
        if (reply.failed()) {
            const l4::IpcCode code = l4::utcb().ipc_error().code();
            if (code == l4::IpcCode::timeout || code == l4::IpcCode::no_partner) {
                std::printf("label %lu to %lx\n", shape.label, target.thread.raw);
                give_up(Error::server_gone, Where::current());
            }
        } else if (waits && reply.label() == 0) {
            study(target, shape.label);
        }
    }

    l4::Tag call(l4::ThreadId thread, l4::Time limit) {
        l4::Utcb& utcb = l4::utcb();
        utcb.accept(l4::Acceptor::make(l4::Fpage::make(fs::address_of(theirs_), 20), true));
        utcb.set_buffer(0, l4::StringItem::make(replies_.data(), mebibyte / 2, true));
        utcb.set_buffer(1, l4::StringItem::make(&replies_[mebibyte / 2], mebibyte / 2));
        const l4::Tag reply = l4::call(thread, l4::Timeouts::make(limit, limit));
        utcb.accept(l4::Acceptor::untyped_only());
        return reply;
    }

    // Keeps what the reply gives, and looks in it for the worker's bytes.
    void study(Target& target, Word label) {
        ++successes_;
        std::array<Word, l4::message_register_count> words{};
        std::ranges::copy(l4::utcb().mr, words.begin());
        const l4::Tag tag{words[0]};
        expect_no_secret(std::as_bytes(std::span(words).first(1 + tag.untyped())));
        if (const Word header = words[(1 + tag.untyped()) % words.size()]; tag.typed() != 0) {
            const l4::StringItem string{header};
            expect_no_secret(string.is_string() ? replies_.first(string.length())
                                                : theirs_.first(4 * l4::page_size));
        }
        const bool may_be_child =
            target.thread == root_ && tag.untyped() == 1 && task::slot_of(words[1]) != 0;
        if (may_be_child || label == protocol::Capability::Labels::delegate ||
            label == protocol::Capability::Labels::delegate_extents) {
            target.capabilities.push_back(words[1]);
        } else if (label == protocol::Directory::Labels::open ||
                   label == protocol::File::Labels::route ||
                   label >> 6 == protocol::Subtree::uuid) {
            for (unsigned index = 1; index < tag.untyped(); ++index) {
                keep({words[index], words[index + 1]});
            }
        }
    }

    static void expect_no_secret(fs::ConstBytes bytes) {
        expect(memmem(bytes.data(), bytes.size(), &secret, sizeof secret) == nullptr);
    }

    static std::vector<Word> known_tasks() {
        std::vector<Word> tasks{l4::kip().root_task_id().raw};
        for (const task::ServerInfo& server : must(task::servers())) {
            tasks.push_back(server.thread.raw);
        }
        return tasks;
    }

    static constexpr l4::Time patience = l4::Time::period(60'000'000);

    Random random_;
    l4::ThreadId root_ = l4::kip().root_task_id();
    l4::ThreadId console_{task::own_startup().console_thread};
    std::vector<Word> tasks_ = known_tasks();
    std::vector<Shape> file_shapes_;
    std::vector<Shape> root_shapes_;
    std::vector<Shape> console_shapes_;
    std::vector<Target> targets_;
    std::vector<FileId> roots_;
    fs::Bytes own_ = must(task::allocate(mebibyte));
    fs::Bytes text_ = must(task::allocate(mebibyte));
    fs::Bytes replies_ = must(task::allocate(mebibyte));
    fs::Bytes theirs_ = task::reserve_shared(mebibyte);    // where servers' pages land
    fs::Bytes desk_ = task::reserve_shared(l4::page_size); // the latest that was asked for
    fs::Bytes bare_ = task::reserve(mebibyte);             // missing pages
    Word successes_ = 0;
};

void empty_folder(const std::string& path) {
    const Handle folder = must(root().open(path, fs::read_rights)).handle;
    std::vector<std::pair<std::string, Word>> entries;
    const auto listing = std::make_unique<fs::Listing>();
    for (must(folder.list(0, *listing)); !listing->empty();
         must(folder.list(listing->entries().back().next, *listing))) {
        for (std::size_t index = 0; index < listing->size(); ++index) {
            entries.emplace_back(listing->name(index), listing->entry(index).attributes.kind);
        }
    }
    for (const auto& [name, kind] : entries) {
        if (kind == protocol::kind_directory) {
            empty_folder(path + "/" + name);
        }
        if (name != "program" || path != "ram") {
            must(folder.remove(name, kind));
        }
    }
}

} // namespace

ROLE("send", send_messages) {
    Fuzzer(number_argument(1)).run(number_argument(2));
}

// Arguments: the first seed, the messages of each child, and the seconds to go on for.
ROLE("messages", random_messages) {
    const auto servers = must(task::servers());
    const Word end = l4::system_clock() + number_argument(3) * 1'000'000;
    Word seed = number_argument(1);
    expect_work();
    do {
        const task::Ending ending =
            must(must(spawn({"send", std::to_string(seed), arguments()[2]})).wait());
        const bool same_servers =
            std::ranges::equal(servers, must(task::servers()), {}, &task::ServerInfo::thread,
                               &task::ServerInfo::thread);
        if (ending.crashed || ending.status != 0 || !same_servers) {
            failed("seed " + std::to_string(seed), Where::current());
            return;
        }
        for (const std::string_view place : places) {
            empty_folder(std::string(place));
        }
        expect_work();
        ++seed;
    } while (l4::system_clock() < end);
    std::printf("seeds %lu\n", seed - number_argument(1));
}

} // namespace clients
