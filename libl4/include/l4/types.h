// The value types of the L4 X.2 interface on amd64. Plain C++, so it also compiles for the host.
#pragma once

#include <cstdint>

namespace l4 {

using Word = std::uint64_t;

inline constexpr unsigned page_bits = 12;
inline constexpr Word page_size = Word{1} << page_bits;
inline constexpr unsigned message_register_count = 64; // MR0, the tag, included
inline constexpr unsigned buffer_register_count = 33;  // BR0, the acceptor, included

/// The `count` bits of `word` from bit `first` up.
constexpr Word bit_field(Word word, unsigned first, unsigned count) {
    return (word >> first) & ((Word{1} << count) - 1);
}

/// A global ID (number and version), or a local one (the address of the thread's MR0).
struct ThreadId {
    Word raw = 0;

    static constexpr ThreadId nil() { return {0}; }
    static constexpr ThreadId any() { return {~Word{0}}; }
    static constexpr ThreadId any_local() { return {~Word{63}}; }
    /// The low six bits of `version` must not all be zero.
    static constexpr ThreadId global(Word number, Word version) {
        return {number << 32 | bit_field(version, 0, 32)};
    }
    static constexpr ThreadId interrupt(Word line) { return global(line, 1); }

    [[nodiscard]] constexpr Word number() const { return raw >> 32; }
    [[nodiscard]] constexpr Word version() const { return bit_field(raw, 0, 32); }
    [[nodiscard]] constexpr bool is_nil() const { return raw == 0; }
    [[nodiscard]] constexpr bool is_global() const { return (raw & 63) != 0; }
    [[nodiscard]] constexpr bool is_local() const { return !is_nil() && !is_global(); }
    constexpr bool operator==(const ThreadId&) const = default;
};

/// The rights of an fpage, the access of a page fault, and the status that Unmap returns.
namespace rights {
inline constexpr Word none = 0;
inline constexpr Word execute = 1;
inline constexpr Word write = 2;
inline constexpr Word read = 4;
inline constexpr Word read_write = read | write;
inline constexpr Word read_execute = read | execute;
inline constexpr Word all = read | write | execute;
} // namespace rights

/// A naturally aligned, power-of-two region of an address space, with rights.
struct Fpage {
    Word raw = 0;

    static constexpr Fpage nil() { return {0}; }
    static constexpr Fpage whole_space(Word access = rights::none) { return {0x10 | access}; }
    /// The region of 2^size_bits bytes that contains `address`.
    static constexpr Fpage make(Word address, unsigned size_bits, Word access = rights::none) {
        return {(address >> size_bits << size_bits) | Word{size_bits} << 4 | access};
    }
    /// The largest fpage of at most 2^limit_bits bytes that starts at `address` and fits in `size`.
    /// Both are multiples of the page size, and `size` is not zero.
    static constexpr Fpage largest(Word address, Word size, unsigned limit_bits,
                                   Word access = rights::none) {
        const auto aligned = unsigned(__builtin_ctzll(address | Word{1} << limit_bits));
        const auto fits = unsigned(63 - __builtin_clzll(size));
        return make(address, aligned < fits ? aligned : fits, access);
    }

    [[nodiscard]] constexpr bool is_nil() const { return (raw >> 4) == 0; }
    [[nodiscard]] constexpr bool is_whole_space() const { return (raw >> 4) == 1; }
    [[nodiscard]] constexpr unsigned size_bits() const { return unsigned(bit_field(raw, 4, 6)); }
    /// Meaningless for the nil and whole-space fpages.
    [[nodiscard]] constexpr Word size() const { return Word{1} << size_bits(); }
    [[nodiscard]] constexpr Word base() const { return raw & ~Word{1023} & ~(size() - 1); }
    [[nodiscard]] constexpr Word rights() const { return raw & rights::all; }
    [[nodiscard]] constexpr Fpage with_rights(Word access) const {
        return {(raw & ~rights::all) | access};
    }
    constexpr bool operator==(const Fpage&) const = default;
};

/// MR0: what a message holds, and whether the IPC failed.
struct Tag {
    Word raw = 0;

