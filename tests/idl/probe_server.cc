// The server that probe_client.cc tries, in an address space of its own.
#include <idl/serve.h>
#include <l4/syscalls.h>
#include <protocol/probe.h>
#include <task/memory.h>

#include <array>
#include <numeric>

namespace {

using l4::ThreadId;
using l4::Word;
using probe::Probe;
using protocol::Result;
using Triples = std::span<const probe::Triple>;

alignas(l4::page_size) Word shared_page[l4::page_size / sizeof(Word)];

// Handlers are called on an object, whether they use it or not.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
class Handler {
public:
    explicit Handler(l4::Fpage window) : window_(window) {
        std::iota(octets_.begin(), octets_.end(), 0);
    }

    Result<Word> add(ThreadId /*caller*/, Word left, Word right) { return left + right; }

    Result<Probe::MirrorReply> mirror(ThreadId /*caller*/, char letter, std::int16_t small,
                                      const probe::Block& block, const probe::Triple& triple,
                                      const probe::Odd& odd, bool flag, ThreadId who) {
        return Probe::MirrorReply{letter, small, block, triple, odd, flag, who};
    }

    Result<Probe::SwapReply> swap(ThreadId /*caller*/, std::string_view first,
                                  std::string_view second) {
        return Probe::SwapReply{second, first};
    }

    Result<Triples> echo(ThreadId /*caller*/, Triples triples) { return triples; }

    Result<std::span<const std::byte>> fetch(ThreadId /*caller*/, Word length) {
        return std::as_bytes(std::span(octets_)).first(length);
    }

    Result<void> fail(ThreadId /*caller*/, Word number) {
        return std::unexpected(static_cast<protocol::Error>(number));
    }

    Result<Word> peek(ThreadId /*caller*/, l4::MapItem /*page*/) {
        return *reinterpret_cast<const volatile Word*>(window_.base());
    }

    Result<l4::MapItem> share(ThreadId /*caller*/) {
        shared_page[0] = 77;
        const auto address = reinterpret_cast<Word>(shared_page);
        return l4::MapItem::map(l4::Fpage::make(address, 12, l4::rights::read));
    }

    idl::Deferrable<std::string_view> await(ThreadId caller) {
        waiting_ = caller;
        return idl::deferred;
    }

    void note(ThreadId /*caller*/, std::string_view text) {
        ++counts_.notes;
        if (!waiting_.is_nil() && Probe::reply_await(waiting_, text)) {
            waiting_ = ThreadId::nil();
        }
    }

    Result<Word> relay(ThreadId /*caller*/, ThreadId helper, Triples triples) {
        probe::Triple buffer[4];
        const auto same = Probe::Client{helper}.echo(triples, buffer);
        return same ? same->size() : 0;
    }

    Result<void> set_alarm(ThreadId /*caller*/) {
        timeout_ = l4::Time::period(1000);
        return {};
    }

    Result<probe::Counts> counts(ThreadId /*caller*/) { return counts_; }

    void mapping_received() {
        ++counts_.mappings;
        l4::flush(window_.with_rights(l4::rights::all));
    }

    void unhandled(ThreadId /*caller*/, l4::Tag /*tag*/) {
        counts_.kernel_messages += l4::utcb().mr[1];
    }

    [[nodiscard]] l4::Time receive_timeout() const { return timeout_; }

    void timed_out() {
        ++counts_.timeouts;
        timeout_ = l4::Time::never();
    }

private:
    l4::Fpage window_;
    std::array<unsigned char, 9000> octets_{};
    probe::Counts counts_{};
    ThreadId waiting_ = ThreadId::nil();
    l4::Time timeout_ = l4::Time::never();
};
// NOLINTEND(readability-convert-member-functions-to-static)

std::byte buffers[idl::buffer_bytes<Probe> + 1];

} // namespace

int main() {
    const auto window = l4::Fpage::make(reinterpret_cast<Word>(task::reserve(1).data()), 12);
    Handler handler(window);
    idl::serve<Probe>(handler, {.window = window, .buffers = std::span(buffers).subspan(1)});
}
