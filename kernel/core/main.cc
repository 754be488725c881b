// Boot: sets the machine up, then starts sigma0 and the root task.

#include "kernel/common/boot.h"
#include "kernel/common/log.h"
#include "kernel/core/machine/clock.h"
#include "kernel/core/machine/cpu.h"
#include "kernel/core/machine/lines.h"
#include "kernel/core/machine/panic_screen.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/tracing/trace.h"

namespace kernel {
namespace {

// Root tasks written for Pistachio may count on these two addresses.
constexpr auto root_kip_area = l4::Fpage::make(0xBFF00000, l4::page_bits);
constexpr auto root_utcb_area = l4::Fpage::make(0xBF000000, 18);
// Above all physical memory.
constexpr auto sigma0_kip_area = l4::Fpage::make(0x7F0000000000, l4::page_bits);
constexpr auto sigma0_utcb_area = l4::Fpage::make(0x7F0000001000, l4::page_bits);

/// Needs the boot page tables.
pc::BootRecord copy_boot_record() {
    const auto* record =
        at_physical<l4::BootInfo>(interface_page().boot_info)->find<pc::BootRecord>();
    return record != nullptr ? *record : pc::BootRecord{};
}

pc::acpi::Bytes read_physical(std::uint64_t address, std::uint64_t size) {
    const auto* bytes = static_cast<const std::uint8_t*>(paging::map_device(address, size));
    return {bytes, bytes != nullptr ? size : 0};
}

/// Returns the time stamp counter's frequency in kHz.
Word initialize_devices(const pc::BootRecord& record) {
    const pc::acpi::Tables tables{record.acpi_pointer, read_physical};
    const pc::Wiring wiring = pc::read_wiring(tables);
    const pc::Timers timers = pc::read_timers(tables);
    paging::unmap_devices();
    lines::initialize(wiring);
    return clock::initialize(timers);
}

void initialize_memory() {
    for (const l4::MemoryDescriptor& memory : interface_page().memory()) {
        if (memory.type() == l4::MemoryType::reserved && memory.subtype() == boot::pool_subtype) {
            paging::initialize(memory.low(), memory.high() + 1);
            pool::initialize(memory.low(), memory.high() + 1);
            return;
        }
    }
    panic("the loader gave the kernel no memory; use this kernel's own kickstart");
}

void start_server(l4::ThreadId id, Space::Role role, const l4::InitialServer& image,
                  l4::Fpage kip_area, l4::Fpage utcb_area) {
    Thread* thread = threads::create(id);
    Space* space = Space::create(role);
    l4::Utcb* utcb = space != nullptr && space->set_areas(kip_area, utcb_area) == l4::Error::none
                         ? space->provide_utcb(utcb_area.base())
                         : nullptr;
    if (thread == nullptr || utcb == nullptr) {
        panic("no memory for the initial servers");
    }
    threads::move_to(*thread, *space);
    threads::install_utcb(*thread, *utcb);
    utcb->pager = space->is_sigma0() ? l4::ThreadId::nil() : interface_page().sigma0_id();
    thread->local_id = {utcb_area.base() + l4::utcb_message_offset};
    thread->scheduler = interface_page().root_task_id();
    thread->priority = scheduler::highest_priority;
    thread->frame.set_instruction_pointer(image.entry);
    thread->frame.rsp = image.stack_pointer;
    thread->state = State::ready;
    scheduler::update(*thread);
}

} // namespace

extern "C" [[noreturn]] void kernel_main() {
    cpu::initialize();
    const pc::BootRecord record = copy_boot_record();
    prepare_panic_screen(record);
    initialize_memory();
    complete_interface_page(initialize_devices(record));

    const l4::Kip& kip = interface_page();
    trace::initialize(kip.processor().core_khz);
    trace::name(kip.sigma0_id(), "sigma0", sizeof "sigma0" - 1);
    trace::name(kip.root_task_id(), "root", sizeof "root" - 1);
    start_server(kip.sigma0_id(), Space::Role::sigma0, kip.sigma0, sigma0_kip_area,
                 sigma0_utcb_area);
    start_server(kip.root_task_id(), Space::Role::root_task, kip.root_task, root_kip_area,
                 root_utcb_area);
    scheduler::run();
}

} // namespace kernel
