// The USB bus, for the tasks that drive its classes: see idl/usb.idl.
//
//   main     requests, and who may make them
//   bus      ports, and the devices that come and go on them; `ledger` says which have stayed
//   hub      a hub's ports
//   device   one device's configuration and transfers; `descriptors` reads what it says
//   xhci/    the controller, behind host.h
//
// Only xhci/ and this file know of the machine. A client's bytes are copied, so no client can aim
// the controller. Bulk and interrupt transfers hold nobody up; all else is waited for, with a
// limit.
#include <idl/serve.h>
#include <protocol/usb.h>
#include <task/memory.h>
#include <task/restart.h>

#include "libfs/driver/interrupt.h"
#include "libfs/driver/service.h"
#include "servers/usb/bus.h"
#include "servers/usb/timer.h"
#include "servers/usb/xhci/controller.h"

namespace usb {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;
using l4::Word;
using protocol::Usb;

constexpr Microseconds pending_time = second;

// An interrupt is only a hint, so one that is lost or missing costs time and nothing else.
constexpr Microseconds transfer_glance = millisecond;
constexpr Microseconds report_glance = 8 * millisecond;

static_assert(protocol::max_usb_transfer == largest_transfer);

Ledger& kept_ledger() {
    static_assert(sizeof(Ledger) <= 32 << 10);
    return *reinterpret_cast<Ledger*>(task::keepsake().data());
}

class Server final : public Service {
public:
    Server() {
        pci::Scan scan;
        while (const auto function = scan.next()) {
            if (function->class_code() == xhci::Xhci::pci_class && function->claim(0)) {
                add(*function);
            }
        }
        bus_.settle();
        if (!interrupts_.empty()) {
            timer_.start();
        }
    }

    Result<Usb::InterfacesReply> interfaces(l4::ThreadId caller) {
        const Class kind = TRY(class_of(caller));
        advance();
        list_.clear();
        for (const auto& [device, function, entry] : bus_.offers()) {
            if (function->kind == kind && list_.size() < protocol::max_usb_interfaces) {
                auto& record = list_.emplace_back(
                    function->handle, entry->attachment * 256 + function->number, entry->power_cuts,
                    device->route.speed == Speed::super ? 1 : 0);
                entry->place.name().copy(record.place, sizeof record.place - 1);
            }
        }
        const bool is_calm = bus_.next_due() == world::never;
        return {{bus_.version(), is_calm ? world::now() - bus_.last_change() : 0, list_}};
    }

    Result<Usb::RequestReply> request(l4::ThreadId caller, Word handle, Word number, Word value,
                                      Word length, fs::ConstBytes data) {
        const Bus::Offer offer = TRY(find(TRY(class_of(caller)), handle));
        if (number > 0xFF || value > 0xFFFF || length > protocol::max_usb_report ||
            (length != 0 && !data.empty())) {
            return fail(Error::invalid_argument);
        }
        const auto type = std::uint8_t(Request::of_class | Request::to_interface |
                                       (length != 0 ? Request::in : 0));
        const Completion completion = offer.device->control(
            {type, std::uint8_t(number), std::uint16_t(value), offer.function->number}, length,
            data);
        timer_.set(0); // It has taken in events that others may wait for.
        return answer<Usb::RequestReply>(completion);
    }

    idl::Deferrable<Usb::TransferReply> transfer(l4::ThreadId caller, Word handle, Word length,
                                                 fs::ConstBytes data) {
        const Bus::Offer offer = TRY(find(TRY(class_of(caller)), handle));
        if (offer.function->kind != Class::storage || length > largest_transfer ||
            (length == 0) == data.empty()) {
            return fail(Error::invalid_argument);
        }
        if (offer.function->busy != nullptr) {
            return fail(Error::busy);
        }
        offer.device->start(*offer.function, length, data);
        return defer({caller, Class::storage, handle, 0, world::now() + pending_time});
    }

    idl::Deferrable<Usb::ResumeReply> resume(l4::ThreadId caller, Word handle) {
        const Bus::Offer offer = TRY(find(TRY(class_of(caller)), handle));
        if (offer.function->kind != Class::storage || offer.function->busy == nullptr) {
            return fail(Error::invalid_argument);
        }
        return defer({caller, Class::storage, handle, 0, world::now() + pending_time});
    }

    Result<void> reset(l4::ThreadId caller, Word handle) {
        bus_.reset(TRY(find(TRY(class_of(caller)), handle)));
        advance();
        return {};
    }

    idl::Deferrable<Usb::AwaitReportReply> await_report(l4::ThreadId caller, Word version,
                                                        Word time) {
        if (TRY(class_of(caller)) != Class::keyboard) {
            return fail(Error::access_denied);
        }
        const Microseconds now = world::now();
        const Microseconds deadline =
            time == 0 ? world::never : now + std::min(time, world::never - now);
        return defer({caller, Class::keyboard, 0, version, deadline});
    }

