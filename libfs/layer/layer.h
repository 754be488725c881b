// The layer kit (docs/extending/layers.md). A layer is a main() that gives serve() a handler
// for each operation that it cares about:
//
//     layer::serve([](layer::Remove&) { return fs::fail(fs::Error::access_denied); });
//
// A handler is chosen by its parameter's type, so there is no name to misspell unnoticed.
#pragma once

#include <task/task.h>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"
#include "libfs/layer/hooks.h"
#include "libfs/server/options.h"

namespace layer {
namespace detail {

struct NoState {};

template <typename Handler, typename Call, typename State>
constexpr bool handles = std::is_invocable_v<Handler&, Call&> ||
                         (has_state<Call> && std::is_invocable_v<Handler&, Call&, State&>);

template <typename Call, typename State, typename... Handlers>
constexpr int handlers_of = (0 + ... + int{handles<Handlers, Call, State>});

template <typename State, typename... Handlers>
constexpr fs::Rights passing_routes() {
    constexpr bool reads = handlers_of<Read, State, Handlers...> != 0;
    constexpr bool writes = handlers_of<Write, State, Handlers...> != 0;
    constexpr bool describes = handlers_of<Describe, State, Handlers...> != 0 ||
                               handlers_of<DescribeVolume, State, Handlers...> != 0;
    // A write route can be read through, and a client that knows the size from below never asks
    // for bytes behind it. So no route passes a layer that handles reads.
    if (reads) {
        return 0;
    }
    return protocol::right_read | (writes ? 0 : protocol::right_write) |
           (describes ? 0 : protocol::right_attributes);
}

template <typename Call, typename State, typename Handler>
typename Call::Result invoke(void* erased, Call& call, [[maybe_unused]] void* state) {
    Handler& handler = *static_cast<Handler*>(erased);
    const auto answer = [&] {
        if constexpr (std::is_invocable_v<Handler&, Call&>) {
            return handler(call);
        } else {
            return handler(call, *static_cast<State*>(state));
        }
    };
    using Answer = decltype(answer());
    // Returning nothing is no success: such a handler has most likely dropped an error.
    constexpr bool is_value =
        std::is_same_v<Answer, typename Call::Result::value_type> && !std::is_void_v<Answer>;
    static_assert(is_value || std::is_same_v<Answer, typename Call::Result> ||
                      std::is_same_v<Answer, std::unexpected<fs::Error>>,
                  "a handler must return its operation's Result, as pass() does");
    return answer();
}

template <typename Body, typename State, typename Handler>
fs::Result<void> invoke_on(void* erased, Other& other, void* state) {
    const auto pass = [&](On<Body>&) { return other.pass(); };
    On<Body> call{{other.app, other.path, pass}, other.new_path, *other.call.as<Body>()};
    return invoke<On<Body>, State, Handler>(erased, call, state);
}

template <typename State, typename Handler, typename... Calls, typename... Bodies>
void install(Hooks& hooks, Handler& handler, Operations<Calls...> /*all*/,
             Operations<On<Bodies>...> /*relayed*/) {
    static_assert((int{handles<Handler, Calls, State>} + ...) +
                          (int{handles<Handler, On<Bodies>, State>} + ...) ==
                      1,
                  "a handler must take a reference to one operation, such as layer::Open&, and "
                  "may then take the State& of serve<State> if the operation is on an open file");
    const auto offer = [&]<typename Call>(Hook<Call>& hook) {
        if constexpr (handles<Handler, Call, State>) {
            hook = {&handler, invoke<Call, State, Handler>};
        }
    };
    const auto offer_on = [&]<typename Body>(std::type_identity<Body>) {
        if constexpr (handles<Handler, On<Body>, State>) {
            hooks.relayed[Body::operation.number] = {&handler, invoke_on<Body, State, Handler>};
            hooks.relayed_effects |= std::uint64_t{1} << Body::operation.effect;
        }
    };
    (offer(std::get<Hook<Calls>>(hooks.table)), ...);
    (offer_on(std::type_identity<Bodies>()), ...);
}

template <typename State, typename... Handlers, typename... Calls>
constexpr bool are_distinct(Operations<Calls...> /*all*/) {
    return ((handlers_of<Calls, State, Handlers...> <= 1) && ...);
}

} // namespace detail

// Calls `work` with the layer's own authority. Outside it, the servers below judge each name that a
// handler uses as if the handler's app had used it, even through the root that Start gave.
template <typename Work>
auto as_itself(Work work) {
    const fs::Acting acting(task::Principal::own);
    const fs::Creating creating({});
    return work();
}

// Answers requests for good, one at a time. Each open file or directory has a State, made before
// its Open and destroyed after its Close. What a handler captures is the layer's own state.
template <typename State = detail::NoState, typename... Handlers>
[[noreturn]] void serve(Handlers... handlers) {
    static_assert(detail::are_distinct<State, Handlers...>(detail::AllOperations{}) &&
                      detail::are_distinct<State, Handlers...>(detail::AllRelayed{}),
                  "two handlers take the same operation");
    constexpr fs::Rights routes = detail::passing_routes<State, Handlers...>();

    constexpr bool redirects = detail::handlers_of<Redirect, State, Handlers...> != 0;
    static_assert(redirects || detail::handlers_of<AddNames, State, Handlers...> == 0,
                  "a layer that adds names needs a Redirect handler, to say where they are");

    // An ELF note for `baklava check`: owner "Baklava", type 1, and the routes that pass, with
    // bit 8 set if the layer redirects.
    asm(".pushsection .note.baklava, \"a\", @note\n"
        ".balign 4\n.long 8, 4, 1\n.asciz \"Baklava\"\n.long %c0\n"
        ".popsection" ::"i"(routes | (redirects ? 1 << 8 : 0)));

    detail::Hooks hooks{.routes = routes};
    if constexpr (!std::is_same_v<State, detail::NoState>) {
        hooks.make_state = []() -> std::shared_ptr<void> { return std::make_shared<State>(); };
    }
    (detail::install<State>(hooks, handlers, detail::AllOperations{}, detail::AllRelayed{}), ...);
    detail::serve(hooks);
}

} // namespace layer
