// Every port of every controller and hub, and the devices that come and go on them.
//
// A port is looked at when it has news, or when a time that it was given is up. Only one device is
// ever between its reset and its address, as USB demands, since nothing here runs at once.
#pragma once

#include <map>

#include "libfs/driver/world.h"
#include "servers/usb/hub.h"
#include "servers/usb/ledger.h"

namespace usb {

class Bus {
public:
    // Valid until the next service() or reset().
    struct Offer {
        Device* device;
        Function* function;
        const Ledger::Entry* entry;
    };

    explicit Bus(Ledger& ledger) : ledger_(ledger) {}
    Bus(const Bus&) = delete;
    Bus& operator=(const Bus&) = delete;
    ~Bus() { halt(); }

    // The controller is as the firmware or a predecessor has left it.
    void add(std::uint16_t address, std::unique_ptr<Controller> controller);
    // Returns when what is plugged in has been dealt with.
    void settle();
    void halt();

    void service();
    // When service() is due, even if no controller has news.
    [[nodiscard]] Microseconds next_due() const;
    [[nodiscard]] Microseconds last_change() const { return last_change_; }

    // In the order of their places. The version changes with them, and is never 0.
    [[nodiscard]] const std::vector<Offer>& offers() const { return offers_; }
    [[nodiscard]] std::uint64_t version() const { return version_; }

    void reset(const Offer& offer);

private:
    struct Root {
        Place place;
        std::unique_ptr<Controller> controller;
        unsigned starts = 0;
        bool is_running = false;
    };

    struct Port {
        Controller* controller;
        Ports* owner;
        Device* parent; // null on a root port
        std::uint8_t number;
        Microseconds due;
        Microseconds steady_at = world::never; // when what was plugged in has stopped bouncing
        unsigned failures = 0;
        std::unique_ptr<Device> device{};
        std::unique_ptr<Hub> hub{};
        const Ledger::Entry* entry = nullptr;
    };

    void start(Root& root);
    void add_ports(const Place& place, const Port& model);
    void take_news(const Place& place, Ports& ports);
    void step();
    void await_returns();
    void look(const Place& place, Port& port);
    [[nodiscard]] Attempt<Speed> reset_port(const Port& port, bool warm);
    [[nodiscard]] Attempt<> attach(const Place& place, Port& port);
    void detach(const Place& place);
    void list_offers();

    Ledger& ledger_;
    std::vector<Root> roots_;
    std::map<Place, Port> ports_;
    std::vector<Offer> offers_;
    std::uint64_t version_ = ledger_.next_number();
    Microseconds last_change_ = 0;
    bool has_reset_ = false; // so the ledger may await devices
};

} // namespace usb
