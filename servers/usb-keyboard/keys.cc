#include "servers/usb-keyboard/keys.h"

#include <algorithm>
#include <array>

namespace usb_keyboard {
namespace {

constexpr Microseconds repeat_delay = 500 * driver::millisecond;
constexpr Microseconds repeat_period = 33 * driver::millisecond;

constexpr std::size_t report_size = 8;
constexpr unsigned first_key = 4; // Those below say that too many are down to tell which.
constexpr unsigned first_modifier = 0xE0;

// By usage. A code with 0x80 added has the prefix 0xE0, and 0 is a key that the console doesn't
// know.
constexpr std::array<std::uint8_t, 0x65> key_codes{
    0,    0,    0,    0,    0x1E, 0x30, 0x2E, 0x20, 0x12, 0x21, // a to f
    0x22, 0x23, 0x17, 0x24, 0x25, 0x26, 0x32, 0x31, 0x18, 0x19, // g to p
    0x10, 0x13, 0x1F, 0x14, 0x16, 0x2F, 0x11, 0x2D, 0x15, 0x2C, // q to z
    0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x0A, 0x0B, // 1 to 0
    0x1C, 0x01, 0x0E, 0x0F, 0x39, 0x0C, 0x0D, 0x1A, 0x1B, 0x2B, // enter to backslash
    0x2B, 0x27, 0x28, 0x29, 0x33, 0x34, 0x35, 0x3A, 0,    0,    // to caps lock, and F1 on
    0,    0,    0,    0,    0,    0,    0,    0,    0,    0,    // to F12
    0,    0,    0,    0xD2, 0xC7, 0xC9, 0xD3, 0xCF, 0xD1, 0xCD, // insert to right
    0xCB, 0xD0, 0xC8, 0x45, 0xB5, 0x37, 0x4A, 0x4E, 0x9C, 0x4F, // left to the keypad's 1
    0x50, 0x51, 0x4B, 0x4C, 0x4D, 0x47, 0x48, 0x49, 0x52, 0x53, // to its point
    0x2B,                                                       // the key beside an ISO shift
};
constexpr std::array<std::uint8_t, 8> modifier_codes{0x1D, 0x2A, 0x38, 0, 0x9D, 0x36, 0xB8, 0};

void add(Keys::Codes& codes, unsigned usage, bool is_down) {
    const unsigned modifier = usage - first_modifier;
    const std::uint8_t code = usage < key_codes.size()           ? key_codes[usage]
                              : modifier < modifier_codes.size() ? modifier_codes[modifier]
                                                                 : 0;
    if (code > 0x80) {
        codes.push_back(std::byte{0xE0});
    }
    if (code != 0) {
        codes.push_back(std::byte((code & 0x7F) | (is_down ? 0 : 0x80)));
    }
}

} // namespace

Keys::Codes Keys::take_report(std::uint64_t keyboard, fs::ConstBytes report, Microseconds now) {
    if (report.size() < report_size) {
        return {};
    }
    Held held = Held{std::to_integer<unsigned>(report[0])} << first_modifier;
    for (const std::byte key : report.subspan(2, report_size - 2)) {
        if (const auto usage = std::to_integer<unsigned>(key); usage >= first_key) {
            held.set(usage);
        } else if (usage != 0) {
            return {};
        }
    }
    keyboards_[keyboard] = held;
    return changes(now);
}

Keys::Codes Keys::unplug(std::uint64_t keyboard) {
    keyboards_.erase(keyboard);
    return changes(0);
}

// The modifiers come first, since one report may bring both shift and its letter.
Keys::Codes Keys::changes(Microseconds now) {
    Held held;
    for (const auto& [keyboard, own] : keyboards_) {
        held |= own;
    }
    Codes codes;
    for (unsigned count = 0; count < held.size(); ++count) {
        const unsigned usage = (first_modifier + count) % held.size();
        if (held[usage] == held_[usage]) {
            continue;
        }
        add(codes, usage, held[usage]);
        if (held[usage] && usage < first_modifier) {
            repeated_ = usage;
            next_repeat_ = now + repeat_delay;
        }
    }
    held_ = held;
    next_repeat_ = held[repeated_] ? next_repeat_ : driver::world::never;
    return codes;
}

Keys::Codes Keys::repeat(Microseconds now) {
    Codes codes;
    if (now >= next_repeat_) {
        add(codes, repeated_, true);
        next_repeat_ = now + repeat_period;
    }
    return codes;
}

} // namespace usb_keyboard