    static constexpr Word propagated_flag = Word{1} << 12;
    static constexpr Word error_flag = Word{1} << 15;

    static constexpr Tag make(Word label, Word untyped = 0, Word typed = 0) {
        return {label << 16 | typed << 6 | untyped};
    }

    [[nodiscard]] constexpr unsigned untyped() const { return unsigned(bit_field(raw, 0, 6)); }
    [[nodiscard]] constexpr unsigned typed() const { return unsigned(bit_field(raw, 6, 6)); }
    [[nodiscard]] constexpr Word label() const { return raw >> 16; }
    [[nodiscard]] constexpr bool failed() const { return (raw & error_flag) != 0; }
    [[nodiscard]] constexpr bool propagated() const { return (raw & propagated_flag) != 0; }
    /// Send in the name of the UTCB's `sender`.
    [[nodiscard]] constexpr Tag with_propagation() const { return {raw | propagated_flag}; }
    constexpr bool operator==(const Tag&) const = default;
};

/// Two typed words that map or grant an fpage.
struct MapItem {
    Word header = 0;
    Fpage fpage;

    /// `send_base` picks the position inside the larger of the fpage and the receive window.
    static constexpr MapItem map(Fpage page, Word send_base = 0) {
        return {(send_base & ~Word{1023}) | 8, page};
    }
    static constexpr MapItem grant(Fpage page, Word send_base = 0) {
        return {(send_base & ~Word{1023}) | 10, page};
    }

    [[nodiscard]] constexpr bool is_map() const { return (header & 14) == 8; }
    [[nodiscard]] constexpr bool is_grant() const { return (header & 14) == 10; }
    [[nodiscard]] constexpr Word send_base() const { return header & ~Word{1023}; }
};

/// Two typed words that send a string, or two buffer registers that receive one.
struct StringItem {
    Word header = 0;
    Word address = 0;

    static constexpr Word more_flag = 1;                 // another item or buffer follows
    static constexpr Word continued_flag = Word{1} << 9; // another header continues this string

    static constexpr StringItem make(Word address, Word length, bool more = false) {
        return {length << 10 | (more ? more_flag : 0), address};
    }
    static StringItem make(const void* data, Word length, bool more = false) {
        return make(reinterpret_cast<Word>(data), length, more);
    }

    [[nodiscard]] constexpr bool is_string() const { return (header & 8) == 0; }
    /// Of each piece.
    [[nodiscard]] constexpr Word length() const { return header >> 10; }
    /// How many addresses follow the header.
    [[nodiscard]] constexpr unsigned pieces() const {
        return unsigned(bit_field(header, 4, 5)) + 1;
    }
    [[nodiscard]] constexpr bool continued() const { return (header & continued_flag) != 0; }
    [[nodiscard]] constexpr bool more() const { return (header & more_flag) != 0; }
    /// One header and one address.
    [[nodiscard]] constexpr bool is_simple() const { return (header & 0x3F8) == 0; }
};

/// BR0: the typed items that a receiver takes.
struct Acceptor {
    Word raw = 0;

    static constexpr Acceptor make(Fpage window, bool strings = false) {
        return {(window.raw & ~Word{15}) | (strings ? 1 : 0)};
    }
    static constexpr Acceptor untyped_only() { return {0}; }
    static constexpr Acceptor strings_only() { return {1}; }

    [[nodiscard]] constexpr bool takes_strings() const { return (raw & 1) != 0; }
    [[nodiscard]] constexpr Fpage window() const { return {raw & ~Word{15}}; }
};

/// A period or a point in time: a 10-bit mantissa and an exponent, in microseconds.
struct Time {
    std::uint16_t raw = 0;

