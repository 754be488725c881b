// A Serial ATA disk on a port of an AHCI controller.
//
// A command is queued (NCQ) only if it has company. One that fails makes the disk drop all that are
// queued, so those are then given again one by one, and each gets a verdict of its own.
#include <bit>
#include <cstddef>

#include "servers/disk/ahci_controller.h"
#include "servers/disk/ata.h"
#include "servers/disk/queue.h"

namespace disk::ahci {
namespace {

constexpr unsigned slot_count = 32;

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
static_assert(buffer_size <= 4 << 20, "one region holds any command's bytes");

struct CommandTable {
    ata::Frame frame;
    alignas(128) Region region;
};

struct PortMemory {
    std::array<CommandHeader, slot_count> commands;
    alignas(256) std::array<std::byte, 256> received_frames;
    std::array<CommandTable, slot_count> tables;
    ata::IdentifyData identify_data; // or a page of a log
};

struct Kept {
    Binding binding;
    bool is_resetting; // so the link's state is this server's own doing, or a predecessor's
};

// It comes before all that may reset the link, which wipes out the signs.
void begin_reset(const Port& port) {
    Kept& kept = kept_by_device<Kept>();
    kept.binding.note_absence(!kept.is_resetting && (port.is_empty() || port.has_new_disk()));
    kept.is_resetting = true;
}

class SerialAta final : public QueuedDevice {
public:
    SerialAta(Port port, DmaMemory memory, DmaMemory data, Waiter& waiter)
        : port_(port), memory_(memory), data_(data), waiter_(waiter) {}

    Attempt<Geometry> reset() override {
        begin_reset(port_);
        TRY(port_.halt());
        TRY(kept_.binding.check());
        const Attempt<> linked =
            port_.reset(memory_.physical, memory_.physical + offsetof(PortMemory, received_frames));
        kept_.binding.note_absence(!linked && port_.is_empty());
        TRY(Attempt<>(linked));
        kept_.is_resetting = false;
        if (!ask(ata::frame(ata::Code::identify_device))) {
            return problem("it does not answer IDENTIFY DEVICE");
        }
        const ata::Identity identity =
            TRY(ata::parse(laid_out_as<PortMemory>(memory_).identify_data));
        TRY(kept_.binding.confirm(identity.serial));
        identity_ = identity;
        const unsigned depth = std::min(identity.queue_depth, port_.queue_depth());
        set_limits(identity.geometry, trusts_queue_ ? depth : 1, identity.flush.has_value());
        return identity.geometry;
    }

    fs::Bytes buffer() override { return data_.bytes; }
    [[nodiscard]] std::uint64_t buffer_address() const override { return data_.physical; }
    [[nodiscard]] bool reaches_loans() const override { return port_.has_wide_addresses(); }

    Attempt<> shut_down() override {
        // This parks the heads. A disk without power management refuses it, which does no harm.
        const bool is_lost = run(ata::frame(ata::Code::standby_immediate)) == Outcome::lost;
        return is_lost ? problem("the disk does not stop") : pause();
    }

    Attempt<> pause() override {
        return port_.make_idle() ? Attempt<>() : problem("the disk does not stop");
    }

    [[nodiscard]] std::string model() const override { return identity_ ? identity_->model : ""; }
    [[nodiscard]] bool is_gone() const override { return kept_.binding.has_ended(); }

private:
    void prepare(unsigned slot, const Command& command, std::uint64_t address) override {
        slots_[slot] = {command, address};
    }

    Ended advance(Slots fresh, Slots busy) override {
        if (fresh == busy && std::has_single_bit(busy)) {
            return run_singly(busy, {});
        }
        for (Slots rest = fresh; rest != 0; rest &= rest - 1) {
            const unsigned slot = std::countr_zero(rest);
            const Command& command = slots_[slot].command;
            describe(slot, ata::queued_frame(command, slot), slots_[slot].address, size_of(command),
                     command.operation == Operation::write);
        }
        if (fresh != 0) {
            port_.issue_queued(std::uint32_t(fresh));
        }
        Slots done = 0;
        const auto causes = await([&] { return (done = busy & ~Slots{port_.active()}) != 0; });
        if (causes && (*causes & Port::device_error) == 0) {
            return {.done = done};
        }
        if (causes && end_queue_error()) {
            return run_singly(busy & ~done, {.done = done});
        }
        trusts_queue_ = false; // some disks and controllers fail only with queued commands
        return {.rest_lost = true};
    }

    // Section 6.2.2.2. A disk without the log, such as QEMU's, goes on with the other commands, and
    // only a reset stops it. It is sound, and so keeps its write cache.
    bool end_queue_error() {
        if (identity_->has_logs) {
            return port_.restart() && ask(ata::queue_error_frame());
        }
        const Geometry before = identity_->geometry;
        return reset() == before;
    }

