// Whether a volume may still be changed.
#pragma once

#include <string>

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

    // The volume may hold what a power cut leaves. Readers allow for that, and nothing is changed.
    void set_unrepaired(bool unrepaired) { unrepaired_ = unrepaired; }

    [[nodiscard]] bool unrepaired() const { return unrepaired_; }
    [[nodiscard]] bool damaged() const { return damaged_; }
    [[nodiscard]] bool failed() const { return failed_; }

private:
    Environment& environment_;
    bool unrepaired_ = false;
    bool damaged_ = false;
    bool failed_ = false;
};

} // namespace fat
