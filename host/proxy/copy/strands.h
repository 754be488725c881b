// Keeps many requests in flight, although the code that copies a file reads from top to bottom.
//
// A strand is a stack of its own, on the proxy's one thread. It runs until it waits, and then the
// next one has its turn. The first strand walks a tree, and queues work for the others.
//
// Small files keep the guest busy, and large ones the host. So each size has a lane of its own,
// and the walk runs far enough ahead to find work for both processors.
#pragma once

#include <ucontext.h>

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <optional>

#include "host/proxy/system/system.h"

namespace proxy::copy {

class Strands {
public:
    using Work = std::function<void()>;
    using Condition = std::function<bool()>;

    // `serve` does what has to be done now, and then brings answers in until the condition holds.
    // With `keeps_turns` no strand is passed over because its answer is late. So the order of the
    // requests depends on nothing but the answers, and never on when those arrive.
    Strands(std::function<void(const Condition&)> serve, bool keeps_turns)
        : serve_(std::move(serve)), keeps_turns_(keeps_turns) {}

    // Runs the first strand, and all that it queues, to their ends. None may throw.
    void run(Work first);

    // These two are for the first strand. `size` is that of the file.
    void queue(std::uint64_t size, Work work);
    void wait_for_others() {
        wait_until([this] { return unfinished_ == 1; });
    }

    // For something that another strand brings about.
    void wait_until(const Condition& condition);
    void yield();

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
    struct Lane {
        std::uint64_t largest; // of its files
        unsigned width;
        std::deque<Work> queued;
    };

    struct Strand {
        Strand(std::deque<Work>& queued, std::size_t stack_bytes);
        Strand(const Strand&) = delete;
        Strand& operator=(const Strand&) = delete;
        ~Strand();

        [[nodiscard]] bool is_ready() const {
            return awaited != nullptr ? (*awaited)() : !queued.empty();
        }

        std::deque<Work>& queued;
        fs::Bytes stack;
        ucontext_t context{};
        const Condition* awaited = nullptr; // null while it has no work
        bool awaits_answer = false;
    };

    static void enter();
    void suspend(const Condition& condition, bool is_answer);

    std::function<void(const Condition&)> serve_;
    const bool keeps_turns_;
    // More small files would push each other out of the tree's read-ahead. The largest go one by
    // one, so that neither disk has to seek between them.
    std::array<Lane, 3> lanes_{{{256 << 10, 12}, {32 << 20, 3}, {UINT64_MAX, 1}}};
    std::list<Strand> strands_;
    Strand* current_ = nullptr;
    ucontext_t scheduler_{};
    fs::ConstBytes scheduler_stack_;
    std::size_t unfinished_ = 0; // all work that is queued or begun
};

} // namespace proxy::copy
