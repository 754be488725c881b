// From the reports of keyboards in the boot protocol (HID 1.11, appendix B) to the scan codes of
// one PS/2 keyboard, which repeats the key that was pressed last. Plain C++.
#pragma once

#include <bitset>
#include <map>
#include <vector>

#include "libfs/common/types.h"
#include "libfs/driver/world.h"

namespace usb_keyboard {

using driver::Microseconds;

class Keys {
public:
    using Codes = std::vector<std::byte>;

    [[nodiscard]] Codes take_report(std::uint64_t keyboard, fs::ConstBytes report,
                                    Microseconds now);
    // It lets go of its keys.
    [[nodiscard]] Codes unplug(std::uint64_t keyboard);

    [[nodiscard]] Microseconds next_repeat() const { return next_repeat_; }
    [[nodiscard]] Codes repeat(Microseconds now);

private:
    using Held = std::bitset<256>; // by usage

    [[nodiscard]] Codes changes(Microseconds now);

    std::map<std::uint64_t, Held> keyboards_;
    Held held_; // on any of them
    unsigned repeated_ = 0;
    Microseconds next_repeat_ = driver::world::never;
};

} // namespace usb_keyboard