    static constexpr Time never() { return {0}; }
    static constexpr Time zero() { return {0x400}; }
    /// Rounds up. More than can be encoded (about 25 days) is `never`.
    static constexpr Time period(Word microseconds) {
        if (microseconds == 0) {
            return zero();
        }
        for (unsigned exponent = 0; exponent < 32; ++exponent) {
            const Word mantissa = ((microseconds - 1) >> exponent) + 1;
            if (mantissa < 1024) {
                return {std::uint16_t(exponent << 10 | mantissa)};
            }
        }
        return never();
    }
    /// The clock value `at`, rounded up; `zero` if it has passed. One more than about 33 s ahead
    /// becomes a period. Pistachio has no time points.
    static constexpr Time point(Word at, Word now) {
        if (at <= now) {
            return zero();
        }
        for (unsigned exponent = 0; exponent < 16; ++exponent) {
            const Word units = ((at - 1) >> exponent) + 1;
            if (units - (now >> exponent) < 1024) {
                return {std::uint16_t(0x8000 | exponent << 11 | bit_field(units, 0, 11))};
            }
        }
        return period(at - now);
    }

    [[nodiscard]] constexpr bool is_never() const { return raw == 0; }
    [[nodiscard]] constexpr bool is_point() const { return (raw & 0x8000) != 0; }
    /// A period of no length, whatever its exponent.
    [[nodiscard]] constexpr bool is_zero() const { return raw != 0 && (raw & 0x83FF) == 0; }
    /// The clock value at which this runs out; all ones for `never`.
    [[nodiscard]] constexpr Word deadline(Word now) const {
        if (is_never()) {
            return ~Word{0};
        }
        const Word mantissa = bit_field(raw, 0, 10);
        if (!is_point()) {
            return now + (mantissa << bit_field(raw, 10, 5));
        }
        // The carry bit is the parity of the 1024-unit epoch that the point lies in. A point is
        // never made more than 1023 units ahead, so one that seems to be has passed.
        const Word exponent = bit_field(raw, 11, 4);
        const Word units = now >> exponent;
        const Word ahead = bit_field(bit_field(raw, 0, 11) - units, 0, 11);
        return ahead < 1024 ? (units + ahead) << exponent : now;
    }
    constexpr bool operator==(const Time&) const = default;
};

/// The timeouts of an IPC, and the layout of XferTimeouts.
struct Timeouts {
    Word raw = 0;

    static constexpr Timeouts make(Time send, Time receive) {
        return {Word{send.raw} << 16 | receive.raw};
    }
    static constexpr Timeouts never() { return {0}; }
    static constexpr Timeouts zero() { return make(Time::zero(), Time::zero()); }
    /// A server's: never wait for the client, wait for ever for the next request.
    static constexpr Timeouts reply() { return make(Time::zero(), Time::never()); }

    [[nodiscard]] constexpr Time send() const { return {std::uint16_t(raw >> 16)}; }
    [[nodiscard]] constexpr Time receive() const { return {std::uint16_t(raw)}; }
};

enum class IpcCode : std::uint8_t {
    none = 0,
    timeout = 1,
    no_partner = 2,
    cancelled = 3,
    overflow = 4,
    own_transfer_timeout = 5,
    partner_transfer_timeout = 6,
    aborted = 7,
};

/// ErrorCode after an IPC whose tag says `failed()`.
struct IpcError {
    Word raw = 0;

    static constexpr IpcError make(IpcCode code, bool receiving, Word bytes_copied = 0) {
        return {bytes_copied << 4 | Word(code) << 1 | (receiving ? 1 : 0)};
    }

    [[nodiscard]] constexpr bool in_receive_phase() const { return (raw & 1) != 0; }
    [[nodiscard]] constexpr IpcCode code() const { return IpcCode(bit_field(raw, 1, 3)); }
    [[nodiscard]] constexpr Word bytes_copied() const { return raw >> 4; }
};

/// ErrorCode after any other system call.
enum class Error : std::uint8_t {
    none = 0,
    no_privilege = 1,
    bad_thread = 2,
    bad_space = 3,
    bad_scheduler = 4,
    bad_parameter = 5,
    bad_utcb_area = 6,
    bad_kip_area = 7,
    no_memory = 8,
};

} // namespace l4