    Ended run_singly(Slots slots, Ended ended) {
        for (; slots != 0 && !ended.rest_lost; slots &= slots - 1) {
            const Outcome outcome = run(slots_[std::countr_zero(slots)]);
            ended.done |= outcome == Outcome::done ? slots & -slots : 0;
            ended.failed |= outcome == Outcome::failed ? slots & -slots : 0;
            ended.rest_lost = outcome == Outcome::lost;
        }
        return ended;
    }

    [[nodiscard]] std::size_t size_of(const Command& command) const {
        return command.count * identity_->geometry.sector_size;
    }

    Outcome run(const Job& job) {
        const Command& command = job.command;
        if (command.operation == Operation::flush) {
            return run(ata::frame(*identity_->flush));
        }
        const Outcome outcome = run(ata::frame(*identity_, command), job.address, size_of(command),
                                    command.operation == Operation::write);
        const std::size_t moved = laid_out_as<PortMemory>(memory_).commands[0].bytes_moved;
        return outcome == Outcome::done && moved < size_of(command) ? Outcome::failed : outcome;
    }

    // For a command that gives 512 bytes about the disk.
    bool ask(const ata::Frame& frame) {
        return run(frame, memory_.physical + offsetof(PortMemory, identify_data),
                   sizeof(ata::IdentifyData)) == Outcome::done;
    }

    void describe(unsigned slot, const ata::Frame& frame, std::uint64_t address, std::size_t size,
                  bool writes) const {
        auto& memory = laid_out_as<PortMemory>(memory_);
        memory.tables[slot].frame = frame;
        memory.tables[slot].region = {address, 0, std::uint32_t(size - 1)};
        memory.commands[slot] = {
            .flags = std::uint16_t(frame.size() / 4 | (writes ? CommandHeader::writes : 0)),
            .regions = std::uint16_t(size != 0 ? 1 : 0),
            .table = memory_.physical + offsetof(PortMemory, tables) + slot * sizeof(CommandTable)};
    }

    Outcome run(const ata::Frame& frame, std::uint64_t address = 0, std::size_t size = 0,
                bool writes = false) {
        describe(0, frame, address, size, writes);
        port_.issue();
        const auto causes = await([this] { return !port_.is_issued(); });
        if (!causes) {
            return Outcome::lost;
        }
        if ((*causes & Port::device_error) != 0 || port_.reports_error()) {
            return port_.restart() ? Outcome::failed : Outcome::lost;
        }
        return Outcome::done;
    }

    // Until `has_ended` or an error. Gives the interrupt causes, or none if commands are lost.
    std::optional<std::uint32_t> await(auto has_ended) {
        std::uint32_t causes = 0;
        const bool in_time = waiter_.until([&] {
            causes |= port_.acknowledge();
            return has_ended() || (causes & (Port::device_error | Port::link_faults)) != 0;
        });
        causes |= port_.acknowledge(); // it may have ended just after the last look at these
        return in_time && (causes & Port::link_faults) == 0 ? std::optional(causes) : std::nullopt;
    }

    Port port_;
    DmaMemory memory_;
    DmaMemory data_;
    Waiter& waiter_;
    Kept& kept_ = kept_by_device<Kept>();
    std::optional<ata::Identity> identity_;
    std::array<Job, slot_count> slots_{};
    bool trusts_queue_ = true;
};

bool drives(const pci::Function& function) {
    return function.class_code() == 0x01'06'01;
}

Attempt<std::optional<Unit>> next_disk(const pci::Function& function, Unit from) {
    return TRY(Controller::open(function)).next_disk(from);
}

Attempt<Unit> count_units(const pci::Function& function) {
    return TRY(Controller::open(function)).count_ports();
}

Attempt<std::unique_ptr<Device>> open(const pci::Function& function, Unit unit, Waiter& waiter) {
    const Controller controller = TRY(Controller::open(function));
    const DmaMemory memory = TRY(allocate_dma(sizeof(PortMemory)));
    const DmaMemory data = TRY(allocate_dma(buffer_size));
    if (!controller.reaches(memory) || !controller.reaches(data)) {
        return problem("its controller needs memory below 4 GiB, and none is free");
    }
    begin_reset(controller.port(unit));
    TRY(controller.start(function, unit));
    return std::make_unique<SerialAta>(controller.port(unit), memory, data, waiter);
}

} // namespace
} // namespace disk::ahci

const disk::Driver disk::ahci_driver{"ahci", ahci::drives, ahci::next_disk, ahci::open,
                                     ahci::count_units};
