// Cases run one after another on the root thread, at a priority above their children's.
//
// A pager thread maps the whole image, stacks included, into every space that faults on it. So a
// child in another space can use CHECK, and whatever its lambda captures.
#pragma once

#include <initializer_list>
#include <l4/ports.h>
#include <l4/sigma0.h>
#include <l4/syscalls.h>

namespace test {

using namespace l4;

struct Case {
    const char* name;
    void (*run)();
};

#define TEST(name)                                                                                 \
    void name();                                                                                   \
    [[gnu::used, gnu::section(".cases")]] constinit Case name##_case{#name, name};                 \
    void name()

#define CHECK(...) check(__VA_ARGS__, __FILE__ ": " #__VA_ARGS__)
void check(bool holds, const char* text);

inline constexpr Word root_priority = 200;
inline constexpr Time patience = Time::period(10'000'000);
inline constexpr Time moment = Time::period(2000);
inline constexpr Fpage kip_area = Fpage::make(0xBFF00000, page_bits);
inline constexpr Fpage utcb_area = Fpage::make(0xBF000000, 18);
inline constexpr ThreadId nobody = ThreadId::global(5000, 1);

/// The pager answers a fault at `lazy + n` with the page of `backing + n`.
inline constexpr Word lazy = 0x40000000;
inline constexpr Word backing_size = 2 << 20;
alignas(page_size) inline std::uint8_t backing[backing_size];
/// It never answers one here, or anywhere else outside the image.
inline constexpr Word hole = 0x50000000;

/// Those outside the image, since the case began.
struct Faults {
    Word count, address, access, instruction;
};
inline Faults faults;

inline ThreadId root() {
    return kip().root_task_id();
}

inline volatile Word& word_at(Word address) {
    return *reinterpret_cast<volatile Word*>(address);
}

/// Sends the words as untyped ones.
template <typename... Words>
Tag send_words(ThreadId to, Words... words) {
    const Registers message{{Tag::make(0, sizeof...(words)).raw, Word(words)...}};
    return ipc(to, ThreadId::nil(), Timeouts::never(), message).tag();
}

/// Sends a MapItem or a StringItem.
template <typename Item>
Tag send_item(ThreadId to, Item item) {
    utcb().mr[0] = Tag::make(0, 0, 2).raw;
    utcb().put(1, item);
    return send(to);
}

inline bool failed_with(Tag tag, IpcCode code, bool receiving, Word bytes_copied = 0) {
    return tag.failed() && utcb().error_code == IpcError::make(code, receiving, bytes_copied).raw;
}

enum Place : std::uint8_t { same_space, own_space };

/// Deleted when it goes out of scope.
class Thread {
public:
    Thread(Place place, void (*body)(void*), void* argument, Word space_flags = 0);
    Thread(const Thread&) = delete;
    ~Thread();

    /// Waits for its body to return.
    void join() const;
    /// Waits until it cannot run.
    ThreadState settle() const;

    const ThreadId id;
};

/// Runs a lambda, from the first time that the root thread blocks.
template <typename Body>
class Child : public Thread {
public:
    Child(Place place, Body body)
        : Thread(
              place, [](void* stored) { (*static_cast<Body*>(stored))(); }, &body_),
          body_(body) {}

private:
    Body body_;
};

} // namespace test
