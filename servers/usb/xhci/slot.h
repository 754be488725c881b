// A device's contexts and transfer rings (xHCI 1.2, 4.3 to 4.11).
//
// A transfer is at most 64 KiB, in a buffer aligned to that, so each stage is a single TRB. That
// avoids all that controllers get wrong about chained TRBs, short packets within them, and links.
#pragma once

#include <map>

#include "servers/usb/xhci/controller.h"

namespace usb::xhci {

// Whether the command that `answer` completes has worked.
[[nodiscard]] Attempt<> check(const Trb& answer);

class DeviceSlot final : public Slot {
public:
    // The slot is enabled.
    DeviceSlot(Xhci& host, std::uint8_t number, const Route& route);
    DeviceSlot(const DeviceSlot&) = delete;
    DeviceSlot& operator=(const DeviceSlot&) = delete;
    ~DeviceSlot() override;

    [[nodiscard]] Attempt<> set_address();
    void take(const Trb& event);

    [[nodiscard]] std::uint8_t number() const override { return number_; }
    [[nodiscard]] std::uint8_t address() const override;
    [[nodiscard]] Attempt<> set_packet_size(std::uint16_t size) override;
    [[nodiscard]] Attempt<> add(std::span<const Endpoint> endpoints) override;
    [[nodiscard]] Attempt<> make_hub(const HubDescriptor& hub) override;
    [[nodiscard]] Completion control(Request request, std::size_t length,
                                     fs::ConstBytes data) override;
    void start(const Endpoint& endpoint, std::size_t length, fs::ConstBytes data) override;
    [[nodiscard]] std::optional<Completion> finish(const Endpoint& endpoint) override;

private:
    struct Pipe {
        Endpoint endpoint;
        Pool::Block ring_page;
        Pool::Block bulk_buffer{};
        Ring ring{*ring_page};
        DmaMemory buffer{};

        // Of the last transfer.
        std::array<std::uint64_t, 3> trbs{};
        std::size_t trb_count = 0;
        std::size_t length = 0;
        std::size_t bytes_in = 0;
        bool is_busy = false;
        unsigned code = 0;
    };

    [[nodiscard]] Attempt<> add_pipe(const Endpoint& endpoint);
    // `added` has a bit for each context that the command is to read.
    [[nodiscard]] Attempt<> describe(Trb::Type type, std::uint32_t added,
                                     const HubDescriptor* hub = nullptr);
    Trb order(Trb::Type type, unsigned index = 0, std::uint64_t parameter = 0);
    void submit(Pipe& pipe, std::span<const Trb> trbs, std::size_t length, fs::ConstBytes data);
    [[nodiscard]] Completion conclude(Pipe& pipe);

    Xhci& host_;
    std::uint8_t number_;
    Route route_;
    Pool::Block output_;
    std::map<unsigned, Pipe> pipes_; // by index
};

} // namespace usb::xhci
