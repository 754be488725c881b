// The bus against models of what QEMU lacks: fast hubs, slow devices, and devices that misbehave.
#include "servers/usb/bus.h"
#include "servers/usb/xhci/formats.h"
#include "tests/usb/world.h"

namespace driver::world {

Microseconds now() {
    return test::clock;
}
void pause(Microseconds time) {
    test::clock += time;
}
void report(std::string_view text) {
    test::reports.append(text) += '\n';
}
void log(std::string_view /*text*/) {}

} // namespace driver::world

namespace {

using namespace usb;
using test::Bytes;
using test::operator+;

struct Model;

struct Socket {
    std::shared_ptr<Model> device;
    bool has_changed = false;
    bool is_enabled = false;
    bool is_powered = false;
    bool is_stuck = false;
    Microseconds dark_until = 0; // the device takes this long to show itself

    void plug(std::shared_ptr<Model> other) {
        *this = {.device = std::move(other), .has_changed = true, .is_powered = is_powered};
    }
    [[nodiscard]] bool is_connected() const {
        return device && is_powered && !is_stuck && test::clock >= dark_until;
    }
    void reset(bool warm);
};

struct Model {
    Speed speed;
    Bytes interfaces;
    std::vector<Socket> sockets{};
    std::uint8_t serial = 1;
    Route route{};
    std::uint8_t slot = 0;
    int depth = -1; // as a SuperSpeed hub was told
    bool is_configured = false;
    std::vector<Request> requests{};
    std::vector<Ending> endings{}; // of its next transfers

    std::optional<Bytes> answer(Request request) {
        requests.push_back(request);
        const bool is_super = speed == Speed::super;
        if (request.number == Request::get_descriptor) {
            const auto total = std::uint8_t(9 + interfaces.size());
            switch (request.value >> 8) {
            case 1:
                return Bytes{18, 1, 0, 2, 0, 0, 0, 8, 1, 0, 2, 0, 0, 0, 0, 0, 1, 1};
            case 2:
                return Bytes{9, 2, total, 0, 1, 1, 0, 0x80, 50} + interfaces;
            case 3:
                return Bytes{4, 3, serial, 0};
            default:
                REQUIRE((request.value >> 8) == (is_super ? 0x2A : 0x29));
                return Bytes{9,
                             std::uint8_t(request.value >> 8),
                             std::uint8_t(sockets.size()),
                             0x20,
                             0,
                             50,
                             0,
                             0,
                             0};
            }
        }
        is_configured = is_configured || request.number == Request::set_configuration;
        depth = request.number == Request::set_hub_depth ? request.value : depth;
        if ((request.type & 0x7F) != 0x23 || request.number == Request::clear_translator) {
            return Bytes{};
        }
        Socket& socket = sockets.at(request.index - 1);
        if (request.number == Request::get_status) {
            const Speed own = socket.device ? socket.device->speed : Speed::full;
            const unsigned high =
                is_super ? socket.is_powered << 1
                         : socket.is_powered | (own == Speed::low) << 1 | (own == Speed::high) << 2;
            return Bytes{std::uint8_t(socket.is_connected() | socket.is_enabled << 1 |
                                      (socket.is_stuck ? 6 << 5 : 0)),
                         std::uint8_t(high), socket.has_changed, 0};
        }
        if (request.number == Request::clear_feature) {
            socket.has_changed = socket.has_changed && request.value != 16;
            socket.is_enabled = socket.is_enabled && request.value != 1;
        } else if (request.value == 8) {
            socket.has_changed = socket.is_powered = true;
        } else {
            socket.reset(request.value == 28);
        }
        return Bytes{};
    }
};

void Socket::reset(bool warm) {
    has_changed = has_changed || (is_stuck && warm);
    is_stuck = is_stuck && !warm;
    is_enabled = is_connected();
    if (device) {
        device->is_configured = false;
        for (Socket& behind : device->sockets) {
            behind.is_powered = behind.is_enabled = false;
        }
    }
}

const Bytes storage{9, 4, 0, 0, 2, 8, 6, 0x50, 0, 7, 5, 0x81, 2, 64, 0, 0, 7, 5, 2, 2, 64, 0, 0};
const Bytes keyboard{9, 4, 1, 0, 1, 3, 1, 1, 0, 7, 5, 0x83, 3, 8, 0, 10};

std::shared_ptr<Model> make(Speed speed, const Bytes& interfaces) {
    return std::make_shared<Model>(speed, interfaces);
}

std::shared_ptr<Model> hub(Speed speed, unsigned port, std::shared_ptr<Model> behind) {
    auto made = make(speed, {9, 4, 0, 0, 1, 9, 0, 0, 0, 7, 5, 0x81, 3, 2, 0, 12});
    made->sockets.resize(4);
    made->sockets[port - 1].device = std::move(behind);
    return made;
}

class ModelSlot final : public Slot {
public:
    explicit ModelSlot(std::shared_ptr<Model> model) : model_(std::move(model)) {}

