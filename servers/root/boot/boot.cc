#include "servers/root/boot/boot.h"

#include <l4/bootinfo.h>
#include <l4/syscalls.h>
#include <task/serial.h>

#include <string>
#include <utility>

#include "servers/root/boot/kernel_check.h"
#include "servers/root/boot/ramdisk_memory.h"
#include "servers/root/calls/service.h"
#include "servers/root/devices/drivers.h"
#include "servers/root/loading/loader.h"
#include "servers/root/machine/pc.h"
#include "servers/root/memory/physical_memory.h"
#include "servers/root/supervision/director.h"
#include "servers/root/supervision/watchdog.h"
#include "servers/root/tasks/own_thread.h"

namespace root {
namespace {

const l4::BootInfo& claim_boot_info() {
    const task::Range page{l4::kip().boot_info, sizeof(l4::BootInfo)};
    const auto* info = reinterpret_cast<const l4::BootInfo*>(physical::bytes(page).data());
    if (!physical::claim(page) || !info->valid() || !physical::claim({page.start, info->size})) {
        give_up(Status::crash, Line{"the loader left no BootInfo"});
    }
    return *info;
}

std::string_view claim_bundle(const l4::BootInfo& info) {
    const auto* module = info.find<l4::BootModule>();
    if (module == nullptr || !physical::claim({module->start, module->size})) {
        give_up(Status::crash, Line{"there is no bundle among the boot modules"});
    }
    return {physical::bytes(task::Range{module->start, module->size}).data(), module->size};
}

Manifest read_manifest(std::string_view bundle) {
    auto manifest = parse_manifest(required_member(bundle, "manifest"));
    if (!manifest) {
        const auto [problem, subject] = manifest.error();
        give_up(Status::crash,
                Line{"the manifest %s: %.*s", problem, int(subject.size()), subject.data()});
    }
    return *std::move(manifest);
}

void check_kernel() {
    // No Pistachio has this feature.
    if (l4::kip().has_feature(l4::feature::port_ranges)) {
        return;
    }
    if (const char* fault = find_kernel_fault()) {
        give_up(Status::crash, Line{"this kernel would corrupt data: %s", fault});
    }
}

Entitlement console_hardware() {
    constexpr task::Range serial_port{0x3F8, 8};
    constexpr task::Range keyboard_data{0x60, 1};
    constexpr task::Range keyboard_control{0x64, 1};
    constexpr task::Range text_cursor{0x3D4, 2};
    constexpr l4::Word keyboard_line = 1;
    return {.ports = {serial_port, keyboard_data, keyboard_control, text_cursor},
            .lines = {keyboard_line},
            .registers = this_pc::screen()};
}

void start_console(Task& console, const Manifest& manifest, const Loader& loader) {
    const std::vector<std::string> devices = this_pc::console_arguments();
    TaskRecord record{.name = console.name,
                      .program = manifest.console,
                      .arguments = {manifest.framed ? "framed=1" : "framed=0"}};
    record.arguments.insert(record.arguments.end(), devices.begin(), devices.end());
    loader.load_first(
        console, record,
        {.entitlement = console_hardware(), .interrupt_line = task::SerialPort::interrupt_line},
        this_pc::font());
    if (!console.run()) {
        give_up(Status::crash, Line{"the kernel would not start the console"});
    }
}

} // namespace

void boot() {
    const l4::BootInfo& info = claim_boot_info();
    this_pc::discover(info);
    const std::string_view bundle = claim_bundle(info);
    Manifest manifest = read_manifest(bundle);
    set_framing(manifest.framed);
    provide_memory(manifest.servers, info);
    provide_memory(manifest.apps, info);
    check_kernel();
    iommu::start(devices::hear_of_faults);

    static_assert(1 + max_servers + max_apps <= TaskTable::capacity);
    TaskTable tasks{l4::myself().number() + own_thread_count};
    Task& console = *tasks.create(Role::console, "console");
    const task::Startup common{
        .root_thread = l4::myself().raw,
        .root_thread_count = own_thread_count,
        .console_thread = console.id.raw,
        .server_slots = {task::slot_of(console.id.raw) + 1, manifest.servers.size()}};

    // No task gets to run before this thread first waits.
    const Loader loader{bundle, common,
                        manifest.shell.empty() ? "" : required_member(bundle, manifest.shell)};
    start_console(console, manifest, loader);
    Supervisor supervisor{tasks, loader, manifest.recipes};
    for (const TaskRecord& record : manifest.servers) {
        supervisor.servers.add(record, *tasks.create(Role::server, record.name));
    }
    for (const TaskRecord& record : manifest.apps) {
        Task& app = *tasks.create(Role::app, record.name);
        loader.load_first(app, record);
        supervisor.add_app(record, app);
    }
    if (!Director::start() || !watchdog::start() || !DeathNotices::start_courier()) {
        give_up(Status::crash, Line{"the kernel would not start a thread"});
    }
    this_pc::report_defects();
    set_console({console.id.raw});
    serve(supervisor);
}

} // namespace root
