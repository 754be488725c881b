// PCI configuration space, with functions that QEMU doesn't have.
#pragma once

#include <doctest/doctest.h>

#include <array>
#include <map>

#include "servers/root/devices/pci_bus.h"

struct ModelFunction {
    std::array<std::uint8_t, 256> bytes{};
    std::array<std::uint8_t, 256> writable{};
    unsigned power = 0; // its capability. Waking resets the function

    [[nodiscard]] std::uint32_t get(unsigned offset, unsigned width = 4) const {
        std::uint32_t value = 0;
        for (unsigned i = 0; i < width; ++i) {
            value |= std::uint32_t{bytes.at(offset + i)} << 8 * i;
        }
        return value;
    }

    ModelFunction& put(unsigned offset, std::uint32_t value, std::uint32_t mask = 0) {
        for (unsigned i = 0; i < 4; ++i) {
            bytes.at(offset + i) = value >> 8 * i;
            writable.at(offset + i) = mask >> 8 * i;
        }
        return *this;
    }

    ModelFunction& capability(unsigned offset, unsigned id, unsigned flags) {
        put(offset, id | bytes[0x34] << 8U | flags << 16, 0xFFFF0000);
        bytes[0x34] = offset;
        bytes[6] |= 0x10;
        return *this;
    }
};

struct ModelBus final : root::pci::ConfigurationSpace {
    std::map<root::pci::Address, ModelFunction> functions;
    std::uint64_t paused = 0;

    ModelFunction& add(root::pci::Address address, std::uint32_t class_code,
                       std::uint32_t ids = 0x1234'8086) {
        ModelFunction& function = functions[address];
        std::fill(function.writable.begin() + 0x40, function.writable.end(), 0xFF);
        return function.put(0, ids).put(4, 0, 0x0507).put(8, class_code << 8).put(12, 0x80 << 16);
    }

    // `kind` is its type in the PCI Express capability, or 0 if it has none.
    ModelFunction& bridge(root::pci::Address address, unsigned first, unsigned last,
                          unsigned kind) {
        ModelFunction& function = add(address, 0x060400).put(12, 0x81 << 16);
        function.put(0x18, last << 16 | first << 8).put(0x24, 0x0001'FFF1);
        return kind == 0 ? function : function.capability(0x40, 0x10, kind << 4 | 2);
    }

    std::uint32_t read(root::pci::Address address, unsigned offset, unsigned width) override {
        return functions.contains(address) ? functions[address].get(offset, width) : ~0U;
    }

    void write(root::pci::Address address, unsigned offset, unsigned width,
               std::uint32_t value) override {
        ModelFunction& function = functions.at(address);
        if (offset >= 0x10 && offset < 0x28 && value == ~0U) {
            CHECK(function.get(4) % 4 == 0); // it would answer at another's addresses
        }
        const bool slept = function.power != 0 && function.get(function.power + 4) % 4 != 0;
        for (unsigned i = 0; i < width; ++i) {
            const unsigned mask = function.writable.at(offset + i);
            function.bytes[offset + i] =
                (function.bytes[offset + i] & ~mask) | (value >> 8 * i & mask);
        }
        for (unsigned i = 4; slept && offset == function.power + 4 && i < 0x40; ++i) {
            function.bytes[i] &= ~function.writable[i];
        }
    }

    void pause(std::uint64_t microseconds) override { paused += microseconds; }
};