    [[nodiscard]] std::uint8_t number() const override { return model_->slot; }
    [[nodiscard]] std::uint8_t address() const override { return 5; }
    Attempt<> set_packet_size(std::uint16_t /*size*/) override { return {}; }
    Attempt<> add(std::span<const Endpoint> /*endpoints*/) override { return {}; }
    Attempt<> make_hub(const HubDescriptor& /*hub*/) override { return {}; }
    void start(const Endpoint& /*endpoint*/, std::size_t, fs::ConstBytes) override {}

    Completion control(Request request, std::size_t length, fs::ConstBytes /*data*/) override {
        buffer_ = *model_->answer(request);
        buffer_.resize(std::min(length, buffer_.size()));
        return {Ending::done, test::view(buffer_)};
    }

    std::optional<Completion> finish(const Endpoint& /*endpoint*/) override {
        if (!model_->endings.empty()) {
            const Ending ending = model_->endings.back();
            model_->endings.pop_back();
            return Completion{ending};
        }
        buffer_ = {0};
        for (std::size_t i = 0; i < model_->sockets.size(); ++i) {
            buffer_[0] |= model_->sockets[i].has_changed ? 2 << i : 0;
        }
        return buffer_[0] == 0 ? std::nullopt
                               : std::optional(Completion{Ending::done, test::view(buffer_)});
    }

private:
    std::shared_ptr<Model> model_;
    Bytes buffer_;
};

class ModelController final : public Controller {
public:
    ModelController(std::array<Socket, 4>& sockets, bool& is_broken)
        : sockets_(sockets), is_broken_(is_broken) {}

    Attempt<> start() override {
        is_broken_ = false;
        for (Socket& socket : sockets_) {
            socket.is_enabled = false;
            socket.has_changed = socket.is_powered = true;
        }
        return {};
    }
    void halt() override {}
    Attempt<> poll() override { return is_broken_ ? problem("it is on fire") : Attempt<>(); }
    [[nodiscard]] unsigned count() const override { return 4; }

    std::bitset<256> take_news() override {
        std::bitset<256> news;
        for (unsigned i = 0; i < 4; ++i) {
            if (Socket& socket = sockets_[i]; socket.dark_until != 0 && socket.is_connected()) {
                socket.dark_until = 0;
                socket.has_changed = true;
            }
            news[i + 1] = sockets_[i].has_changed;
        }
        return news;
    }

    std::optional<PortStatus> status(unsigned port) override {
        const Socket& socket = sockets_[port - 1];
        return PortStatus{.is_connected = socket.is_connected(),
                          .is_enabled = socket.is_enabled,
                          .is_stuck = socket.is_stuck,
                          .has_changed = socket.has_changed,
                          .speed = socket.device ? socket.device->speed : Speed::full};
    }

    void acknowledge(unsigned port, const PortStatus& status) override {
        sockets_[port - 1].has_changed = sockets_[port - 1].has_changed && !status.has_changed;
    }

    void order(unsigned port, Action action) override {
        if (action == Action::reset || action == Action::warm_reset) {
            sockets_[port - 1].reset(action == Action::warm_reset);
        }
    }

