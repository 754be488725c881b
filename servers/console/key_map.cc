#include "servers/console/key_map.h"

#include <array>
#include <string_view>
#include <utility>

namespace console {
namespace {

using namespace std::string_view_literals;

constexpr unsigned extended = 0x80;

namespace key {
constexpr unsigned left_control = 0x1D;
constexpr unsigned left_shift = 0x2A;
constexpr unsigned right_shift = 0x36;
constexpr unsigned left_alt = 0x38;
constexpr unsigned caps_lock = 0x3A;
constexpr unsigned num_lock = 0x45;
constexpr unsigned first_of_keypad = 0x47;
constexpr unsigned right_control = extended + left_control;
constexpr unsigned keypad_enter = extended + 0x1C;
constexpr unsigned keypad_slash = extended + 0x35;
} // namespace key

constexpr auto plain = "\0\0331234567890-=\177\tqwertyuiop[]\r\0asdfghjkl;'`\0\\zxcvbnm,./\0*\0 "sv;
constexpr auto shifted =
    "\0\033!@#$%^&*()_+\177\tQWERTYUIOP{}\r\0ASDFGHJKL:\"~\0|ZXCVBNM<>?\0*\0 "sv;
static_assert(plain.size() == key::caps_lock && shifted.size() == key::caps_lock);

// The arrows and their neighbours have the keypad's codes, with the prefix.
constexpr auto keypad = "789-456+1230."sv;
constexpr std::array<std::string_view, keypad.size()> motions{"H", "A", "5~", "",   "D",  "",  "C",
                                                              "",  "F", "B",  "6~", "2~", "3~"};

} // namespace

std::string KeyMap::translate(std::uint8_t scan_code) {
    if (to_skip_ > 0) {
        --to_skip_;
        return {};
    }
    if (scan_code == 0xE0 || scan_code == 0xE1) { // Pause is 0xE1 and two more, twice
        extended_ = scan_code == 0xE0;
        to_skip_ = extended_ ? 0 : 2;
        return {};
    }
    const unsigned code = (scan_code & 0x7F) + (std::exchange(extended_, false) ? extended : 0);
    const bool down = (scan_code & 0x80) == 0;
    if (down && !held_[code]) { // a held key repeats
        caps_lock_ = caps_lock_ != (code == key::caps_lock);
        num_lock_ = num_lock_ != (code == key::num_lock);
    }
    held_[code] = down;
    return down ? press(code) : "";
}

std::string KeyMap::press(unsigned code) const {
    const bool control = held_[key::left_control] || held_[key::right_control];
    if (code == key::keypad_enter || code == key::keypad_slash) {
        return {plain[code - extended]};
    }
    if (const unsigned place = code % extended - key::first_of_keypad; place < keypad.size()) {
        const std::string_view motion = motions[place];
        if (code < extended && (num_lock_ || keypad[place] == '-' || keypad[place] == '+')) {
            return {keypad[place]};
        }
        const char* start = control && motion.size() == 1 ? "\033[1;5" : "\033[";
        return motion.empty() ? "" : std::string{start}.append(motion);
    }
    if (code >= plain.size() || plain[code] == 0) {
        return {};
    }
    const bool letter = plain[code] >= 'a' && plain[code] <= 'z';
    const bool shift = held_[key::left_shift] || held_[key::right_shift];
    char character = shift != (letter && caps_lock_) ? shifted[code] : plain[code];
    if (control && character >= '@' && character <= 'z') {
        character &= 0x1F;
    }
    return held_[key::left_alt] ? std::string{'\033', character} : std::string{character};
}

} // namespace console
