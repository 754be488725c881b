// I/O ports. The native kernel opens them only to some spaces: see <l4/port_ranges.h>.
#pragma once

#include <cstdint>

namespace l4 {

/// `T` is an unsigned type of 8, 16 or 32 bits.
template <typename T = std::uint8_t>
T read_port(std::uint16_t port) {
    T value = 0;
    asm volatile("in %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

template <typename T>
struct PortValue {
    using Type = T;
};

/// The width is never deduced from the value: it is a byte unless `T` is given.
template <typename T = std::uint8_t>
void write_port(std::uint16_t port, typename PortValue<T>::Type value) {
    asm volatile("out %0, %1" : : "a"(value), "Nd"(port));
}

} // namespace l4
