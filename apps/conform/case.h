// What a case is made of. A check that fails is noted with its `step`, what was expected and what
// came, and the case goes on unless it passes the error up.
#pragma once

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#include "apps/conform/target.h"

namespace conform {

using Body = Result<void> (*)(Target&);

struct Case {
    Case(std::string_view name, Need need, Body body);
};

// The case is reported as skipped, unless a check has failed.
[[nodiscard]] std::unexpected<Error> skip(std::string_view reason);

// Says what the case is at, for the failures that follow.
void during(std::string circumstances);

void unmet(std::string_view step, std::string_view expected, std::string_view got);
void equal(std::string_view step, std::uint64_t got, std::uint64_t expected);
void equal(std::string_view step, std::string_view got, std::string_view expected);
void same_bytes(std::string_view step, ConstBytes got, ConstBytes expected);
void one_of(std::string_view step, const Result<void>& got, std::initializer_list<Error> expected);

[[nodiscard]] std::string text(std::uint64_t number);
[[nodiscard]] std::string text(Error error); // as the IDL spells it

template <typename T>
[[nodiscard]] Result<T> must(std::string_view step, Result<T> result) {
    if (!result) {
        unmet(step, "success", text(result.error()));
    }
    return result;
}

template <typename T, typename... Errors>
void refused(std::string_view step, const Result<T>& result, Errors... expected) {
    one_of(step, result ? Result<void>() : fs::fail(result.error()), {expected...});
}

// Whether the volume of `file` has a protocol::volume_* flag.
[[nodiscard]] Result<bool> declares(const Handle& file, std::uint64_t feature);

// Whether the server that answers for `file` made up its identity, and so is no layer.
[[nodiscard]] bool keeps_volume(const Handle& file);

// Judges the first use of an operation of idl/calls.idl, which needs `feature` unless that is 0.
// If the server may refuse it and does, as the IDL says, the case is skipped.
[[nodiscard]] Result<void> offered(const Handle& file, std::uint64_t feature,
                                   const idl::Operation& operation, const Result<void>& outcome);
template <typename Call>
[[nodiscard]] Result<void> offered(const Handle& file, std::uint64_t feature,
                                   const Result<Call>& outcome) {
    return offered(file, feature, Call::operation,
                   outcome ? Result<void>() : fs::fail(outcome.error()));
}

// No stretch of it repeats nearby, and none of its bytes is 0.
[[nodiscard]] std::vector<std::byte> pattern(std::size_t size, unsigned seed = 0);

// These go to the server that `id` names, and never fall back to another.
[[nodiscard]] Result<std::size_t> peek(const FileId& id, Offset offset, Mode mode = Mode::string);
[[nodiscard]] Result<fs::Written> poke(const FileId& id, Offset offset, Mode mode = Mode::string);
[[nodiscard]] Result<std::size_t> read_at(const FileId& id, Offset offset, Bytes buffer, Mode mode);
[[nodiscard]] Result<std::size_t> write_at(const FileId& id, Offset offset, ConstBytes data,
                                           Mode mode);

// Up to `size` bytes as the base server gives them in string mode, which no route can touch. Every
// other way of reading is judged by this one.
[[nodiscard]] Result<std::vector<std::byte>> contents(const Handle& file, Offset offset,
                                                      std::size_t size);

// The modes that are a call to a server.
inline constexpr std::array call_modes{Mode::string, Mode::registers, Mode::fpage, Mode::window,
                                       Mode::ring};

} // namespace conform

#define MUST(step, ...) TRY(::conform::must(step, __VA_ARGS__))

#define CASE(name, need)                                                                           \
    static ::conform::Result<void> name(::conform::Target& target);                                \
    static const ::conform::Case name##_case(#name, ::conform::Need::need, name);                  \
    static ::conform::Result<void> name(::conform::Target& target)
