// The memory functions, a word at a time and without SSE, so that copying never makes the kernel
// switch floating-point state. Short runs use overlapping words and no loop over bytes; long ones
// use `rep`, which moves a word for one instruction but is slow to start.
//
// An emulator runs each turn of a `rep` as a block of its own, so there the longest are unrolled.
#include <pc/emulator.h>

#include <cstddef>
#include <cstdint>

namespace libc {
extern bool is_emulated; // for tests to set
bool is_emulated = pc::is_emulated();
} // namespace libc

namespace {

using Word = std::uint64_t;
constexpr std::size_t word = sizeof(Word);
constexpr std::size_t short_run = 4 * word;
constexpr std::size_t long_run = 64 * word;
constexpr Word each_byte = 0x0101010101010101;

template <typename T = Word>
T load(const char* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

template <typename T>
void store(char* to, T value) {
    __builtin_memcpy(to, &value, sizeof value);
}

// Zero if no byte is. Otherwise its lowest bit lies in the first such byte.
constexpr Word zero_bytes(Word bytes) {
    return (bytes - each_byte) & ~bytes & (each_byte << 7);
}

// Moves between one and two T's.
template <typename T>
void move_ends(char* to, const char* from, std::size_t size) {
    const T first = load<T>(from);
    const T last = load<T>(from + size - sizeof(T));
    store(to, first);
    store(to + size - sizeof(T), last);
}

// Loads everything before it stores anything, so the ranges may overlap.
[[gnu::always_inline]] inline void move_short(char* to, const char* from, std::size_t size) {
    if (size > 2 * word) {
        const Word second = load(from + word);
        const Word third = load(from + size - 2 * word);
        move_ends<Word>(to, from, size);
        store(to + word, second);
        store(to + size - 2 * word, third);
    } else if (size >= word) {
        move_ends<Word>(to, from, size);
    } else if (size >= 4) {
        move_ends<std::uint32_t>(to, from, size);
    } else if (size >= 2) {
        move_ends<std::uint16_t>(to, from, size);
    } else if (size == 1) {
        *to = *from;
    }
}

// Safe when `to` lies below `from`.
[[gnu::always_inline]] inline void move_words(char* to, const char* from, std::size_t size) {
    char* const tail = to + size - word;
    const Word last = load(from + size - word);
    std::size_t words = (size - 1) / word;
    asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
    store(tail, last);
}

// NOLINTNEXTLINE(*-non-const-parameter)
[[gnu::noinline]] void move_runs(char* to, const char* from, std::size_t runs) {
    asm volatile("1: .rept 64; movsq; .endr; dec %2; jnz 1b"
                 : "+D"(to), "+S"(from), "+r"(runs)
                 :
                 : "memory", "cc");
}

// QEMU's TLB is direct-mapped, so a copy between pages whose numbers agree in their low bits misses
// at every word. It has 64 entries, and more while large copies go on.
bool pages_collide(const char* to, const char* from, std::size_t size) {
    constexpr Word page = 4096;
    const Word reach = (size < 16 * page ? 64 : 256) * page;
    const Word distance = reinterpret_cast<Word>(to) - reinterpret_cast<Word>(from) + page;
    return distance % reach < 2 * page && distance >= 2 * page;
}

[[gnu::noinline]] void move_unrolled(char* to, const char* from, std::size_t size) {
    const std::size_t whole = size - size % long_run;
    if (pages_collide(to, from, size)) [[unlikely]] {
        char run[long_run];
        for (std::size_t done = 0; done < whole; done += long_run) {
            move_runs(run, from + done, 1);
            move_runs(to + done, run, 1);
        }
    } else {
        move_runs(to, from, size / long_run);
    }
    if (size - whole > short_run) {
        move_words(to + whole, from + whole, size - whole);
    } else {
        move_short(to + whole, from + whole, size - whole);
    }
}

// Safe when `to` lies below `from`.
[[gnu::always_inline]] inline void move_up(char* to, const char* from, std::size_t size) {
    if (size >= long_run && libc::is_emulated) {
        move_unrolled(to, from, size);
    } else {
        move_words(to, from, size);
    }
}

// Safe when `to` lies above `from`. A loop, because `rep` is slow downwards.
void move_down(char* to, const char* from, std::size_t size) {
    for (; size > short_run; size -= 2 * word) {
        move_ends<Word>(to + size - 2 * word, from + size - 2 * word, 2 * word);
    }
    move_short(to, from, size);
}

// How many bytes at the start of `text` are all in `set`, or all not in it.
std::size_t span(const char* text, const char* set, bool is_in) {
    Word members[256 / 64] = {is_in ? 0U : 1U}; // The NUL always ends it.
    for (; *set != '\0'; ++set) {
        members[std::uint8_t(*set) / 64] |= Word{1} << std::uint8_t(*set) % 64;
    }
    const char* at = text;
    while ((members[std::uint8_t(*at) / 64] >> std::uint8_t(*at) % 64 & 1) == Word(is_in)) {
        ++at;
    }
    return std::size_t(at - text);
}

} // namespace

extern "C" {

void* memcpy(void* __restrict to, const void* __restrict from, std::size_t size) {
    if (size <= short_run) {
        move_short(static_cast<char*>(to), static_cast<const char*>(from), size);
    } else {
        move_up(static_cast<char*>(to), static_cast<const char*>(from), size);
    }
    return to;
}

void* memmove(void* to, const void* from, std::size_t size) {
    const auto distance =
        reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
    if (size > short_run && distance >= size) {
        move_up(static_cast<char*>(to), static_cast<const char*>(from), size);
    } else {
        move_down(static_cast<char*>(to), static_cast<const char*>(from), size);
    }
    return to;
}

void* memset(void* start, int byte, std::size_t size) {
    char* to = static_cast<char*>(start);
    const Word pattern = each_byte * static_cast<unsigned char>(byte);
    if (size >= word) {
        store(to + size - word, pattern);
        for (; size > long_run && libc::is_emulated; to += long_run, size -= long_run) {
#pragma GCC unroll 64
            for (std::size_t at = 0; at < long_run; at += word) {
                store(to + at, pattern);
            }
        }
        std::size_t words = (size - 1) / word;
        asm volatile("rep stosq" : "+D"(to), "+c"(words) : "a"(pattern) : "memory");
    } else if (size >= 4) {
        store(to, static_cast<std::uint32_t>(pattern));
        store(to + size - 4, static_cast<std::uint32_t>(pattern));
    } else if (size > 0) {
        to[0] = to[size / 2] = to[size - 1] = static_cast<char>(byte);
    }
    return start;
}

int memcmp(const void* left, const void* right, std::size_t size) {
    const char* const a = static_cast<const char*>(left);
    const char* const b = static_cast<const char*>(right);
    std::size_t at = 0;
    for (; at + word <= size; at += word) {
        if (load(a + at) != load(b + at)) {
            return __builtin_bswap64(load(a + at)) < __builtin_bswap64(load(b + at)) ? -1 : 1;
        }
    }
    for (; at < size; ++at) {
        if (a[at] != b[at]) {
            return static_cast<unsigned char>(a[at]) - static_cast<unsigned char>(b[at]);
        }
    }
    return 0;
}

// Reads only aligned words, so it never touches a page beyond the byte that it finds.
void* memchr(const void* start, int byte, std::size_t size) {
    if (size == 0) {
        return nullptr;
    }
    const auto first = reinterpret_cast<std::uintptr_t>(start);
    const std::uintptr_t last = first + (size - 1) < first ? UINTPTR_MAX : first + (size - 1);
    const Word pattern = each_byte * static_cast<unsigned char>(byte);
    std::uintptr_t at = first & ~(word - 1);
    Word bytes =
        (load(reinterpret_cast<const char*>(at)) ^ pattern) | ((Word{1} << (8 * first % 64)) - 1);
    while (zero_bytes(bytes) == 0) {
        at += word;
        if (at > last) {
            return nullptr;
        }
        bytes = load(reinterpret_cast<const char*>(at)) ^ pattern;
    }
    at += static_cast<unsigned>(__builtin_ctzll(zero_bytes(bytes))) / 8;
    return at <= last ? reinterpret_cast<void*>(at) : nullptr;
}

// Reads only aligned words, so it never touches a page that the string does not reach.
std::size_t strlen(const char* text) {
    const std::size_t skipped = reinterpret_cast<std::uintptr_t>(text) % word;
    const char* at = text - skipped;
    Word bytes = load(at) | ((Word{1} << (8 * skipped)) - 1);
    for (;;) {
        const Word zeros = zero_bytes(bytes);
        if (zeros != 0) {
            return static_cast<std::size_t>(at + __builtin_ctzll(zeros) / 8 - text);
        }
        at += word;
        bytes = load(at);
    }
}

std::size_t strspn(const char* text, const char* set) {
    return span(text, set, true);
}

// Most sets have a byte or two, such as a line's ends. Those are sought as strlen seeks the NUL.
std::size_t strcspn(const char* text, const char* set) {
    if (set[0] == '\0' || (set[1] != '\0' && set[2] != '\0')) {
        return span(text, set, false);
    }
    const Word first = each_byte * std::uint8_t(set[0]);
    const Word second = each_byte * std::uint8_t(set[1]);
    const std::size_t skipped = reinterpret_cast<std::uintptr_t>(text) % word;
    Word ignored = (Word{1} << (8 * skipped)) - 1;
    for (const char* at = text - skipped;; at += word, ignored = 0) {
        const Word bytes = load(at);
        const Word ends = zero_bytes(bytes | ignored) | zero_bytes((bytes ^ first) | ignored) |
                          zero_bytes((bytes ^ second) | ignored);
        if (ends != 0) {
            return static_cast<std::size_t>(at + __builtin_ctzll(ends) / 8 - text);
        }
    }
}

} // extern "C"
