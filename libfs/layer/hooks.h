// A layer's handlers with their types erased, so that the rest of the kit is compiled only once.
#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <type_traits>

#include "libfs/layer/operations.h"

namespace layer::detail {

template <typename... Calls>
struct Operations {
    template <template <typename> typename Each>
    using Tuple = std::tuple<Each<Calls>...>;
};

using AllOperations =
    Operations<Start, Open, Read, Write, Resize, SetTimes, Flush, Close, Describe, DescribeVolume,
               Lookup, List, MakeDirectory, Remove, Rename, Other, Redirect, AddNames>;

template <typename... Bodies>
using OperationsOn = Operations<On<Bodies>...>;
using AllRelayed = fs::call::All<OperationsOn>;

template <typename Call>
constexpr bool has_state =
    std::is_same_v<Call, Open> || std::is_same_v<Call, Read> || std::is_same_v<Call, Write> ||
    std::is_same_v<Call, Resize> || std::is_same_v<Call, SetTimes> || std::is_same_v<Call, Flush> ||
    std::is_same_v<Call, Close>;
template <typename Body>
constexpr bool has_state<On<Body>> = Body::operation.paths == 0;

template <typename Call>
struct Hook {
    void* handler = nullptr;
    typename Call::Result (*invoke)(void* handler, Call& call, void* state) = nullptr;
};

struct Hooks {
    AllOperations::Tuple<Hook> table;
    std::array<Hook<Other>, fs::call::count> relayed; // those of On<>, by the operation's number
    std::uint64_t relayed_effects = 0;                // a bit for the effect of each of those
    std::shared_ptr<void> (*make_state)() = nullptr;
    fs::Rights routes = 0; // those that pass

    // Any of them.
    template <typename... Calls>
    [[nodiscard]] bool has() const {
        return ((std::get<Hook<Calls>>(table).invoke != nullptr) || ...);
    }
    [[nodiscard]] bool has_effect(std::uint64_t effect) const {
        return (relayed_effects >> effect & 1) != 0;
    }

    template <typename Call>
    typename Call::Result run(Call&& call, void* state = nullptr) const {
        const auto& hook = std::get<Hook<Call>>(table);
        return hook.invoke != nullptr ? hook.invoke(hook.handler, call, state) : call.pass();
    }
};

[[noreturn]] void serve(const Hooks& hooks);

} // namespace layer::detail
