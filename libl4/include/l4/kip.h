// The kernel interface page: what the kernel tells every address space about itself.
#pragma once

#include <cstddef>
#include <l4/types.h>

namespace l4 {

/// Feature strings of the native kernel's extensions.
namespace feature {
/// I/O ports can be closed, and opened by range: see <l4/port_ranges.h>.
inline constexpr char port_ranges[] = "port-ranges";
/// ExchangeRegisters also works from the space of the target's pager.
inline constexpr char pager_exchange_registers[] = "pagerexregs";
/// The kernel can record a trace, and has the architecture call `trace_name_call`.
inline constexpr char trace[] = "trace";
} // namespace feature

inline constexpr unsigned trace_name_call = 0;
inline constexpr Word max_trace_name_bytes = 256;

enum class MemoryType : std::uint8_t {
    undefined = 0,
    ram = 1,
    reserved = 2,
    dedicated = 3,
    shared = 4,
    loader = 14,
    firmware = 15, // the subtype is the E820 type
};

/// Subtypes of `MemoryType::loader`.
namespace loader_memory {
inline constexpr unsigned tables = 1;
inline constexpr unsigned initial_server = 2;
inline constexpr unsigned module = 3;
} // namespace loader_memory

/// A range of memory. Later descriptors override earlier ones.
struct MemoryDescriptor {
    Word low_word;
    Word high_word;

    /// `high` is inclusive.
    static constexpr MemoryDescriptor make(Word low, Word high, MemoryType type,
                                           unsigned subtype = 0, bool is_virtual = false) {
        return {(low & ~Word{1023}) | (is_virtual ? 512 : 0) | (subtype & 15) << 4 | Word(type),
                high & ~Word{1023}};
    }

    [[nodiscard]] constexpr MemoryType type() const { return MemoryType(low_word & 15); }
    [[nodiscard]] constexpr unsigned subtype() const { return unsigned(bit_field(low_word, 4, 4)); }
    [[nodiscard]] constexpr bool is_virtual() const { return (low_word & 512) != 0; }
    [[nodiscard]] constexpr Word low() const { return low_word & ~Word{1023}; }
    [[nodiscard]] constexpr Word high() const { return high_word | 1023; }
};

struct MemoryDescriptors {
    const MemoryDescriptor* first;
    Word count;

    [[nodiscard]] const MemoryDescriptor* begin() const { return first; }
    [[nodiscard]] const MemoryDescriptor* end() const { return first + count; }
};

struct InitialServer {
    Word stack_pointer;
    Word entry;
    Word low;
    Word high;
};

struct ProcessorDescriptor {
    Word bus_khz;
    Word core_khz;
    Word unused[2];
};

/// Followed by the version string and the feature strings, ended by an empty one.
struct KernelDescriptor {
    Word id;
    Word date;
    Word version;
    Word supplier;
};

/// The order of `Kip::system_calls`.
enum class SystemCall : std::uint8_t {
    space_control,
    thread_control,
    processor_control,
    memory_control,
    ipc,
    lipc,
    unmap,
    exchange_registers,
    system_clock,
    thread_switch,
    schedule,
};
inline constexpr unsigned system_call_count = 11;

/// The same layout in 32-bit code, for the loader.
struct Kip {
    static constexpr Word expected_magic = 0x4BE6344C; // "L4µK"

    Word magic;
    Word api_version;
    Word api_flags;
    Word kernel_descriptor_offset;
    Word debugger[4];
    InitialServer sigma0;
    InitialServer sigma1;
    InitialServer root_task;
    Word unused_0;
    Word memory_info; // count, and offset from bit 32
    Word unused_1[20];
    Word utcb_info;
    Word kip_area_bits;
    Word unused_2[2];
    Word boot_info; // physical address
    Word processor_descriptor_offset;
    Word clock_info;
    Word thread_info;
    Word page_info;
    Word processor_info;
    Word system_calls[system_call_count]; // absolute addresses
    Word unused_3[5];
    Word architecture_calls[4];

    [[nodiscard]] Word thread_number_bits() const { return bit_field(thread_info, 0, 8); }
    /// Also the number of interrupt lines.
    [[nodiscard]] Word system_base() const { return bit_field(thread_info, 8, 12); }
    [[nodiscard]] Word user_base() const { return bit_field(thread_info, 20, 12); }
    [[nodiscard]] ThreadId sigma0_id() const { return ThreadId::global(user_base(), 1); }
    [[nodiscard]] ThreadId root_task_id() const { return ThreadId::global(user_base() + 2, 1); }
    [[nodiscard]] Word entry(SystemCall call) const { return system_calls[unsigned(call)]; }

    [[nodiscard]] MemoryDescriptors memory() const {
        return {at<MemoryDescriptor>(memory_info >> 32), bit_field(memory_info, 0, 32)};
    }
    [[nodiscard]] const ProcessorDescriptor& processor() const {
        return *at<ProcessorDescriptor>(processor_descriptor_offset);
    }
    [[nodiscard]] const KernelDescriptor& kernel() const {
        return *at<KernelDescriptor>(kernel_descriptor_offset);
    }
    [[nodiscard]] const char* version_string() const {
        return at<char>(kernel_descriptor_offset + sizeof(KernelDescriptor));
    }
    [[nodiscard]] bool has_feature(const char* name) const {
        for (const char* text = after(version_string()); *text != 0; text = after(text)) {
            for (unsigned i = 0; text[i] == name[i]; ++i) {
                if (name[i] == 0) {
                    return true;
                }
            }
        }
        return false;
    }

    template <typename T>
    [[nodiscard]] const T* at(Word offset) const {
        return reinterpret_cast<const T*>(reinterpret_cast<std::uintptr_t>(this) + offset);
    }

private:
    static const char* after(const char* text) {
        while (*text != 0) {
            ++text;
        }
        return text + 1;
    }
};

static_assert(offsetof(Kip, memory_info) == 0xA8);
static_assert(offsetof(Kip, utcb_info) == 0x150);
static_assert(offsetof(Kip, system_calls) == 0x1A0);
static_assert(sizeof(Kip) == 0x240);

/// Only the first call enters the kernel.
inline const Kip& kip() {
    static const Kip* page = nullptr;
    if (page == nullptr) {
        asm volatile("lock; nop" : "=a"(page) : : "ecx", "edx", "esi");
    }
    return *page;
}

} // namespace l4
