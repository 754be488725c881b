// A server and its successors have one medium. The same one counts as another once it has been out,
// since anything may have changed it meanwhile.
#pragma once

#include <algorithm>
#include <array>

#include "servers/disk/device.h"

namespace disk {

// It lies in the keepsake, and so is all zeros at first.
class Binding {
public:
    // After each reset, with the bytes by which the medium names itself.
    template <typename Identity>
    [[nodiscard]] Attempt<> confirm(const Identity& identity) {
        static_assert(sizeof identity <= sizeof identity_);
        static_assert(std::has_unique_object_representations_v<Identity>);
        const fs::ConstBytes bytes = std::as_bytes(std::span{&identity, 1});
        TRY(check());
        if (!is_known_) {
            std::ranges::copy(bytes, identity_.begin());
            is_known_ = true;
        }
        has_ended_ = !std::equal(bytes.begin(), bytes.end(), identity_.begin());
        return has_ended_ ? problem("another medium has taken its place") : Attempt<>();
    }

    // What has left before the first confirm() was not this server's.
    void note_absence(bool has_left) { has_ended_ |= is_known_ && has_left; }

    [[nodiscard]] Attempt<> check() const {
        return has_ended_ ? problem("the medium has been taken out") : Attempt<>();
    }
    [[nodiscard]] bool has_ended() const { return has_ended_; }

private:
    std::array<std::byte, 128> identity_;
    bool is_known_;
    bool has_ended_;
};

} // namespace disk