    Attempt<std::unique_ptr<Slot>> address(const Route& route) override {
        const Socket* socket = &sockets_.at(route.root_port - 1);
        for (int level = 0; level < route.hubs; ++level) {
            REQUIRE(socket->device->is_configured);
            REQUIRE(socket->device->depth == (route.speed == Speed::super ? level : -1));
            socket = &socket->device->sockets.at((route.hub_ports >> 4 * level & 15) - 1);
        }
        REQUIRE(socket->is_enabled);
        REQUIRE(socket->device->speed == route.speed);
        socket->device->route = route;
        socket->device->slot = ++last_slot_;
        return std::make_unique<ModelSlot>(socket->device);
    }

private:
    std::array<Socket, 4>& sockets_;
    bool& is_broken_;
    std::uint8_t last_slot_ = 0;
};

struct Machine {
    Machine() { test::reports.clear(); }

    // Also a restart.
    void start() {
        bus.emplace(*ledger);
        bus->add(0x20, std::make_unique<ModelController>(ports, is_broken));
        bus->settle();
    }

    std::vector<Bus::Offer> offers() {
        bus->settle();
        std::vector<Bus::Offer> all = bus->offers();
        std::erase_if(all, [](const auto& each) { return each.function->kind == Class::hub; });
        return all;
    }

    Ledger::Entry only() {
        REQUIRE(offers().size() == 1);
        return *offers()[0].entry;
    }

