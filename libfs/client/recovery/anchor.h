// A handle's base capability, which outlives its server: a call that finds the server gone opens
// the file again, and is repeated. The manual's page on reopening says what that promises.
#pragma once

#include <optional>
#include <utility>

#include "libfs/client/capability.h"
#include "libfs/client/recovery/provenance.h"
#include "libfs/client/token.h"

namespace fs {

class Anchor {
public:
    // One call, across the deaths of its servers.
    struct Attempt {
        Token token{};                         // if it must not happen twice
        std::optional<std::uint64_t> losses{}; // the count when a server first took such a call
        unsigned crashes = 0;
    };

    Anchor() = default;
    Anchor(Anchor&& other) noexcept
        : id_(std::exchange(other.id_, {})),
          provenance_(std::exchange(other.provenance_, &Provenance::none)) {}
    Anchor& operator=(Anchor&&) = delete;

    // For one that holds nothing. Without a provenance of its own it can't be opened again.
    void hold(const FileId& id, Provenance& provenance = Provenance::none) {
        id_ = id;
        provenance_ = &provenance;
    }
    [[nodiscard]] Result<void> close();
    [[nodiscard]] FileId release();

    [[nodiscard]] const FileId& id() const { return id_; }
    [[nodiscard]] Provenance& provenance() const { return *provenance_; }
    [[nodiscard]] Connection* connection() const { return provenance_->connection; }

    // For a change of names that is about to be made through this handle.
    [[nodiscard]] Token next_token() const {
        const Token token = Token::next();
        return Token::has_branches && connection() != nullptr ? token.branch(connection()->on())
                                                              : token;
    }

    // Gives `call` the capability, until a server answers it.
    template <typename Call>
    [[gnu::always_inline]] auto persist(Attempt& attempt, Call call) const
        -> decltype(call(FileId())) {
        for (;;) {
            auto result = call(id_);
            if (result) [[likely]] {
                return result;
            }
            TRY(recover(result.error(), attempt));
        }
    }
    template <typename Call>
    [[gnu::always_inline]] auto persist(Call call) const {
        Attempt attempt;
        return persist(attempt, call);
    }

    // For a call that has just failed: success if it should be made again.
    [[nodiscard]] Result<void> recover(Error error, Attempt& attempt) const;

    // One of these comes before a change, so that no earlier death is taken for its loss. The
    // second is for one that only note_change() will follow.
    void expect_change() const {
        if (connection() != nullptr && connection()->is_bypassed() &&
            !connection()->has_changes()) {
            catch_up();
        }
    }
    void expect_change_of_file() const {
        if (!provenance_->state.changed) {
            expect_change();
        }
    }

    // For a call that went by a directory route, and has found its server gone: success if it may
    // be made again.
    [[nodiscard]] Result<void> outlive_route(Attempt& attempt) const;

    // Who is to hear if a change gets lost: this handle, or the next flush through its connection.
    void note_change() const { provenance_->state.changed = true; }
    void note_change_of_volume() const {
        if (connection() != nullptr) {
            connection()->note_change();
        }
    }

    // For an error that a change is about to give its caller, who thereby learns of any loss.
    [[gnu::cold]] std::unexpected<Error> report(Error error) const;
    [[nodiscard]] Result<void> flush() const;

private:
    [[nodiscard]] bool is_at_top() const {
        return task::slot_of(id_.server) == task::slot_of(provenance_->top.raw);
    }
    void catch_up() const;
    Result<void> await_successor(Attempt& attempt, bool taken) const;
    Result<void> reopen() const;
    Result<void> end_after_death(Error error) const;

    mutable FileId id_{}; // any call may find the server gone, and then replaces it
    Provenance* provenance_ = &Provenance::none;
};

inline FileId Anchor::release() {
    if (Provenance& from = *std::exchange(provenance_, &Provenance::none);
        from.connection != nullptr) {
        if (from.connection->is_root(from)) [[unlikely]] {
            from.connection->release_root(id_);
        }
        from.release();
    }
    return std::exchange(id_, {});
}

} // namespace fs
