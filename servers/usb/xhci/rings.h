// The memory that the controller shares, and the rings in it (xHCI 1.2, 4.9).
#pragma once

#include <algorithm>

#include "libfs/driver/memory.h"
#include "servers/usb/xhci/formats.h"

namespace usb::xhci {

inline constexpr std::size_t page = 4096;

// The root task never takes DMA memory back, so what a device leaves goes to the next.
class Pool {
public:
    struct GiveBack {
        Pool* pool;
        void operator()(DmaMemory* memory) const { pool->spare_.emplace_back(memory); }
    };
    using Block = std::unique_ptr<DmaMemory, GiveBack>;

    // Zeroed, and aligned to its size, so that it crosses none of the boundaries that matter.
    [[nodiscard]] Attempt<Block> take(std::size_t size) {
        const auto found =
            std::ranges::find(spare_, size, [](const auto& each) { return each->bytes.size(); });
        if (found != spare_.end()) {
            Block block{found->release(), {this}};
            spare_.erase(found);
            std::ranges::fill(block->bytes, std::byte{});
            return block;
        }
        const DmaMemory memory = TRY(allocate_dma(size));
        if (!reaches_all && memory.physical + size > 1ULL << 32) {
            return problem("the controller cannot reach memory above 4 GiB");
        }
        return Block{new DmaMemory{memory}, {this}};
    }

    bool reaches_all = false;

private:
    std::vector<std::unique_ptr<DmaMemory>> spare_;
};

// For commands or transfers, one at a time, so it is never full. It takes the start of a page:
// some controllers read ahead, past a ring's end.
class Ring {
public:
    static constexpr std::size_t count = 64;

    Ring() = default;
    explicit Ring(const DmaMemory& memory)
        : trbs_(&laid_out_as<Trb>(memory)), address_(memory.physical) {}

    // With its cycle bit.
    [[nodiscard]] std::uint64_t next() const { return (address_ + next_ * sizeof(Trb)) | cycle_; }

    // The controller sees none of them before it can see all. Their addresses are left in `places`.
    void push(std::span<const Trb> trbs, std::span<std::uint64_t> places) {
        Trb& first = trbs_[next_];
        for (std::size_t i = 0; i < trbs.size(); ++i) {
            places[i] = address_ + next_ * sizeof(Trb);
            put(trbs[i], i == 0 ? cycle_ ^ 1 : cycle_);
            if (next_ == count - 1) {
                put(Trb::make(Trb::link, address_, 0, Trb::toggles_cycle), cycle_);
                next_ = 0;
                cycle_ ^= 1;
            }
        }
        barrier();
        static_cast<volatile std::uint32_t&>(first.control) = first.control ^ Trb::cycle;
    }

private:
    void put(const Trb& trb, std::uint32_t cycle) {
        Trb& place = trbs_[next_++];
        place.parameter = trb.parameter;
        place.status = trb.status;
        barrier();
        static_cast<volatile std::uint32_t&>(place.control) = trb.control | cycle;
    }

    Trb* trbs_ = nullptr;
    std::uint64_t address_ = 0;
    std::size_t next_ = 0;
    std::uint32_t cycle_ = 1;
};

class EventRing {
public:
    static constexpr std::size_t count = page / sizeof(Trb);

    EventRing() = default;
    explicit EventRing(const DmaMemory& memory)
        : trbs_(&laid_out_as<Trb>(memory)), address_(memory.physical) {}

    [[nodiscard]] std::uint64_t next() const { return address_ + next_ * sizeof(Trb); }

    [[nodiscard]] std::optional<Trb> take() {
        barrier();
        if ((trbs_[next_].control & Trb::cycle) != cycle_) {
            return std::nullopt;
        }
        barrier();
        const Trb event = trbs_[next_];
        if (++next_ == count) {
            next_ = 0;
            cycle_ ^= 1;
        }
        return event;
    }

private:
    const Trb* trbs_ = nullptr;
    std::uint64_t address_ = 0;
    std::size_t next_ = 0;
    std::uint32_t cycle_ = 1;
};

} // namespace usb::xhci
