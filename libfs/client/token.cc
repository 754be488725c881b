#include "libfs/client/token.h"

#include <task/task.h>

namespace fs {

Token Token::next() {
    constexpr std::uint64_t one = std::uint64_t{1} << sequence_shift;
    constexpr std::uint64_t sequence_bits = (std::uint64_t{1} << slot_shift) - one;
    if (served_ != 0) {
        return Token(served_);
    }
    if (latest_ == 0) [[unlikely]] {
        // The tasks that have a slot in turn start far apart, so none meets another's records.
        constexpr unsigned generation_shift = 24;
        const std::uint64_t self = task::self().raw;
        latest_ = present | task::slot_of(self) << slot_shift |
                  (self << generation_shift << sequence_shift & sequence_bits);
    }
    latest_ = (latest_ & ~sequence_bits) | ((latest_ + one) & sequence_bits);
    return Token(latest_);
}

Token Token::next_for_append() {
    const Token token = next();
    if (served_ == 0) {
        return token;
    }
    constexpr std::uint64_t spread = 5; // so that the steps of stacked layers seldom meet
    const std::uint64_t step = (token.step() * spread + appends_++) & step_mask;
    return Token((token.word_ & ~(step_mask << step_shift)) | step << step_shift);
}

} // namespace fs
