// Tries generated stubs against a generated dispatcher, and each against hand-made bad messages.
#include <idl/serve.h>
#include <l4/syscalls.h>
#include <protocol/probe.h>
#include <task/memory.h>
#include <task/stack.h>
#include <task/thread.h>

#include <algorithm>
#include <cstdio>
#include <numeric>

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace {

using l4::StringItem;
using l4::Tag;
using l4::Word;
using probe::Probe;
using protocol::Error;
using Labels = Probe::Labels;

int failures = 0;
Probe::Client server;

void check(bool holds, const char* text, int line) {
    if (!holds) {
        std::printf("line %d: %s\n", line, text);
        ++failures;
    }
}

template <typename T>
bool gives(const protocol::Result<T>& result, Error error) {
    return !result && result.error() == error;
}

Word address_of(const void* data) {
    return reinterpret_cast<Word>(data);
}

l4::Registers raw_call(l4::Registers message) {
    l4::utcb().accept(l4::Acceptor::untyped_only());
    return l4::call(server.thread, message);
}

bool refused(l4::Registers message) {
    return raw_call(message).tag() == idl::error_tag(Error::bad_message);
}

l4::ThreadId start(void (*function)(void*)) {
    auto thread = task::Thread::start(function, nullptr);
    thread->detach();
    return thread->id();
}

void scalars() {
    CHECK(server.add(40, 2) == 42U);
    probe::Block block{};
    std::iota(block.words, std::end(block.words), ~Word{99});
    const probe::Triple triple{-1, 2, -3};
    const probe::Odd odd{{'x', 'y', 'z'}};
    const auto reply = server.mirror('q', -5, block, triple, odd, true, l4::myself());
    CHECK(reply && reply->same_letter == 'q' && reply->same_small == -5 && reply->same_flag);
    CHECK(reply && reply->same_block == block && reply->same_triple == triple);
    CHECK(reply && reply->same_odd == odd && reply->same_who == l4::myself());
}

void nothing_stale_comes_back() {
    // MR23 ends in a byte of padding, and half of MR24 is unused. The boolean becomes 1.
    std::ranges::fill(l4::utcb().mr, ~Word{0});
    CHECK(raw_call({{Tag::make(Labels::mirror, 24).raw}}).tag() == Tag::make(0, 24));
    CHECK(l4::utcb().mr[23] == 0x00ff'ffff'ffff'ffff);
    CHECK(l4::utcb().mr[24] == 0x0000'0000'01ff'ffff);
}

void strings() {
    char first[16];
    char second[16];
    const std::string_view text = "fifteen letters and more";
    const auto reply = server.swap(text.substr(0, 15), "", first, second);
    CHECK(reply && reply->new_first.empty() && reply->new_second == "fifteen letters");
    CHECK(l4::utcb().br(0) == 0);
    CHECK(gives(server.swap(text.substr(0, 16), "", first, second), Error::name_too_long));
    for (std::size_t size = 1; size <= 15; ++size) {
        for (std::size_t at = 0; at < size; ++at) {
            char name[] = "\x01\x80\xff\x01letters\x01\x81\x7f\x01";
            CHECK(server.swap({name, size}, "", first, second).has_value());
            name[at] = '\0';
            CHECK(gives(server.swap({name, size}, "", first, second), Error::bad_message));
        }
    }
    CHECK(gives(server.swap("four", "", first, std::span(second, 4)), Error::ipc_failed));
}

void sequences() {
    const probe::Triple triples[5] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {10, 11, 12}};
    probe::Triple buffer[4];
    for (const std::size_t count : {0, 1, 4}) {
        const auto same = server.echo(std::span(triples, count), buffer);
        CHECK(same && std::ranges::equal(*same, std::span(triples, count)));
    }
    CHECK(gives(server.echo(triples, buffer), Error::invalid_argument));

    static std::byte untouched[3 * l4::page_size];
    const auto data = server.fetch(8192, std::span(untouched).subspan(100));
    CHECK(data && data->size() == 8192 && data->back() == std::byte{255});
    CHECK(gives(server.fetch(8193, untouched), Error::input_output));
}

void errors() {
    for (Word number = 1; number <= protocol::last_error_number; ++number) {
        CHECK(gives(server.fail(number), static_cast<Error>(number)));
    }
    CHECK(gives(server.fail(0), Error::input_output));
    CHECK(gives(server.fail(std::to_underlying(Error::server_gone)), Error::input_output));
    const auto dead = l4::ThreadId::global(server.thread.number() + 9, server.thread.version());
    CHECK(gives(Probe::Client{dead}.add(1, 2), Error::server_gone));
}

void mappings() {
    const auto memory = task::allocate(l4::page_size);
    const auto page = l4::Fpage::make(address_of(memory->data()), 12, l4::rights::read);
    const auto item = l4::MapItem::map(page);
    const Word before = server.counts()->mappings;
    memory->front() = std::byte{33};
    CHECK(server.peek(item) == 33U);
    CHECK(refused({{Tag::make(Labels::add, 2, 2).raw, 1, 2, item.header, page.raw}}));
    CHECK(refused({{Tag::make(7, 0, 2).raw, item.header, page.raw}}));
    const auto huge = StringItem::make(memory->data(), l4::page_size);
    const Word tag = Tag::make(Labels::peek, 0, 4).raw;
    CHECK(raw_call({{tag, item.header | 1, page.raw, huge.header, huge.address}}).tag().failed());
    CHECK(server.counts()->mappings == before + 4);

    const auto* window = reinterpret_cast<const volatile Word*>(task::reserve(1).data());
    CHECK(server.share(l4::Fpage::make(reinterpret_cast<Word>(window), 12)) && *window == 77);
    CHECK(l4::utcb().br(0) == 0);
}

void malformed_requests() {
    static char bytes[64] = "abc";
    const auto sends = [](Word label, Word length) {
        const auto item = StringItem::make(bytes, length);
        return l4::Registers{{Tag::make(label, 0, 2).raw, item.header, item.address}};
    };
    const auto swaps = [](Word length) {
        const auto item = StringItem::make(bytes, length, true);
        return l4::Registers{{Tag::make(Labels::swap, 0, 4).raw, item.header, item.address,
                              StringItem::make(bytes, 4).header, item.address}};
    };
    CHECK(refused({{Tag::make(0).raw}}));
    CHECK(refused({{Tag::make(Labels::add + 63).raw}}));
    CHECK(refused({{Tag::make(Labels::add + (1 << 16), 2).raw}}));
    CHECK(refused({{Tag::make(Labels::add, 1).raw}}));
    CHECK(refused({{Tag::make(Labels::add, 3).raw}}));
    CHECK(refused({{Tag::make(Labels::echo).raw}}));
    CHECK(refused(sends(Labels::echo, 13)));
    CHECK(refused(sends(Labels::echo, 60)));
    CHECK(refused(sends(Labels::peek, 8)));
    CHECK(refused(swaps(0)) && refused(swaps(3)) && refused(swaps(5)));
    const Word two_pieces = StringItem::make(bytes, 12).header | 1 << 4;
    const Word at = address_of(bytes);
    CHECK(refused({{Tag::make(Labels::echo, 0, 3).raw, two_pieces, at, at}}));

    // Two servers that refuse each other's refusals fall silent.
    const l4::Registers second = raw_call({{idl::error_tag(Error::bad_message).raw}});
    CHECK(second.tag().label() == idl::error_tag(Error::bad_message).label());
    const auto soon = l4::Timeouts::make(l4::Time::never(), l4::Time::period(5000));
    CHECK(l4::call(server.thread, second, soon).tag().failed());
    CHECK(server.add(1, 1) == 2U);
}

void failed_transfers() {
    const Word hole = address_of(task::reserve(1).data());
    const auto missing = StringItem::make(hole, 12);
    const auto sent = raw_call({{Tag::make(Labels::echo, 0, 2).raw, missing.header, hole}});
    CHECK(idl::error_in(sent.tag()) == Error::transfer_fault);

    l4::utcb().accept(l4::Acceptor::strings_only());
    l4::utcb().set_buffer(0, missing);
    const auto fetched = l4::call(server.thread, {{Tag::make(Labels::fetch, 1).raw, 12}});
    CHECK(idl::error_in(fetched.tag()) == Error::transfer_fault);

    const l4::Registers never_collected{{Tag::make(Labels::add, 2).raw}};
    l4::ipc(server.thread, l4::ThreadId::nil(), l4::Timeouts::never(), never_collected);
    CHECK(server.add(2, 2) == 4U);
}

void hooks() {
    const l4::Registers fault{{l4::page_fault::tag(l4::rights::read).raw, 5, 0}};
    l4::ipc(server.thread, l4::ThreadId::nil(), l4::Timeouts::never(), fault);
    CHECK(server.counts()->kernel_messages == 5);
    CHECK(server.set_alarm().has_value());
    l4::sleep(l4::Time::period(50'000));
    CHECK(server.counts()->timeouts == 1);
}

void deferred_replies() {
    static volatile bool answered = false;
    const auto notifier = task::Thread::start(
        [](void*) {
            while (!answered) {
                CHECK(server.note("later").has_value());
                l4::sleep(l4::Time::period(1000));
            }
        },
        nullptr);
    char buffer[16];
    CHECK(server.await(buffer) == "later");
    answered = true;
}

// Answers `add` with the tag that is its first argument, and `echo` with its bytes cut short.
[[noreturn]] void lie(void* /*argument*/) {
    static char buffer[64];
    for (;;) {
        l4::utcb().accept(l4::Acceptor::strings_only());
        l4::utcb().set_buffer(0, StringItem::make(buffer, sizeof buffer));
        const l4::Received request = l4::wait();
        l4::Utcb& utcb = l4::utcb();
        if (request.tag.label() == Labels::add) {
            utcb.mr[0] = utcb.mr[1];
        } else {
            utcb.mr[0] = Tag::make(0, 0, 2).raw;
            utcb.put(1, StringItem::make(buffer, std::min<Word>(utcb.string_item(1).length(), 13)));
        }
        l4::reply(request.from);
    }
}

void malformed_replies_and_nested_calls() {
    const Probe::Client liar{start(lie)};
    const Word not_found = idl::error_tag(Error::not_found).label();
    CHECK(gives(liar.add(Tag::make(not_found).raw, 0), Error::not_found));
    for (const Tag tag : {Tag::make(0), Tag::make(0, 2), Tag::make(1, 1), Tag::make(2),
                          Tag::make(not_found, 1), idl::error_tag(Error::server_gone)}) {
        CHECK(gives(liar.add(tag.raw, 0), Error::bad_message));
    }
    const probe::Triple triples[2] = {};
    probe::Triple buffer[4];
    CHECK(gives(liar.echo(triples, buffer), Error::bad_message));

    // The handler's own call takes the buffer registers, which the next request needs again.
    CHECK(server.relay(liar.thread, std::span(triples, 1)) == 1U);
    strings();
}

} // namespace

int main() {
    server.thread = *task::find("probe");
    for (const auto test : {scalars, nothing_stale_comes_back, strings, sequences, errors, mappings,
                            malformed_requests, failed_transfers, hooks, deferred_replies,
                            malformed_replies_and_nested_calls}) {
        test();
    }
    std::printf("%d failures\n", failures);
    return failures;
}
