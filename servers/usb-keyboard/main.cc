// Types on the console what is typed on any USB keyboard. It has no rights to hardware, and `usb`
// shows it nothing but keyboards.
//
// A second thread waits for the keys, so that the first can always answer the root task.
#include <idl/serve.h>
#include <protocol/console.h>
#include <protocol/usb.h>
#include <task/memory.h>
#include <task/thread.h>

#include <algorithm>
#include <array>

#include "libfs/driver/link.h"
#include "libfs/driver/service.h"
#include "servers/usb-keyboard/keys.h"

namespace usb_keyboard {
namespace {

using l4::Word;
namespace world = driver::world;

// HID 1.11, 7.2.
constexpr Word set_report = 9;
constexpr Word set_idle = 10;
constexpr Word set_protocol = 11;
constexpr Word output_report = 0x200;

// Before a key repeats, its keyboard has had this long to say that it was released.
constexpr Microseconds least_wait = 25 * driver::millisecond;

class Typist {
public:
    // Prepares those that are new, and lets go of the keys of those that are gone.
    fs::Result<void> find_keyboards() {
        const auto found = TRY(usb_.call([this](auto usb) { return usb.interfaces(listed_); }));
        const std::vector<Word> before = std::exchange(keyboards_, {});
        version_ = found.version;
        for (const protocol::UsbInterface& keyboard : found.list) {
            keyboards_.push_back(keyboard.handle);
            if (std::ranges::count(before, keyboard.handle) == 0) {
                tell(keyboard.handle, set_protocol, 0); // the boot protocol
                tell(keyboard.handle, set_idle, 0);     // reports only of changes
                show_lights(keyboard.handle);
            }
        }
        for (const Word keyboard : before) {
            if (std::ranges::count(keyboards_, keyboard) == 0) {
                type(keys_.unplug(keyboard));
            }
        }
        return {};
    }

    // Until `usb` has ended for good.
    fs::Result<void> listen() {
        for (std::array<std::byte, protocol::max_usb_report> buffer;;) {
            const Microseconds due = keys_.next_repeat();
            const Microseconds now = world::now();
            const Word time = due == world::never ? 0 : std::max(due, now + least_wait) - now;
            const auto [keyboard, report] =
                TRY(usb_.call([&](auto usb) { return usb.await_report(version_, time, buffer); }));
            if (keyboard != 0) {
                type(keys_.take_report(keyboard, report, world::now()));
                continue;
            }
            TRY(find_keyboards());
            type(keys_.repeat(world::now()));
        }
    }

private:
    // Many a keyboard refuses one of these, and works all the same.
    void tell(Word keyboard, Word request, Word value, fs::ConstBytes data = {}) {
        static_cast<void>(usb_.call(
            [&](auto usb) { return usb.request(keyboard, request, value, 0, data, fs::Bytes{}); }));
    }

    void show_lights(Word keyboard) {
        tell(keyboard, set_report, output_report, std::array{std::byte(lights_)});
    }

    void type(const Keys::Codes& codes) {
        const protocol::Console::Client console{{task::own_startup().console_thread}};
        const Word lights = console.press_keys(codes).value_or(lights_);
        if (std::exchange(lights_, lights) != lights) {
            std::ranges::for_each(keyboards_, [this](Word keyboard) { show_lights(keyboard); });
        }
    }

    driver::Link<protocol::Usb> usb_{0};
    std::array<protocol::UsbInterface, protocol::max_usb_interfaces> listed_{};
    std::vector<Word> keyboards_;
    Word version_ = 0;
    Word lights_ = 1; // The console starts with num lock on.
    Keys keys_;
};

} // namespace
} // namespace usb_keyboard

int main() {
    using namespace protocol;
    using usb_keyboard::Typist;
    static std::array<std::byte, idl::buffer_bytes<Server, Inspect> + 1> buffers;
    static Typist typist;
    static_cast<void>(typist.find_keyboards());
    const auto listen = [](void*) { static_cast<void>(typist.listen()); };
    task::Thread::start(listen, nullptr, 32 << 10).value().detach();
    driver::Service service;
    driver::Service::announce_start();
    idl::serve<Server, Inspect>(service, {.buffers = buffers});
}