    void unhandled(l4::ThreadId sender, l4::Tag /*tag*/) {
        if (std::ranges::find(interrupts_, sender, &Interrupt::sender) != interrupts_.end()) {
            advance();
        }
    }

    void wake(l4::ThreadId /*caller*/) { advance(); }

private:
    struct Waiter {
        l4::ThreadId thread;
        Class kind;
        Word handle;  // for a transfer
        Word version; // for a report
        Microseconds deadline;
    };

    void add(const pci::Function& function) {
        auto controller = xhci::Xhci::open(function);
        if (!controller) {
            world::report("cannot use the controller at " + function.name() + ": " +
                          controller.error());
            return;
        }
        // Only now, since the firmware may have used the interrupt until it handed over.
        is_polled_ = interrupts_.emplace_back(function.address()).sender().is_nil() || is_polled_;
        bus_.add(function.address(), *std::move(controller));
    }

    Result<Class> class_of(l4::ThreadId caller) {
        const std::string_view path = TRY(admit(caller));
        if (path != "keyboard" && path != "storage") {
            return fail(Error::access_denied);
        }
        return path == "keyboard" ? Class::keyboard : Class::storage;
    }

    [[nodiscard]] Result<Bus::Offer> find(Class kind, Word handle) const {
        for (const Bus::Offer& offer : bus_.offers()) {
            if (offer.function->handle == handle && offer.function->kind == kind) {
                return offer;
            }
        }
        return fail(Error::not_found);
    }

    template <typename Reply>
    static Result<Reply> answer(const Completion& completion) {
        if (completion.ending == Ending::failed) {
            return fail(Error::input_output);
        }
        const bool is_done = completion.ending == Ending::done;
        return Reply{is_done ? protocol::usb_done : protocol::usb_stalled, completion.data};
    }

    decltype(idl::deferred) defer(const Waiter& waiter) {
        std::erase_if(waiters_, [&](const Waiter& other) { return other.thread == waiter.thread; });
        waiters_.push_back(waiter);
        advance();
        return idl::deferred;
    }

    // `transfer` and `resume` have the same reply.
    bool answer_transfer(const Waiter& waiter) {
        Result<Usb::TransferReply> reply = Usb::TransferReply{protocol::usb_pending, {}};
        const auto offer = find(waiter.kind, waiter.handle);
        if (!offer || offer->function->busy == nullptr) {
            reply = fail(Error::not_found);
        } else if (const auto completion = offer->device->finish(*offer->function)) {
            reply = answer<Usb::TransferReply>(*completion);
        } else if (world::now() < waiter.deadline) {
            return false;
        }
        static_cast<void>(Usb::reply_transfer(waiter.thread, reply));
        return true;
    }

    // The keyboards take turns, so that one which never pauses shuts no other out.
    bool answer_report(const Waiter& waiter) {
        Usb::AwaitReportReply reply{};
        const auto& offers = bus_.offers();
        const bool is_current = waiter.version == bus_.version();
        for (std::size_t left = offers.size(); is_current && left > 0 && reply.handle == 0;
             --left) {
            const auto& [device, function, entry] = offers[++turn_ % offers.size()];
            if (function->kind != waiter.kind) {
                continue;
            }
            if (const auto report = device->take_report(*function)) {
                reply = {function->handle,
                         report->first(std::min<Word>(report->size(), protocol::max_usb_report))};
            }
        }
        if (is_current && reply.handle == 0 && world::now() < waiter.deadline) {
            return false;
        }
        static_cast<void>(Usb::reply_await_report(waiter.thread, reply));
        return true;
    }

    void advance() {
        task::note_progress();
        bus_.service();
        std::erase_if(waiters_, [this](const Waiter& waiter) {
            return waiter.kind == Class::storage ? answer_transfer(waiter) : answer_report(waiter);
        });
        const Microseconds now = world::now();
        Microseconds due = bus_.next_due();
        for (const Waiter& waiter : waiters_) {
            const Microseconds glance =
                waiter.kind == Class::storage ? transfer_glance : report_glance;
            const bool listens = waiter.kind == Class::storage || !bus_.offers().empty();
            due = std::min({due, waiter.deadline, is_polled_ && listens ? now + glance : due});
        }
        timer_.set(due);
    }

    void forget(task::Id ended) override {
        std::erase_if(waiters_, [ended](const Waiter& each) {
            return task::id_of(each.thread.raw) == ended;
        });
    }

    void shut_down() override {
        waiters_.clear();
        bus_.halt();
    }

    Bus bus_{kept_ledger()};
    std::vector<Interrupt> interrupts_;
    bool is_polled_ = false;
    std::vector<Waiter> waiters_;
    std::vector<protocol::UsbInterface> list_;
    std::size_t turn_ = 0;
    Timer timer_;
};

} // namespace
} // namespace usb

int main() {
    using namespace protocol;
    const auto buffers = task::allocate(idl::buffer_bytes<Usb, Server, Inspect>).value();
    usb::Server server;
    usb::Server::announce_start();
    idl::serve<Usb, Server, Inspect>(server, {.buffers = buffers});
}
