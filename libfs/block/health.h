// Whether a volume may still be changed.
#pragma once

#include <string>
#include <utility>

#include "libfs/common/types.h"

namespace block {

// Who hears of a volume's troubles.
class Observer {
public:
    virtual ~Observer() = default;

    // Tells the operator what an error code can't.
    virtual void warn(std::string_view message) = 0;
    // Comes before memory takes on anything that the server's death would lose.
    virtual void note_unsynced() {}
};

class Health {
public:
    explicit Health(Observer& observer) : observer_(observer) {}

    // The volume contradicts itself. Changes already made are still written, but no new ones.
    [[nodiscard]] std::unexpected<fs::Error> damage(std::string_view what) {
        if (!damaged_) {
            observer_.warn("the volume is damaged, and now read-only: " + std::string(what));
        }
        damaged_ = true;
        return fs::fail(fs::Error::input_output);
    }

    // Some part can't be read, so nobody knows what a change would harm.
    void unreadable() {
        if (!std::exchange(damaged_, true)) {
            observer_.warn("the volume can't be read in full, and is now read-only");
        }
    }

    // Something that is amiss, but harms no change. Only the first of each kind is told.
    enum class Oddity : std::uint8_t { twins = 1, missing_bytes = 2 };
    void remark(Oddity kind, std::string_view message) {
        if ((std::exchange(told_, told_ | std::to_underlying(kind)) & std::to_underlying(kind)) ==
            0) {
            observer_.warn(message);
        }
    }

    // `what` names a file whose bytes would lie behind the device's end.
    [[nodiscard]] std::unexpected<fs::Error> missing_bytes(const std::string& what) {
        remark(Oddity::missing_bytes,
               what + " reaches beyond the end of the image, which is cut short");
        return fs::fail(fs::Error::input_output);
    }

    // Wraps a step that can't be undone. If it fails, nothing more is written, so the device keeps
    // a state that a power cut could have left.
    template <typename T>
    [[nodiscard]] fs::Result<T> vital(fs::Result<T> result) {
        if (!result && !failed_) [[unlikely]] {
            observer_.warn("the device failed during a change; nothing more will be written");
            observer_.note_unsynced();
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
    Observer& observer_;
    unsigned told_ = 0;
    bool unrepaired_ = false;
    bool damaged_ = false;
    bool failed_ = false;
};

} // namespace block
