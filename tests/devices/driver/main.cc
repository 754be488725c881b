// A driver of QEMU's `edu` device that does whatever it is told.
#include <l4/ports.h>
#include <task/stack.h>

#include <cstring>

#include "libfs/driver/pci.h"
#include "libfs/driver/waiter.h"
#include "libfs/server/object.h"
#include "tests/devices/driver/orders.h"

namespace test_driver {
namespace {

namespace hardware = task::hardware;
using fs::Result;
using Word = std::uint64_t;

constexpr Word device_buffer = 0x40000;

Result<Word> as_answer(const auto& result) {
    return result ? Result<Word>{0} : fs::fail(result.error());
}

class Edu final : public fs::Object {
public:
    Edu() {
        life_ = ++*reinterpret_cast<Word*>(task::keepsake().data()) - 1;
        if (task::name_of(task::self()) == "claimer") {
            static_cast<void>(life_ != 0 && driver::pci::Function{contested_function}.claim(0));
            return;
        }
        driver::pci::Scan scan;
        while (const auto function = scan.next()) {
            if (function->vendor() != 0x1234 || function->device() != 0x11E8) {
                continue;
            }
            const auto registers = function->map(0, 0, l4::page_size);
            if (registers && !registers_.present() && (function->claim(0) || function->claim(1))) {
                registers_ = *registers;
                function_ = function->address();
                function->enable();
                static_cast<void>(finish()); // what a predecessor has left it doing
            } else if (registers) {
                spare_ = *registers;
            }
        }
    }

    Result<fs::Attributes> attributes() override {
        return fs::Attributes{.kind = protocol::kind_file, .size = sizeof answer_};
    }

    Result<fs::VolumeStatus> volume() override { return fs::VolumeStatus{}; }
    Result<void> flush() override { return {}; }

    Result<fs::ConstBytes> view(fs::Offset /*offset*/, fs::Bytes /*buffer*/,
                                fs::Mode /*mode*/) override {
        return std::as_bytes(std::span{&answer_, 1});
    }

    Result<std::size_t> write(fs::Offset /*offset*/, fs::ConstBytes data,
                              fs::Mode /*mode*/) override {
        Order order{};
        std::memcpy(&order, data.data(), sizeof order);
        if (order.life != life_ && order.verb != Verb::life) {
            return fs::fail(fs::Error::input_output);
        }
        answer_ = TRY(obey(order));
        return data.size();
    }

private:
    Result<Word> obey(const Order& order) {
        const auto [first, second, third] = order.words;
        switch (order.verb) {
        case Verb::life:
            return life_;
        case Verb::function:
            return function_;
        case Verb::read_pci:
            return TRY(hardware::read_pci(first, second, 4));
        case Verb::write_pci:
            return as_answer(hardware::write_pci(first, second, 4, third));
        case Verb::claim:
            return as_answer(hardware::claim_pci(first, second));
        case Verb::map:
            return as_answer(hardware::map(first, second));
        case Verb::allocate:
            return TRY(hardware::allocate_dma(first)).physical;
        case Verb::attach:
            return as_answer(hardware::attach_interrupt(first));
        case Verb::route:
            return as_answer(hardware::route_interrupt(first));
        case Verb::read_port:
            return l4::read_port(first);
        case Verb::peek:
            return spare_.present() ? spare_.read(0) : 0;
        case Verb::fetch:
            copy(first, device_buffer, 1);
            return finish();
        case Verb::store:
        case Verb::send_off:
            copy(device_buffer, first, 3);
            return order.verb == Verb::store ? finish() : 0;
        case Verb::buffer:
            return memory_.physical;
        case Verb::kept:
            return driver::laid_out_as<Word>(memory_);
        case Verb::open_loan:
            return opened_ = TRY(hardware::open_loan({first}, hardware::Loan{second})).address;
        case Verb::close_loan:
            hardware::close_loan(hardware::Loan{first});
            return 0;
        case Verb::opened:
            return opened_;
        }
        return fs::fail(fs::Error::not_supported);
    }

    void copy(Word from, Word to, std::uint32_t command) const {
        registers_.write<Word>(0x80, from);
        registers_.write<Word>(0x88, to);
        registers_.write<Word>(0x90, sizeof(Word));
        registers_.write(0x98, command);
    }

    [[nodiscard]] Result<Word> finish() const {
        const bool is_done =
            driver::poll(10 * driver::second, [this] { return !registers_.any(0x98, 1); });
        return is_done ? Result<Word>{0} : fs::fail(fs::Error::busy);
    }

    Word life_;
    Word function_ = 0;
    Word answer_ = 0;
    Word opened_ = 0;
    driver::Registers registers_;
    driver::Registers spare_;
    driver::DmaMemory memory_ = driver::allocate_dma(l4::page_size).value();
};

class Server final : public fs::Service {
public:
    Result<void> start(std::vector<fs::Handle> /*below*/) override {
        edu_ = std::make_shared<Edu>();
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return edu_;
    }

private:
    std::shared_ptr<Edu> edu_;
};

} // namespace
} // namespace test_driver

int main() {
    test_driver::Server server;
    fs::serve(server);
}
