// The two kinds of memory that a driver shares with its device.
#pragma once

#include <task/hardware.h>

#include "libfs/driver/attempt.h"

namespace driver {

// x86 keeps stores in order, and loads too, so only the compiler needs telling.
inline void barrier() {
    asm volatile("" ::: "memory");
}

// Each access is one instruction, in order with all accesses to DMA memory.
class Registers {
public:
    Registers() = default;
    explicit Registers(std::byte* base) : base_(base) {}

    [[nodiscard]] bool present() const { return base_ != nullptr; }
    [[nodiscard]] Registers from(std::size_t offset) const { return Registers{base_ + offset}; }

    template <typename T = std::uint32_t>
    [[nodiscard]] T read(std::size_t offset) const {
        barrier();
        const T value = *reinterpret_cast<const volatile T*>(base_ + offset);
        barrier();
        return value;
    }

    template <typename T = std::uint32_t>
    void write(std::size_t offset, std::type_identity_t<T> value) const {
        barrier();
        *reinterpret_cast<volatile T*>(base_ + offset) = value;
        barrier();
    }

    // In halves, low first, which every kind of controller must accept.
    [[nodiscard]] std::uint64_t read_pair(std::size_t offset) const {
        const std::uint64_t low = read(offset);
        return low | std::uint64_t{read(offset + 4)} << 32;
    }
    void write_pair(std::size_t offset, std::uint64_t value) const {
        write(offset, std::uint32_t(value));
        write(offset + 4, std::uint32_t(value >> 32));
    }

    [[nodiscard]] bool any(std::size_t offset, std::uint32_t bits) const {
        return (read(offset) & bits) != 0;
    }
    void set(std::size_t offset, std::uint32_t bits) const { write(offset, read(offset) | bits); }
    void clear(std::size_t offset, std::uint32_t bits) const {
        write(offset, read(offset) & ~bits);
    }

private:
    std::byte* base_ = nullptr;
};

using task::hardware::DmaMemory;

inline Attempt<DmaMemory> allocate_dma(std::size_t size) {
    const auto memory = task::hardware::allocate_dma(size);
    if (!memory) {
        return problem("there is no memory left for DMA");
    }
    return *memory;
}

template <typename T>
T& laid_out_as(const DmaMemory& memory) {
    return *reinterpret_cast<T*>(memory.bytes.data());
}

} // namespace driver
