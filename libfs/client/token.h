// Tokens, by which servers know a request that is repeated after a restart: idl/file_types.idl.
#pragma once

#include <protocol/transfer.h>

#include "libfs/common/types.h"

namespace fs {

class Token {
public:
    static constexpr std::uint64_t flag_bits = 0xff; // never set in a token

    constexpr Token() = default;

    // From open's flags or a write's offset too. It is empty if the word has none.
    static constexpr Token in(std::uint64_t word) {
        return Token((word & present) != 0 ? word & ~flag_bits : 0);
    }

    // For a request that this task is about to make: the token of the one that it serves, if any.
    [[nodiscard]] static Token next();
    [[nodiscard]] static Token next_for_append();

    // Set by a server that may repeat a request through several `on`, which can lead to one server.
    static inline bool has_branches = false;

    // The token for the part of a request that goes through `on`.
    [[nodiscard]] constexpr Token branch(std::size_t on) const {
        return Token(word_ ^ (on * 7 & step_mask) << step_shift);
    }

    // Says which request a server is at. Give an empty token afterwards.
    static void serve(Token token) {
        served_ = token.word_;
        appends_ = 0;
    }

    // Whether the request that this server is at may have been carried out below already. A layer
    // that would refuse it because of what it did then must pass it on instead.
    [[nodiscard]] static bool serving_retry() { return Token(served_).is_retry(); }

    [[nodiscard]] constexpr std::uint64_t word() const { return word_; }
    [[nodiscard]] constexpr bool empty() const { return word_ == 0; }
    [[nodiscard]] constexpr bool is_retry() const { return (word_ & retry) != 0; }
    [[nodiscard]] constexpr Token as_retry() const { return Token(empty() ? 0 : word_ | retry); }
    [[nodiscard]] constexpr std::uint64_t step() const { return word_ >> step_shift & step_mask; }
    [[nodiscard]] constexpr std::uint64_t slot() const { return word_ >> slot_shift & slot_mask; }

    // What all steps and attempts of a request share. Never 0.
    [[nodiscard]] constexpr std::uint64_t request() const {
        return word_ & ~(retry | step_mask << step_shift);
    }

private:
    static constexpr std::uint64_t present = std::uint64_t{1} << protocol::token_bit;
    static constexpr std::uint64_t retry = std::uint64_t{1} << protocol::token_retry_bit;
    static constexpr unsigned step_shift = 57;
    static constexpr std::uint64_t step_mask = 31;
    static constexpr unsigned slot_shift = 45;
    static constexpr std::uint64_t slot_mask = 4095;
    static constexpr unsigned sequence_shift = 8;

    constexpr explicit Token(std::uint64_t word) : word_(word) {}

    static inline std::uint64_t served_ = 0;
    static inline std::uint64_t appends_ = 0; // made for served_
    static inline std::uint64_t latest_ = 0;

    std::uint64_t word_ = 0;
};

// As a write's offset: the end of the file. A token there means the same.
constexpr Offset offset_append = (Offset{1} << protocol::token_bit) - 1;

constexpr bool is_append(Offset offset) {
    return offset >= offset_append;
}

} // namespace fs
