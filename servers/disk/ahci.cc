// A Serial ATA disk on a port of an AHCI controller.
#include <cstddef>

#include "servers/disk/ahci_controller.h"
#include "servers/disk/ata.h"

namespace disk::ahci {
namespace {

struct CommandHeader {
    static constexpr std::uint16_t writes = 1U << 6;

    std::uint16_t flags; // and the frame's length, in units of 4 bytes
    std::uint16_t regions;
    std::uint32_t bytes_moved;
    std::uint64_t table;
    std::array<std::uint32_t, 4> reserved;
};

struct Region {
    std::uint64_t address;
    std::uint32_t reserved;
    std::uint32_t last_byte;
};
static_assert(buffer_size <= 4 << 20, "one region holds the buffer");

struct CommandTable {
    ata::Frame frame;
    alignas(128) Region region;
};

struct PortMemory {
    std::array<CommandHeader, 32> commands;
    alignas(256) std::array<std::byte, 256> received_frames;
    CommandTable table;
    ata::IdentifyData identify_data;
};

class SerialAta final : public Device {
public:
    SerialAta(Port port, DmaMemory memory, DmaMemory data, Waiter& waiter)
        : port_(port), memory_(memory), data_(data), waiter_(waiter) {}

    Attempt<Geometry> reset() override {
        TRY(port_.reset(memory_.physical,
                        memory_.physical + offsetof(PortMemory, received_frames)));
        if (run(ata::frame(ata::Code::identify_device),
                memory_.physical + offsetof(PortMemory, identify_data),
                sizeof(ata::IdentifyData)) != Outcome::done) {
            return problem("it does not answer IDENTIFY DEVICE");
        }
        const ata::Identity identity =
            TRY(ata::parse(laid_out_as<PortMemory>(memory_).identify_data));
        if (identity_ && identity_->serial != identity.serial) {
            return problem("another disk has taken its place");
        }
        identity_ = identity;
        return identity.geometry;
    }

    fs::Bytes buffer() override { return data_.bytes; }

    Outcome execute(const Command& command) override {
        if (command.operation == Operation::flush) {
            return identity_->flush ? run(ata::frame(*identity_->flush)) : Outcome::done;
        }
        const std::size_t size = command.count * identity_->geometry.sector_size;
        const Outcome outcome = run(ata::frame(*identity_, command), data_.physical, size,
                                    command.operation == Operation::write);
        const bool whole = laid_out_as<PortMemory>(memory_).commands[0].bytes_moved >= size;
        return outcome == Outcome::done && !whole ? Outcome::failed : outcome;
    }

    Attempt<> shut_down() override {
        // This parks the heads. A disk without power management refuses it, which does no harm.
        if (run(ata::frame(ata::Code::standby_immediate)) == Outcome::lost || !port_.make_idle()) {
            return problem("the disk does not stop");
        }
        return {};
    }

private:
    Outcome run(const ata::Frame& frame, std::uint64_t address = 0, std::size_t size = 0,
                bool writes = false) {
        auto& memory = laid_out_as<PortMemory>(memory_);
        memory.table = {frame, {address, 0, std::uint32_t(size - 1)}};
        memory.commands[0] = {
            .flags = std::uint16_t(frame.size() / 4 | (writes ? CommandHeader::writes : 0)),
            .regions = std::uint16_t(size != 0 ? 1 : 0),
            .table = memory_.physical + offsetof(PortMemory, table)};
        port_.issue();

        std::uint32_t causes = 0;
        const bool ended = waiter_.until([&] {
            causes |= port_.acknowledge();
            return !port_.is_issued() || (causes & (Port::device_error | Port::link_faults)) != 0;
        });
        causes |= port_.acknowledge(); // it may have ended just after the last look at these
        if (!ended || (causes & Port::link_faults) != 0) {
            return Outcome::lost;
        }
        if ((causes & Port::device_error) != 0 || port_.reports_error()) {
            return port_.restart() ? Outcome::failed : Outcome::lost;
        }
        return Outcome::done;
    }

    Port port_;
    DmaMemory memory_;
    DmaMemory data_;
    Waiter& waiter_;
    std::optional<ata::Identity> identity_;
};

bool drives(const pci::Function& function) {
    return function.class_code() == 0x01'06'01;
}

Attempt<std::optional<Unit>> next_disk(const pci::Function& function, Unit from) {
    return TRY(Controller::open(function)).next_disk(from);
}

Attempt<std::unique_ptr<Device>> open(const pci::Function& function, Unit unit, Waiter& waiter) {
    const Controller controller = TRY(Controller::open(function));
    const DmaMemory memory = TRY(allocate_dma(sizeof(PortMemory)));
    const DmaMemory data = TRY(allocate_dma(buffer_size));
    if (!controller.reaches(memory) || !controller.reaches(data)) {
        return problem("its controller needs memory below 4 GiB, and none is free");
    }
    TRY(controller.start(function, unit));
    return std::make_unique<SerialAta>(controller.port(unit), memory, data, waiter);
}

} // namespace
} // namespace disk::ahci

const disk::Driver disk::ahci_driver{"ahci", ahci::drives, ahci::next_disk, ahci::open};
