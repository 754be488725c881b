#include "servers/console/key_map.h"
#include "servers/usb-keyboard/keys.h"
#include "tests/usb/world.h"

namespace {

using driver::millisecond;

struct Typing {
    std::string shown(const usb_keyboard::Keys::Codes& codes) {
        std::string text;
        for (const std::byte code : codes) {
            text += map.translate(std::to_integer<std::uint8_t>(code));
        }
        return text;
    }

    std::string hold(std::uint8_t modifiers, const test::Bytes& usages, unsigned keyboard = 1) {
        test::Bytes report = test::operator+({modifiers, 0}, usages);
        report.resize(8);
        return shown(keys.take_report(keyboard, test::view(report), 0));
    }

    std::string tap(std::uint8_t first, std::uint8_t last, std::uint8_t modifiers = 0) {
        std::string text;
        for (std::uint8_t usage = first; usage <= last; ++usage) {
            text += hold(modifiers, {usage});
        }
        return text + hold(0, {});
    }

    usb_keyboard::Keys keys;
    console::KeyMap map;
};

TEST_CASE_FIXTURE(Typing, "every key types what the HID usage tables call it") {
    CHECK(tap(0x04, 0x27) == "abcdefghijklmnopqrstuvwxyz1234567890");
    CHECK(tap(0x28, 0x38) == "\r\033\177\t -=[]\\\\;'`,./");
    CHECK(tap(0x1D, 0x20, 0x20) == "Z!@#");
    CHECK(tap(0x3A, 0x48).empty());
    CHECK(tap(0x49, 0x52) == "\033[2~\033[H\033[5~\033[3~\033[F\033[6~\033[C\033[D\033[B\033[A");
    CHECK(tap(0x54, 0x63) == "/*-+\r1234567890.");
    CHECK(tap(0x65, 0xDF).empty());
    CHECK(tap(0x06, 0x06, 0x10) == "\003");
    CHECK(tap(0x39, 0x39).empty());
    CHECK(tap(0x04, 0x04) == "A");
}

TEST_CASE_FIXTURE(Typing, "keys that overlap are typed once, and too many type nothing") {
    CHECK(hold(0, {4}) == "a");
    CHECK(hold(0, {5, 4}) == "b");
    CHECK(hold(0, {1, 1, 1, 1, 1, 1}).empty());
    CHECK(hold(0, {4, 5, 6}) == "c");
    CHECK(shown(keys.take_report(1, test::view({0, 0, 7}), 0)).empty());
}

TEST_CASE_FIXTURE(Typing, "the last key repeats until it is released or its keyboard is pulled") {
    CHECK(hold(2, {}, 2).empty());
    CHECK(hold(0, {4}) == "A");
    CHECK(shown(keys.repeat(499 * millisecond)).empty());
    CHECK(shown(keys.repeat(500 * millisecond)) == "A");
    CHECK(shown(keys.unplug(2)).empty());
    CHECK(shown(keys.repeat(533 * millisecond)) == "a");
    CHECK(shown(keys.unplug(1)).empty());
    CHECK(keys.next_repeat() == driver::world::never);
}

} // namespace
