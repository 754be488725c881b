// An xHCI controller (xHCI 1.2): taking it from the firmware, its commands, its events, its ports.
#pragma once

#include "libfs/driver/pci.h"
#include "servers/usb/xhci/rings.h"

namespace usb::xhci {

class DeviceSlot;

class Xhci final : public Controller {
public:
    static constexpr std::uint32_t pci_class = 0x0C0330;

    // The function must be claimed. It is taken from the firmware, and otherwise left as it is.
    [[nodiscard]] static Attempt<std::unique_ptr<Xhci>> open(const pci::Function& function);
    explicit Xhci(const pci::Function& function) : function_(function) {}

    [[nodiscard]] Attempt<> start() override;
    void halt() override;
    [[nodiscard]] Attempt<> poll() override;
    [[nodiscard]] Attempt<std::unique_ptr<Slot>> address(const Route& route) override;

    [[nodiscard]] unsigned count() const override { return port_count_; }
    [[nodiscard]] std::bitset<256> take_news() override { return std::exchange(news_, {}); }
    [[nodiscard]] std::optional<PortStatus> status(unsigned port) override;
    void acknowledge(unsigned port, const PortStatus& status) override;
    void order(unsigned port, Action action) override;

private:
    friend class DeviceSlot;

    struct Protocol {
        bool is_super = false;
        std::uint8_t slot_type = 0;
    };

    [[nodiscard]] Attempt<> map();
    [[nodiscard]] Attempt<> read_capabilities(std::size_t offset);
    [[nodiscard]] Attempt<> reset();
    [[nodiscard]] Attempt<> lay_out();
    void set_command_ring(std::uint64_t value) const;
    [[nodiscard]] std::uint32_t read_port(unsigned port) const;
    void write_port(unsigned port, std::uint32_t bits);

    // Gives the event that completes it, whose code is 0 if the controller has failed.
    [[nodiscard]] Trb command(const Trb& trb);
    void abort_command();
    void ring(std::uint8_t slot, unsigned index) const { doorbells_.write(4 * slot, index); }
    void fail(const char* cause);

    pci::Function function_;
    Registers operational_;
    Registers interrupter_;
    Registers doorbells_;
    unsigned port_count_ = 0;
    unsigned slot_count_ = 0;
    unsigned scratchpad_count_ = 0;
    std::size_t context_size_ = 0;
    std::uint32_t acknowledgement_ = 0;     // of an interrupt, with the register's reserved bits
    std::array<Protocol, 256> protocols_{}; // by port

    Pool pool_;
    std::vector<Pool::Block> blocks_;   // that last until the next start
    std::uint64_t* contexts_ = nullptr; // where each slot's is
    DmaMemory input_{};                 // the contexts that a command reads
    DmaMemory control_buffer_{};
    DmaMemory command_memory_{};
    Ring commands_;
    EventRing events_;

    std::array<DeviceSlot*, 256> slots_{};
    std::uint64_t awaited_ = 0; // the command
    std::optional<Trb> answer_;
    std::bitset<256> news_;
    const char* failure_ = "it is not started";
};

} // namespace usb::xhci
