// Keeps many requests in flight, although the code that copies a file reads from top to bottom.
//
// A strand is a stack of its own, on the proxy's one thread. It runs until it waits. Strands go on
// in the order in which they began to wait, whichever answer comes first. So the order of their
// requests depends on nothing but the answers, and never on when those arrive.
#pragma once

#include <ucontext.h>

#include <functional>
#include <list>
#include <optional>

#include "host/proxy/system/system.h"

namespace proxy::copy {

class Strands {
public:
    using Work = std::function<void()>;
    using Condition = std::function<bool()>;

    // What the strands that run at once may weigh together.
    static constexpr std::uint64_t capacity = 32 << 20;

    // `serve` does what has to be done now, and then brings answers in until the condition holds.
    explicit Strands(std::function<void(const Condition&)> serve) : serve_(std::move(serve)) {}

    // Runs the first strand, and all that it starts, to their ends. None may throw.
    void run(Work first);

    // The rest is for strands to call. This waits until there is room for that weight.
    void start(std::uint64_t weight, Work work);

    // For something that another strand brings about.
    void wait_until(const Condition& condition);
    void wait_for_others() {
        wait_until([this] { return load_ == 0 && wanting_solitude_ == 0; });
    }
    // Waits for the other strands, and keeps new ones from starting until this one ends.
    void go_alone();

    // `ask` gets a function to call with the answer, at once or later.
    template <typename T = void>
    [[nodiscard]] Result<T> await(const auto& ask) {
        std::optional<Result<T>> answer;
        ask([&answer](const Result<T>& given) { answer.emplace(given); });
        if (!answer) {
            suspend([&answer] { return answer.has_value(); }, true);
        }
        return *std::move(answer);
    }

private:
    struct Strand {
        explicit Strand(std::size_t stack_bytes);
        Strand(const Strand&) = delete;
        Strand& operator=(const Strand&) = delete;
        ~Strand();

        fs::Bytes stack;
        ucontext_t context{};
        Work work; // until it begins
        std::uint64_t weight = 0;
        const Condition* awaited = nullptr; // null before it begins, and after its end
        bool awaits_answer = false;
    };

    static void enter();
    void add(std::uint64_t weight, Work work);
    void suspend(const Condition& condition, bool is_answer);

    std::function<void(const Condition&)> serve_;
    std::list<Strand> queue_;
    std::list<Strand> current_;
    std::list<Strand> spare_; // that have ended
    ucontext_t scheduler_{};
    fs::ConstBytes scheduler_stack_;
    std::uint64_t load_ = 0;
    unsigned wanting_solitude_ = 0;
};

} // namespace proxy::copy
