#include "kernel/core/kip.h"

#include <l4/kernel_memory.h>
#include <l4/processor_time.h>
#include <l4/thread_pointer.h>

#include "kernel/common/boot.h"
#include "kernel/core/memory/paging.h"

namespace kernel {
namespace {

struct alignas(l4::page_size) InterfacePage {
    l4::Kip header;
    l4::ProcessorDescriptor processor;
    l4::KernelDescriptor kernel;
    char strings[128];
    l4::MemoryDescriptor memory[boot::descriptor_capacity];
};
static_assert(sizeof(InterfacePage) == l4::page_size);
static_assert(offsetof(InterfacePage, memory) == boot::descriptors_offset);

constexpr l4::Kip make_header() {
    l4::Kip header{
        .magic = l4::Kip::expected_magic,
        .api_version = 0x84050000,
        .api_flags = 4, // 64 bits, little endian
        .kernel_descriptor_offset = offsetof(InterfacePage, kernel),
        .memory_info = boot::descriptors_offset << 32,
        .utcb_info = 12 << 16 | 10 << 10 | 1, // areas of a page or more; 1 KiB a thread
        .kip_area_bits = l4::page_bits,
        .processor_descriptor_offset = offsetof(InterfacePage, processor),
        .thread_info = user_thread_base << 20 | interrupt_count << 8 | THREAD_NUMBER_BITS,
        .page_info = l4::page_size | l4::rights::all,
        .processor_info = Word{5} << 60, // one processor; descriptors of 2^5 bytes
    };
    for (Word call = 0; call < l4::system_call_count; ++call) {
        header.system_calls[call] = STUB_PAGE + call * STUB_SIZE;
    }
    header.system_calls[Word(l4::SystemCall::lipc)] = STUB_PAGE + Word{IPC_STUB} * STUB_SIZE;
    header.architecture_calls[l4::trace_name_call] = STUB_PAGE + Word{NAME_STUB} * STUB_SIZE;
    header.architecture_calls[l4::kernel_memory_call] = STUB_PAGE + Word{MEMORY_STUB} * STUB_SIZE;
    header.architecture_calls[l4::thread_pointer_call] =
        STUB_PAGE + Word{THREAD_POINTER_STUB} * STUB_SIZE;
    header.architecture_calls[l4::processor_time_call] = STUB_PAGE + Word{TIME_STUB} * STUB_SIZE;
    return header;
}
static_assert(CLOCK_STUB == Word(l4::SystemCall::system_clock));
static_assert(IPC_STUB == Word(l4::SystemCall::ipc) && NAME_STUB == l4::system_call_count);

// The loader finds this page by its magic, and fills in the servers and the memory.
[[gnu::section(".kip")]] constinit InterfacePage page{
    .header = make_header(),
    .kernel = {.id = Word{'B'} << 24 | 1 << 16, .version = 1 << 16, .supplier = 0x766C6B42}, // Bklv
    .strings = "Baklava native kernel\0kernel-memory\0pagerexregs\0trace\0"
               "thread-pointer\0processor-time\0apic\0port-ranges\0",
};

} // namespace

const l4::Kip& interface_page() {
    return page.header;
}

void complete_interface_page(Word processor_khz) {
    page.processor.core_khz = processor_khz;
    page.memory[page.header.memory().count] =
        l4::MemoryDescriptor::make(0, user_limit - 1, l4::MemoryType::ram, 0, true);
    ++page.header.memory_info;
}

} // namespace kernel