    std::array<Socket, 4> ports;
    bool is_broken = false;
    std::unique_ptr<Ledger> ledger = std::make_unique<Ledger>();
    std::optional<Bus> bus;
};

TEST_CASE_FIXTURE(Machine, "a slow device gets the nearest high-speed hub for its translator") {
    const auto stick = make(Speed::full, storage);
    const auto near = hub(Speed::high, 3, hub(Speed::full, 4, stick));
    const auto fast = near->sockets[0].device = make(Speed::high, storage);
    ports[1].plug(hub(Speed::high, 2, near));
    start();
    REQUIRE(offers().size() == 2);
    CHECK(offers()[1].entry->place.name() == "00:04.0 port 2.2.3.4");
    CHECK(fast->route.translator_slot == 0);
    const xhci::Context slot = xhci::slot_context(stick->route, 5, nullptr);
    CHECK(slot == xhci::Context{0x28100432, 0x00020000, 0x300U + near->slot});

    // A stall or a failure is cleared in the translator, and in the device.
    const auto [device, function, entry] = offers()[1];
    for (const Ending ending : {Ending::stalled, Ending::failed}) {
        stick->endings = {ending};
        stick->requests.clear();
        near->requests.clear();
        device->start(*function, 13, {});
        CHECK(device->finish(*function)->ending == ending);
        REQUIRE(stick->requests.size() == 1);
        CHECK(stick->requests[0].index == 0x81);
        REQUIRE(near->requests.size() == 1);
        CHECK(near->requests[0].value == 0x9051);
    }
}

TEST_CASE_FIXTURE(Machine, "a hub that asks for 256 ms is polled every 8") {
    ports[0].plug(hub(Speed::high, 1, nullptr));
    start();
    CHECK(xhci::endpoint_context(bus->offers().at(0).function->in, 1)[0] == 0x60000);
}

TEST_CASE("a slot has the speed that its root port tells") {
    const Route route{.root_port = 1, .speed = Speed::super, .speed_number = 5};
    CHECK(xhci::slot_context(route, 1, nullptr)[0] == 0x08500000);
}

TEST_CASE_FIXTURE(Machine, "SuperSpeed hubs learn their depth, and stuck links get a warm reset") {
    const Bytes bursting{9, 4, 0,    0,  2, 8, 6, 0x50, 0, 7, 5, 0x81, 2, 0, 4,
                         0, 6, 0x30, 15, 0, 0, 0, 7,    5, 2, 2, 0,    4, 0};
    const auto inner = hub(Speed::super, 2, make(Speed::super, bursting));
    inner->sockets[1].is_stuck = true;
    ports[0].plug(hub(Speed::super, 4, inner));
    ports[0].is_stuck = true;
    start();
    CHECK(only().place.name() == "00:04.0 port 1.4.2");
    CHECK(xhci::endpoint_context(offers()[0].function->in, 0x123456789001) ==
          xhci::Context{0, 0x04000F36, 0x56789001, 0x1234, 3072});
    CHECK(test::reports.empty());
}

TEST_CASE_FIXTURE(Machine, "a keyboard that keeps failing is reset, and at last left alone") {
    const auto keys = make(Speed::low, keyboard);
    ports[0].plug(keys);
    start();
    CHECK(xhci::endpoint_context(offers()[0].function->in, 1) ==
          xhci::Context{0x60000, 0x0008003E, 1, 0, 0x80008});
    unsigned rounds = 0;
    for (; !offers().empty(); ++rounds) {
        keys->endings.assign(3, Ending::failed);
        CHECK(!offers()[0].device->take_report(*offers()[0].function));
    }
    CHECK(rounds == 4);
    CHECK(test::reports.contains("keeps failing"));
    ports[0].plug(keys);
    CHECK(offers().size() == 1);
}

TEST_CASE_FIXTURE(Machine, "a bad device is refused by name, once, and holds up no other") {
    const Bytes no_length = storage + Bytes{0, 5};
    const Bytes past_the_end = storage + Bytes{9, 5, 0};
    const Bytes twice = storage + storage;
    const Bytes no_way_out(storage.begin(), storage.end() - 7);
    const Bytes empty_packets{9, 4, 1, 0, 1, 3, 1, 1, 0, 7, 5, 0x83, 3, 0, 0, 10};
    std::vector<std::shared_ptr<Model>> bad{hub(Speed::high, 1, nullptr)};
    bad[0]->sockets.clear();
    for (const Bytes& interfaces : {no_length, past_the_end, twice, no_way_out, empty_packets}) {
        bad.push_back(make(Speed::high, interfaces));
    }
    auto chain = make(Speed::high, storage);
    for (int i = 0; i < 6; ++i) {
        chain = hub(Speed::high, 1, chain);
    }
    bad.push_back(chain);
    ports[1].plug(make(Speed::high, storage));
    start();
    for (const auto& device : bad) {
        test::reports.clear();
        ports[0].plug(device);
        CHECK(only().place.name() == "00:04.0 port 2");
        CHECK(test::reports.starts_with("cannot use the device at 00:04.0 port 1"));
        CHECK(std::ranges::count(test::reports, '\n') == 1);
    }
}

TEST_CASE_FIXTURE(Machine, "an attachment outlasts resets and restarts, and nothing else") {
    const auto stick = make(Speed::high, storage);
    const auto middle = hub(Speed::high, 1, stick);
    bool is_behind_hub = false;
    SUBCASE("on a root port") {}
    SUBCASE("behind a hub") {
        is_behind_hub = true;
    }
    ports[0].plug(is_behind_hub ? middle : stick);
    Socket& socket = is_behind_hub ? middle->sockets[0] : ports[0];
    start();
    std::uint64_t attachment = only().attachment;
    const auto is_new = [&] {
        return std::exchange(attachment, only().attachment) != only().attachment;
    };

    for (int i = 0; i < 6; ++i) {
        const std::uint64_t handle = offers()[0].function->handle;
        bus->reset(offers()[0]);
        CHECK(bus->offers().back().function->handle > handle);
        CHECK(!is_new());
    }
    CHECK(only().power_cuts == 0);
    bus.emplace(*ledger); // A successor that dies just after its reset of the controller.
    bus->add(0x20, std::make_unique<ModelController>(ports, is_broken));
    start();
    CHECK(!is_new());
    CHECK((only().power_cuts != 0) == is_behind_hub);

    socket.plug(stick);
    CHECK(is_new());
    const Bus::Offer pulled = offers()[0];
    socket.plug(stick); // and it has not been noticed yet
    bus->reset(pulled);
    CHECK(is_new());
    ports[0].has_changed = true; // while the server was dead
    start();
    CHECK(is_new());
    stick->serial = 2;
    start();
    CHECK(is_new());
    is_broken = true;
    CHECK(is_new());
    CHECK(test::reports.contains("the controller at 00:04.0 failed: it is on fire"));
}

TEST_CASE_FIXTURE(Machine, "a device that is slow to come back is waited for, but not for long") {
    ports[0].plug(make(Speed::super, storage));
    start();
    const std::uint64_t attachment = only().attachment;
    for (const Microseconds delay : {second, 10 * second}) {
        bus.emplace(*ledger);
        bus->add(0x20, std::make_unique<ModelController>(ports, is_broken));
        ports[0].dark_until = test::clock + delay;
        bus->service();
        CHECK(bus->offers().size() == (delay == second ? 1 : 0));
        test::clock += delay;
        CHECK((only().attachment == attachment) == (delay == second));
    }
}

} // namespace
