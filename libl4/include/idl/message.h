// A message as generated code builds and reads it. Every position is a template argument, so that
// MR0-7 stay in the processor's registers and only longer messages touch the UTCB.
#pragma once

#include <l4/ipc.h>
#include <protocol/errors.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace idl {

using l4::Word;

// Whether the first NUL of `text` is at `size`. Every path passes here, so it goes by words.
[[nodiscard]] inline bool ends_at(const char* text, std::size_t size) {
    constexpr Word ones = ~Word{0} / 0xff;
    const auto zeros_at = [text](std::size_t at) {
        Word word = 0;
        __builtin_memcpy(&word, text + at, sizeof word);
        return (word - ones) & ~word & ones << 7;
    };
    Word zeros = size < sizeof(Word) ? 0 : zeros_at(size - sizeof(Word));
    std::size_t at = 0;
    for (; at + sizeof(Word) < size; at += sizeof(Word)) {
        zeros |= zeros_at(at);
    }
    for (; size < sizeof(Word) && at < size; ++at) {
        zeros |= text[at] == '\0' ? 1 : 0;
    }
    return zeros == 0 && text[size] == '\0';
}
using protocol::Error;
using protocol::Result;

// Servers never wait for a page fault in a string, their own or a client's. So each side touches
// the pages of a string, and of a buffer, before the kernel copies.
template <typename Byte>
[[gnu::always_inline]] inline void touch(std::span<Byte> bytes) {
    constexpr Word page_mask = 4095;
    const auto start = reinterpret_cast<Word>(bytes.data());
    for (Word at = start; at < start + bytes.size(); at = (at | page_mask) + 1) {
        if constexpr (std::is_const_v<Byte>) {
            asm volatile("cmpb $0, (%0)" : : "r"(at) : "cc");
        } else {
            asm volatile("orb $0, (%0)" : : "r"(at) : "cc");
        }
    }
}

// Copies `text` to `room`, and gives the copy with its NUL.
inline std::span<const std::byte> terminate(std::string_view text, char* room) {
    room[text.copy(room, text.size())] = '\0';
    return std::as_bytes(std::span(room, text.size() + 1));
}

class Message {
public:
    [[nodiscard]] l4::Tag tag() const { return registers_.tag(); }

    // False if the IPC failed, or the message was sent in another thread's name.
    [[nodiscard]] bool has_tag(l4::Tag expected) const {
        constexpr Word redirected_or_remote = Word{3} << 13;
        return (tag().raw & ~redirected_or_remote) == expected.raw;
    }

    // A kernel may hand all of MR0-7 over, whatever the tag counts, so the unused ones are zero.
    [[gnu::always_inline]] void clear() { registers_ = {}; }

    // Sends this message, and becomes the one received. Gives its sender.
    [[gnu::always_inline]] l4::ThreadId exchange(l4::ThreadId to, l4::ThreadId from,
                                                 l4::Timeouts timeouts) {
        const l4::IpcResult result = l4::ipc(to, from, timeouts, registers_);
        registers_ = result.message;
        return result.from;
    }

    [[gnu::always_inline]] void store_in_utcb() const { registers_.store(l4::utcb()); }

    template <unsigned Index>
    [[nodiscard, gnu::always_inline]] Word word() const {
        if constexpr (Index < l4::register_message_words) {
            return registers_.mr[Index];
        } else {
            return l4::utcb().mr[Index];
        }
    }

    template <unsigned Index>
    [[gnu::always_inline]] void set(Word value) {
        if constexpr (Index < l4::register_message_words) {
            registers_.mr[Index] = value;
        } else {
            l4::utcb().mr[Index] = value;
        }
    }

    // Offsets are in bytes from MR1. A word that the value fills only in part must be zero.
    template <std::size_t Offset, typename T>
    [[gnu::always_inline]] void put(const T& value) {
        using Place = Placement<Offset, sizeof(T)>;
        const auto* bytes = reinterpret_cast<const std::byte*>(&value);
        put_words<Place>(bytes, std::make_index_sequence<Place::single_words>{});
        if constexpr (Place::block_bytes != 0) {
            __builtin_memcpy(&l4::utcb().mr[Place::first + Place::single_words],
                             bytes + sizeof(T) - Place::block_bytes, Place::block_bytes);
        }
    }

    template <std::size_t Offset, typename T>
    [[nodiscard, gnu::always_inline]] T get() const {
        if constexpr (std::is_same_v<T, bool>) {
            return get<Offset, unsigned char>() != 0;
        } else {
            using Place = Placement<Offset, sizeof(T)>;
            T value;
            auto* bytes = reinterpret_cast<std::byte*>(&value);
            get_words<Place>(bytes, std::make_index_sequence<Place::single_words>{});
            if constexpr (Place::block_bytes != 0) {
                __builtin_memcpy(bytes + sizeof(T) - Place::block_bytes,
                                 &l4::utcb().mr[Place::first + Place::single_words],
                                 Place::block_bytes);
            }
            return value;
        }
    }

