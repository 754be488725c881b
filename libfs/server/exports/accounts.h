// What each app has made this server keep, so that none can use up the server's memory.
//
// Everything is priced in shares, of about half a KiB. An account has a fixed limit. Past a small
// allowance it also needs the app to have memory to spare, since the limits of many accounts in
// many servers can add up to more than the machine has.
#pragma once

#include <array>
#include <numeric>
#include <utility>

#include "libfs/common/types.h"

namespace fs {

class Accounts {
public:
    static constexpr Account count = 512;
    static constexpr std::size_t share_bytes = 512;

    // Asked whenever an account is about to pass a multiple of this.
    static constexpr std::size_t step = 2048;
    using MayGrow = bool (*)(Account account);

    Accounts(std::size_t limit, MayGrow may_grow) : limit_(limit), may_grow_(may_grow) {}

    [[nodiscard]] bool has_room(Account account, std::size_t shares) const {
        const std::size_t after = taken_[account] + shares;
        return after <= limit_ && ((after ^ taken_[account]) < step || may_grow_(account));
    }

    [[nodiscard]] bool take(Account account, std::size_t shares) {
        if (!has_room(account, shares)) [[unlikely]] {
            return false;
        }
        taken_[account] += shares;
        return true;
    }

    void give_back(Account account, std::size_t shares) { taken_[account] -= shares; }

    [[nodiscard]] std::size_t total() const {
        return std::accumulate(taken_.begin(), taken_.end(), std::size_t{0});
    }

private:
    std::size_t limit_;
    MayGrow may_grow_;
    std::array<std::size_t, count> taken_{};
};

// Shares that go back to their account when this is destroyed.
class Charge {
public:
    Charge(Accounts& accounts, Account account) : accounts_(accounts), account_(account) {}
    Charge(Charge&& other) noexcept
        : accounts_(other.accounts_), account_(other.account_),
          shares_(std::exchange(other.shares_, 0)) {}
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    Charge& operator=(Charge&&) = delete;
    ~Charge() { accounts_.give_back(account_, shares_); }

    [[nodiscard]] Result<void> add_bytes(std::size_t bytes) {
        const std::size_t shares = bytes / Accounts::share_bytes;
        if (!accounts_.take(account_, shares)) {
            return fail(Error::no_memory);
        }
        shares_ += shares;
        return {};
    }

private:
    Accounts& accounts_;
    Account account_;
    std::size_t shares_ = 0;
};

} // namespace fs
