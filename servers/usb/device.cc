#include "servers/usb/device.h"

#include <algorithm>
#include <utility>

#include "libfs/driver/digest.h"
#include "libfs/driver/world.h"

namespace usb {
namespace {

using Kind = Endpoint::Kind;

constexpr unsigned most_tries = 3;
constexpr std::size_t most_functions = 8;

std::optional<Class> class_of(std::uint32_t code) {
    constexpr std::uint32_t hub = 0x09;
    constexpr std::uint32_t boot_keyboard = 0x030101;
    constexpr std::uint32_t bulk_only_scsi = 0x080650;
    if (code >> 16 == hub) {
        return Class::hub;
    }
    if (code == boot_keyboard) {
        return Class::keyboard;
    }
    return code == bulk_only_scsi ? std::optional(Class::storage) : std::nullopt;
}

} // namespace

Attempt<> Device::configure() {
    const auto packet_size =
        TRY(parse_packet_size(TRY(describe(descriptor::device, 8)), route.speed));
    if (packet_size != usual_packet_size(route.speed)) {
        TRY(slot_->set_packet_size(packet_size));
    }
    fs::ConstBytes bytes = TRY(describe(descriptor::device, device_descriptor_size));
    const DeviceDescriptor device = TRY(parse_device(bytes));
    name_ = format("%04x:%04x", device.vendor, device.product);
    fingerprint_ = digest(bytes);

    bytes = TRY(describe(descriptor::configuration, configuration_header_size));
    bytes = TRY(describe(descriptor::configuration, TRY(parse_total_size(bytes))));
    const Configuration configuration = TRY(parse_configuration(bytes, route.speed));
    fingerprint_ = digest(bytes, fingerprint_);
    for (const Interface& interface : configuration.interfaces) {
        TRY(choose(interface));
    }
    if (functions.empty()) {
        return {};
    }

    std::vector<Endpoint> endpoints;
    for (const Function& function : functions) {
        endpoints.push_back(function.in);
        if (function.kind == Class::storage) {
            endpoints.push_back(function.out);
            read_serial_number(device.serial_string);
        }
    }
    TRY(slot_->add(endpoints));
    if (control({Request::to_device, Request::set_configuration, configuration.value}).ending !=
        Ending::done) {
        return problem("it refuses its configuration");
    }
    return {};
}

Attempt<> Device::choose(const Interface& interface) {
    const auto kind = class_of(interface.code);
    if (!kind || functions.size() == most_functions) {
        return {};
    }
    const bool is_bulk = kind == Class::storage;
    const Endpoint* in = interface.find(is_bulk ? Kind::bulk : Kind::interrupt, true);
    const Endpoint* out = interface.find(Kind::bulk, false);
    if (in == nullptr || (is_bulk && out == nullptr)) {
        return problem("an interface lacks the endpoints of its class");
    }
    functions.push_back({*kind, interface.number, *in, is_bulk ? *out : Endpoint{}});
    return {};
}

// Devices that have just been reset often miss a first request.
Attempt<fs::ConstBytes> Device::describe(std::uint8_t type, std::size_t length, std::uint8_t index,
                                         std::uint16_t language) {
    const Request request{Request::in, Request::get_descriptor, std::uint16_t(type << 8 | index),
                          language};
    const Microseconds deadline = world::now() + second;
    for (unsigned tries = 0; tries < most_tries && world::now() < deadline; ++tries) {
        if (const Completion answer = control(request, length); answer.ending == Ending::done) {
            return answer.data;
        }
        world::pause(10 * millisecond);
    }
    return problem("it does not give its descriptors");
}

void Device::read_serial_number(std::uint8_t index) {
    constexpr std::size_t longest = 255;
    if (index == 0) {
        return;
    }
    const auto languages = describe(descriptor::string, longest);
    if (languages && languages->size() >= 4) {
        const auto text = describe(descriptor::string, longest, index, pair_at(*languages, 2));
        fingerprint_ = digest(text.value_or(fs::ConstBytes{}), fingerprint_);
    }
}

Completion Device::control(Request request, std::size_t length, fs::ConstBytes data) {
    const Completion completion = slot_->control(request, length, data);
    if (completion.ending == Ending::failed) {
        clear_translator({.address = 0});
        clear_translator({.address = 0x80});
    }
    return completion;
}

// A split transaction that was cut short stays in the hub, and blocks the endpoint's next ones
// (USB 2.0, 11.17.5; xHCI 1.2, 4.6.8). A request that is merely refused leaves none.
void Device::clear_translator(const Endpoint& endpoint) {
    if (translator != nullptr && endpoint.kind != Kind::interrupt) {
        const auto which = std::uint16_t((endpoint.address & 15) | slot_->address() << 4 |
                                         std::to_underlying(endpoint.kind) << 11 |
                                         (endpoint.is_in() ? 1 << 15 : 0));
        translator->control(
            {Request::of_class | Request::to_port, Request::clear_translator, which, 1});
    }
}

void Device::start(Function& function, std::size_t length, fs::ConstBytes data) {
    function.busy = data.empty() ? &function.in : &function.out;
    slot_->start(*function.busy, length, data);
}

std::optional<Completion> Device::finish(Function& function) {
    auto completion = slot_->finish(*function.busy);
    if (!completion) {
        return std::nullopt;
    }
    const Endpoint& endpoint = *std::exchange(function.busy, nullptr);
    if (completion->ending != Ending::done) {
        clear_translator(endpoint);
    }
    constexpr std::uint16_t halt = 0;
    if (completion->ending != Ending::done &&
        control({Request::to_endpoint, Request::clear_feature, halt, endpoint.address}).ending !=
            Ending::done) {
        completion->ending = Ending::failed;
    }
    return completion;
}

std::optional<fs::ConstBytes> Device::take_report(Function& function) {
    while (!needs_reset) {
        if (function.busy == nullptr) {
            start(function, function.in.packet_size, {});
        }
        const auto completion = finish(function);
        if (!completion) {
            break;
        }
        if (completion->ending == Ending::done) {
            function.failures = 0;
            return completion->data;
        }
        needs_reset = ++function.failures == most_tries;
    }
    return std::nullopt;
}

} // namespace usb
