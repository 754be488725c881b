// What the boot loader said about the machine, copied out of memory that is about to be reused.
#pragma once

#include <l4/types.h>
#include <pc/boot_record.h>

#include "kernel/common/log.h"

namespace loader {

using l4::Word;

template <typename T>
T* at(Word physical) {
    return reinterpret_cast<T*>(std::uintptr_t(physical));
}
inline Word address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

struct Range {
    Word start = 0;
    Word end = 0;

    [[nodiscard]] Word size() const { return end - start; }
    [[nodiscard]] bool overlaps(Range other) const {
        return start < other.end && other.start < end;
    }
    [[nodiscard]] bool contains(Range other) const {
        return start <= other.start && other.end <= end;
    }
};

template <typename T, unsigned Capacity>
struct List {
    T items[Capacity];
    unsigned count = 0;

    void add(const T& item, const char* plural) {
        if (count == Capacity) {
            panic("too many ", plural);
        }
        items[count++] = item;
    }
    [[nodiscard]] T* begin() { return items; }
    [[nodiscard]] T* end() { return items + count; }
    [[nodiscard]] const T* begin() const { return items; }
    [[nodiscard]] const T* end() const { return items + count; }
};

struct FirmwareRange {
    static constexpr std::uint32_t ram = 1;

    Range range;
    std::uint32_t type; // as in E820
};

struct Module {
    Range range;
    const char* command_line;
};

struct Machine {
    const char* command_line = nullptr;
    List<FirmwareRange, 160> memory;
    List<Module, 64> modules;
    pc::BootRecord pc{}; // Its font is left empty, since modules move.

    /// Empty if no module is named "font".
    [[nodiscard]] Range font() const {
        constexpr char name[] = "font";
        for (const Module& module : modules) {
            unsigned same = 0;
            while (same < sizeof name && module.command_line[same] == name[same]) {
                ++same;
            }
            if (same == sizeof name) {
                return module.range;
            }
        }
        return {};
    }
};

/// From the registers of either Multiboot version.
void read_multiboot(Machine& machine, std::uint32_t magic, Word information);

} // namespace loader
