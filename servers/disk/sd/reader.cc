// A card in an SD host controller on PCI, whose slots are its units.
#include "servers/disk/drivers.h"
#include "servers/disk/sd/slot.h"

namespace disk::sd {
namespace {

class Reader final : public Device {
public:
    Reader(const pci::Function& function, Slot slot)
        : function_(function), slot_(std::move(slot)) {}

    Attempt<Geometry> reset() override {
        binding_.note_absence(slot_.card_has_left());
        TRY(slot_.switch_off());
        TRY(binding_.check());
        function_.enable();
        const auto started = card_.start();
        // A card's contacts part before the reader notices, which it may do just as it is reset.
        binding_.note_absence(!started && slot_.card_has_left());
        Geometry geometry = TRY(started);
        TRY(binding_.confirm(card_.identity()));
        geometry.read_only |= slot_.is_write_protected();
        return geometry;
    }

    fs::Bytes buffer() override { return slot_.buffer(); }
    Outcome execute(const Command& command) override { return card_.execute(command); }
    [[nodiscard]] std::string model() const override { return card_.model(); }
    [[nodiscard]] bool is_gone() const override { return binding_.has_ended(); }
    Attempt<> shut_down() override { return slot_.switch_off(); }

private:
    pci::Function function_;
    Slot slot_;
    Card card_{slot_};
    Binding& binding_ = kept_by_device<Binding>();
};

constexpr unsigned slot_information = 0x40;

bool drives(const pci::Function& function) {
    return function.class_code() >> 8 == 0x08'05;
}

Attempt<Registers> map_slot(const pci::Function& function, Unit slot) {
    return function.map((function.read(slot_information, 1) & 7) + slot, 0, slot_registers_size);
}

Attempt<Unit> count_slots(const pci::Function& function) {
    return (function.read(slot_information, 1) >> 4 & 7) + 1;
}

Attempt<std::optional<Unit>> next_disk(const pci::Function& function, Unit from) {
    for (Unit slot = from; slot < TRY(count_slots(function)); ++slot) {
        if (holds_card(TRY(map_slot(function, slot)))) {
            return slot;
        }
    }
    return std::nullopt;
}

Attempt<std::unique_ptr<Device>> open(const pci::Function& function, Unit unit, Waiter& waiter) {
    const Registers registers = TRY(map_slot(function, unit));
    const DmaMemory table = TRY(allocate_dma(l4::page_size));
    const DmaMemory data = TRY(allocate_dma(buffer_size));
    const bool has_dma = (function.class_code() & 0xFF) == 1;
    return std::make_unique<Reader>(function, Slot{registers, has_dma, table, data, waiter});
}

} // namespace
} // namespace disk::sd

const disk::Driver disk::sd_driver{"sd", sd::drives, sd::next_disk, sd::open, sd::count_slots};
