// Who may do what with the USB servers. The root is a USB disk, and a keyboard is plugged in.
#include <protocol/console.h>
#include <protocol/usb.h>
#include <protocol/usb_media.h>
#include <task/restart.h>
#include <task/stack.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;

namespace {

// What test_usb.py has put this app on.
enum On : std::uint8_t { keyboards = 1, storage, all_media };

constexpr auto denied = std::unexpected(protocol::Error::access_denied);
std::array<protocol::UsbInterface, protocol::max_usb_interfaces> interfaces;
std::array<protocol::UsbMedium, protocol::max_usb_media> media;
std::array<std::byte, 512> bytes;

l4::ThreadId connect(On on) {
    return task::connect(on).value().location.thread;
}

l4::Word only_handle(const protocol::Usb::Client& usb) {
    const auto list = usb.interfaces(interfaces).value().list;
    expect(list.size() == 1);
    return list[0].handle;
}

bool gives(const auto& result, protocol::Error error) {
    return !result && result.error() == error;
}

} // namespace

CASE(a_stranger_gets_nothing_and_cannot_type) {
    expect(gives(protocol::Usb::Client{task::find("usb").value()}.interfaces(interfaces),
                 denied.error()));
    expect(gives(protocol::UsbMedia::Client{task::find("usb-storage").value()}.list(media),
                 denied.error()));
    const protocol::Console::Client console{{task::own_startup().console_thread}};
    expect(console.press_keys(bytes) == denied);
}

CASE(a_class_reaches_only_its_own_interfaces) {
    const protocol::Usb::Client usb{connect(storage)};
    const l4::Word stick = only_handle(usb);
    expect(gives(usb.await_report(0, 1, bytes), denied.error()));
    connect(keyboards);
    const l4::Word keyboard = only_handle(usb);
    expect(keyboard != stick);
    expect(gives(usb.transfer(stick, 13, {}, bytes), protocol::Error::not_found));
    expect(gives(usb.reset(stick), protocol::Error::not_found));
    expect(gives(usb.transfer(keyboard, 8, {}, bytes), protocol::Error::invalid_argument));
}

CASE(a_medium_is_its_owners_alone) {
    const protocol::UsbMedia::Client server{connect(all_media)};
    const protocol::UsbMedium medium = server.list(media).value().media[0];
    expect(gives(server.open(medium.serial, 1), protocol::Error::busy));
    expect(server.write(medium.serial, 0, bytes) == denied);
    expect(gives(server.read(medium.serial, 0, 1, bytes), denied.error()));
}

// More often than a ring has entries.
CASE(a_stalled_endpoint_is_reset) {
    const protocol::Usb::Client usb{connect(storage)};
    const l4::Word stick = only_handle(usb);
    fs::Handle disk = fs::Handle::connect(0).value();
    for (int i = 0; i < 70; ++i) {
        expect(usb.transfer(stick, 13, {}, bytes).value().ending == protocol::usb_stalled);
        expect(usb.request(stick, 0x42, 0, 1, {}, bytes).value().ending == protocol::usb_stalled);
        expect(usb.request(stick, 0xFE, 0, 1, {}, bytes).value().answer.size() == 1);
        expect(disk.read_all(0, bytes).has_value());
    }
    expect(only_handle(usb) == stick); // so it took no reset of the port
}
