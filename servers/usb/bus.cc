#include "servers/usb/bus.h"

#include <utility>

namespace usb {
namespace {

using Action = Ports::Action;

// USB 2.0, 7.1.7.3 and 9.2.6, with room for devices that are slower than they may be.
constexpr Microseconds root_power_time = 20 * millisecond;
constexpr Microseconds debounce_time = 100 * millisecond;
constexpr Microseconds reset_limit = 800 * millisecond;
constexpr Microseconds reset_recovery = 50 * millisecond;
constexpr Microseconds address_recovery = 10 * millisecond;

constexpr Microseconds glance = 10 * millisecond;
constexpr Microseconds return_limit = 3 * second; // since anything last came or went
constexpr Microseconds settle_limit = 15 * second;
constexpr Microseconds forgiving_time = 60 * second;
constexpr unsigned most_failures = 3;

} // namespace

std::string Place::name() const {
    std::string text =
        format("%02x:%02x.%x", controller >> 8, controller >> 3 & 31, controller & 7);
    for (std::size_t level = 0; level < depth(); ++level) {
        text += format(level == 0 ? " port %u" : ".%u", ports[level]);
    }
    return text;
}

void Bus::add(std::uint16_t address, std::unique_ptr<Controller> controller) {
    Root& root = roots_.emplace_back(Place{address}, std::move(controller));
    for (unsigned port = 1; port <= root.controller->count(); ++port) {
        const auto status = root.controller->status(port).value_or(PortStatus{});
        if (status.has_changed || !status.is_connected) {
            ledger_.note_change(root.place.behind(port), !status.is_connected);
        }
        ledger_.note_reset(root.place.behind(port));
    }
    has_reset_ = true;
    start(root);
}

void Bus::start(Root& root) {
    ++root.starts;
    const auto started = root.controller->start();
    root.is_running = started.has_value();
    if (!started) {
        world::report("cannot use the controller at " + root.place.name() + ": " + started.error());
        return;
    }
    last_change_ = world::now();
    Controller* controller = root.controller.get();
    add_ports(root.place, {controller, controller, nullptr, 0, world::now() + root_power_time});
}

void Bus::add_ports(const Place& place, const Port& model) {
    for (unsigned number = 1; number <= model.owner->count(); ++number) {
        ports_.emplace(place.behind(number), Port{model.controller, model.owner, model.parent,
                                                  std::uint8_t(number), model.due});
    }
}

void Bus::settle() {
    const Microseconds deadline = world::now() + settle_limit;
    for (service(); next_due() != world::never && world::now() < deadline; service()) {
        world::pause(glance);
    }
}

void Bus::halt() {
    for (Root& root : roots_) {
        root.controller->halt();
        root.is_running = false;
        detach(root.place);
    }
}

Microseconds Bus::next_due() const {
    Microseconds due = world::never;
    for (const auto& [place, port] : ports_) {
        due = std::min(due, port.device && port.device->needs_reset ? 0 : port.due);
    }
    return due;
}

void Bus::reset(const Offer& offer) {
    offer.device->needs_reset = true;
    ports_.at(offer.entry->place).failures = 0; // a bad medium may need any number of these
    service();
}

void Bus::service() {
    step();
    if (has_reset_) [[unlikely]] {
        await_returns();
    }
}

// No client gets to see a list from which a device is missing only for a moment.
void Bus::await_returns() {
    const Microseconds deadline = world::now() + settle_limit;
    while (ledger_.awaits_any() && world::now() < deadline &&
           (next_due() != world::never || world::now() < last_change_ + return_limit)) {
        world::pause(glance);
        step();
    }
    ledger_.give_up();
    has_reset_ = false;
}

void Bus::step() {
    for (Root& root : roots_) {
        if (!root.is_running) {
            continue;
        }
        if (const auto polled = root.controller->poll()) [[likely]] {
            take_news(root.place, *root.controller);
        } else {
            world::report("the controller at " + root.place.name() + " failed: " + polled.error());
            root.controller->halt();
            root.is_running = false;
            ledger_.note_change(root.place, true);
            detach(root.place);
            if (root.starts < most_failures) {
                start(root);
            }
        }
    }
    // A look adds and removes only ports that come later.
    const Microseconds now = world::now();
    for (auto& [place, port] : ports_) {
        if (port.hub) {
            take_news(place, *port.hub);
        }
        if (port.due <= now || (port.device && port.device->needs_reset)) {
            look(place, port);
        }
    }
}

void Bus::take_news(const Place& place, Ports& ports) {
    const auto news = ports.take_news();
    for (unsigned number = 1; news.any() && number <= ports.count(); ++number) {
        if (news[number]) {
            ports_.at(place.behind(number)).due = 0;
        }
    }
}

void Bus::look(const Place& place, Port& port) {
    port.due = world::never;
    const auto status = port.owner->status(port.number);
    if (!status) { // the hub or controller is about to be reset
        return;
    }
    if (status->has_changed || !status->is_connected) {
        ledger_.note_change(place, !status->is_connected);
        if (port.device) {
            world::log(place.name() + ": pulled");
            detach(place);
        }
        port.steady_at = world::never;
    } else if (port.device && (port.device->needs_reset || !status->is_enabled)) {
        world::log(place.name() + ": resetting");
        port.failures = world::now() > port.steady_at + forgiving_time ? 1 : port.failures + 1;
        if (port.failures > most_failures) {
            world::report("the device at " + place.name() + " keeps failing; plug it in again");
        }
        ledger_.note_reset(place);
        has_reset_ = true;
        detach(place);
    }
    port.owner->acknowledge(port.number, *status);
    if (status->has_changed) {
        port.failures = 0;
        last_change_ = world::now();
    }
    if (port.device || port.failures > most_failures) {
        return;
    }

    if (status->is_overloaded) {
        world::report("too much current is drawn at " + place.name());
    } else if (!status->is_connected && (!status->is_powered || status->is_stuck)) {
        port.owner->order(port.number, status->is_powered ? Action::warm_reset : Action::power);
        port.due = world::now() + 2 * debounce_time;
        ++port.failures;
    } else if (status->is_connected) {
        port.steady_at = std::min(port.steady_at, world::now() + debounce_time);
        if (world::now() < port.steady_at) {
            port.due = port.steady_at;
        } else if (const auto attached = attach(place, port); !attached) {
            port.owner->order(port.number, Action::disable);
            port.due = port.steady_at = world::now() + debounce_time;
            if (++port.failures > most_failures) {
                world::report("cannot use the device at " + place.name() + ": " + attached.error());
            }
        }
    }
}

Attempt<Speed> Bus::reset_port(const Port& port, bool warm) {
    port.owner->order(port.number, warm ? Action::warm_reset : Action::reset);
    const Microseconds deadline = world::now() + reset_limit;
    for (bool is_late = false; !is_late;) {
        world::pause(glance);
        is_late = world::now() >= deadline;
        const auto status = port.owner->status(port.number);
        if (!status) {
            break;
        }
        if (!status->is_resetting && status->is_connected && status->is_enabled) {
            port.owner->acknowledge(port.number, *status);
            world::pause(reset_recovery);
            return status->speed;
        }
    }
    return problem("its port does not come out of a reset");
}

Attempt<> Bus::attach(const Place& place, Port& port) {
    const auto before = port.owner->status(port.number).value_or(PortStatus{});
    Route route{.root_port = port.number};
    Device* translator = nullptr;
    const Speed speed = TRY(
        reset_port(port, before.is_stuck || (before.speed == Speed::super && port.failures > 1)));
    if (port.parent != nullptr) {
        route = port.parent->route;
        route.hub_ports |= std::min<std::uint32_t>(port.number, 15) << 4 * route.hubs++;
        translator = port.parent->translator;
        if (route.speed == Speed::high && speed < Speed::high) {
            translator = port.parent;
            route.translator_slot = translator->slot().number();
            route.translator_port = port.number;
        }
    }
    route.speed = speed;
    auto device = std::make_unique<Device>(TRY(port.controller->address(route)), route, translator);
    world::pause(address_recovery);
    TRY(device->configure());

    std::unique_ptr<Hub> hub;
    Microseconds power_time = 0;
    if (!device->functions.empty() && device->functions.front().kind == Class::hub) {
        hub = std::make_unique<Hub>(*device, device->functions.front());
        power_time = TRY(hub->start());
    }
    port.entry = ledger_.admit(place, device->fingerprint());
    if (port.entry == nullptr) {
        return problem("there are too many devices");
    }
    if (hub) {
        // A device has 100 ms to show itself once it has power.
        const Microseconds due = world::now() + power_time + debounce_time;
        add_ports(place, {port.controller, hub.get(), device.get(), 0, due});
    }
    for (Function& function : device->functions) {
        function.handle = ledger_.next_number();
    }
    constexpr std::array speeds{"low speed", "full speed", "high speed", "SuperSpeed"};
    world::log(place.name() + ": " + device->name() + " at " + speeds[std::to_underlying(speed)]);
    port.device = std::move(device);
    port.hub = std::move(hub);
    list_offers();
    return {};
}

// The farthest first, since they refer to their hubs.
void Bus::detach(const Place& place) {
    auto end = ports_.upper_bound(place);
    while (end != ports_.end() && place.leads_to(end->first)) {
        ++end;
    }
    while (ports_.upper_bound(place) != end) {
        ports_.erase(std::prev(end));
    }
    if (const auto own = ports_.find(place); own != ports_.end()) {
        own->second.hub.reset();
        own->second.device.reset();
    }
    list_offers();
}

void Bus::list_offers() {
    offers_.clear();
    for (auto& [place, port] : ports_) {
        if (port.device) {
            for (Function& function : port.device->functions) {
                offers_.push_back({port.device.get(), &function, port.entry});
            }
        }
    }
    version_ = ledger_.next_number();
    last_change_ = world::now();
}

} // namespace usb