    template <unsigned Index, bool More>
    [[gnu::always_inline]] void put_string(std::span<const std::byte> bytes) {
        touch(bytes);
        const auto item = l4::StringItem::make(bytes.data(), bytes.size(), More);
        set<Index>(item.header);
        set<Index + 1>(item.address);
    }

    template <unsigned Index, typename T, std::size_t Bound>
    [[nodiscard, gnu::always_inline]] bool holds_sequence() const {
        const l4::StringItem item{word<Index>()};
        return item.is_simple() && item.length() <= Bound * sizeof(T) &&
               item.length() % sizeof(T) == 0;
    }

    template <unsigned Index, std::size_t Bound>
    [[nodiscard, gnu::always_inline]] bool holds_text(const void* buffer) const {
        if (!holds_sequence<Index, char, Bound + 1>() || length<Index>() == 0) {
            return false;
        }
        return ends_at(static_cast<const char*>(buffer), length<Index>() - 1);
    }

    // A received item has the sender's address in it. The bytes are in the receiver's `buffer`.
    template <unsigned Index, typename T>
    [[nodiscard, gnu::always_inline]] std::span<const T> sequence(const void* buffer) const {
        return {static_cast<const T*>(buffer), length<Index>() / sizeof(T)};
    }

    template <unsigned Index>
    [[nodiscard, gnu::always_inline]] std::string_view text(const void* buffer) const {
        return {static_cast<const char*>(buffer), length<Index>() - 1};
    }

    template <unsigned Index>
    [[gnu::always_inline]] void put_map(l4::MapItem item) {
        set<Index>(item.header);
        set<Index + 1>(item.fpage.raw);
    }

    template <unsigned Index>
    [[nodiscard, gnu::always_inline]] l4::MapItem map() const {
        return {word<Index>(), {word<Index + 1>()}};
    }

    template <unsigned Index>
    [[nodiscard, gnu::always_inline]] bool holds_map() const {
        return map<Index>().is_map();
    }

private:
    // The words that a value covers. They move one by one, but for a long run in the UTCB.
    template <std::size_t Offset, std::size_t Size>
    struct Placement {
        static constexpr std::size_t first = 1 + Offset / sizeof(Word);
        static constexpr std::size_t skip = Offset % sizeof(Word);
        static constexpr std::size_t words = (skip + Size + sizeof(Word) - 1) / sizeof(Word);
        static constexpr bool whole = skip == 0 && Size % sizeof(Word) == 0;
        static constexpr std::size_t in_registers =
            first < l4::register_message_words ? l4::register_message_words - first : 0;
        static constexpr std::size_t single_words = whole && words > 16 ? in_registers : words;
        static constexpr std::size_t block_bytes = (words - single_words) * sizeof(Word);

        // The value's bytes [start(i), start(i + 1)) lie in its word i, from byte shift(i) on.
        static constexpr std::size_t shift(std::size_t i) { return i == 0 ? skip : 0; }
        static constexpr std::size_t start(std::size_t i) {
            const std::size_t at = i * sizeof(Word) + shift(i) - skip;
            return at < Size ? at : Size;
        }
    };

    template <typename Place, std::size_t I>
    [[gnu::always_inline]] void put_word(const std::byte* bytes) {
        Word piece = 0;
        __builtin_memcpy(&piece, bytes + Place::start(I), Place::start(I + 1) - Place::start(I));
        if constexpr (!Place::whole) {
            piece = piece << 8 * Place::shift(I) | word<Place::first + I>();
        }
        set<Place::first + I>(piece);
    }

    template <typename Place, std::size_t I>
    [[gnu::always_inline]] void get_word(std::byte* bytes) const {
        const Word piece = word<Place::first + I>() >> 8 * Place::shift(I);
        __builtin_memcpy(bytes + Place::start(I), &piece, Place::start(I + 1) - Place::start(I));
    }

    template <typename Place, std::size_t... I>
    [[gnu::always_inline]] void put_words([[maybe_unused]] const std::byte* bytes,
                                          std::index_sequence<I...> /*words*/) {
        (put_word<Place, I>(bytes), ...);
    }

    template <typename Place, std::size_t... I>
    [[gnu::always_inline]] void get_words([[maybe_unused]] std::byte* bytes,
                                          std::index_sequence<I...> /*words*/) const {
        (get_word<Place, I>(bytes), ...);
    }

    template <unsigned Index>
    [[nodiscard, gnu::always_inline]] std::size_t length() const {
        return l4::StringItem{word<Index>()}.length();
    }

    l4::Registers registers_{};
};

// A reply's label is 0 for success, and this for an exception.
constexpr l4::Tag error_tag(Error error) {
    return l4::Tag::make(2 + (Word{std::to_underlying(error)} << 8));
}

constexpr bool travels(Word error_number) {
    return error_number >= 1 && error_number <= protocol::last_error_number;
}

} // namespace idl
