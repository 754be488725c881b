// Whether a volume may still be changed.
#pragma once

#include <string>
#include <utility>

#include "servers/fat/device.h"

namespace fat {

class Health {
public:
    explicit Health(Environment& environment) : environment_(environment) {}

    // The volume contradicts itself. Changes already made are still written, but no new ones.
    [[nodiscard]] std::unexpected<Error> damage(std::string_view what) {
        if (!damaged_) {
            environment_.warn("the volume is damaged, and now read-only: " + std::string(what));
        }
        damaged_ = true;
        return fail(Error::input_output);
    }

    // Some part can't be read, so nobody knows what a change would harm.
    void unreadable() {
        if (!std::exchange(damaged_, true)) {
            environment_.warn("the volume can't be read in full, and is now read-only");
        }
    }

    // Something that is amiss, but harms no change. Only the first of each kind is told.
    enum class Oddity : std::uint8_t { twins = 1, missing_bytes = 2 };
    void remark(Oddity kind, std::string_view message) {
        if ((std::exchange(told_, told_ | std::to_underlying(kind)) & std::to_underlying(kind)) ==
            0) {
            environment_.warn(message);
        }
    }

    // Wraps a step that can't be undone. If it fails, nothing more is written, so the device keeps
    // a state that a power cut could have left.
    template <typename T>
    [[nodiscard]] Result<T> vital(Result<T> result) {
        if (!result && !failed_) [[unlikely]] {
            environment_.warn("the device failed during a change; nothing more will be written");
            environment_.note_unsynced();
            failed_ = true;
        }
        return result;
    }

    // The volume may hold what a power cut leaves. Readers and writers allow for that.
    void set_unrepaired(bool unrepaired) { unrepaired_ = unrepaired; }

    [[nodiscard]] bool unrepaired() const { return unrepaired_; }
    [[nodiscard]] bool damaged() const { return damaged_; }
    [[nodiscard]] bool failed() const { return failed_; }

private:
    Environment& environment_;
    unsigned told_ = 0;
    bool unrepaired_ = false;
    bool damaged_ = false;
    bool failed_ = false;
};

} // namespace fat
