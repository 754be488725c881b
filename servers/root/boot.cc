#include "servers/root/boot.h"

#include <l4/bootinfo.h>
#include <l4/syscalls.h>
#include <task/serial.h>

#include <string>
#include <utility>

#include "servers/root/bundle.h"
#include "servers/root/director.h"
#include "servers/root/kernel_check.h"
#include "servers/root/own_thread.h"
#include "servers/root/pc.h"
#include "servers/root/physical_memory.h"
#include "servers/root/ramdisk_memory.h"
#include "servers/root/real_time_clock.h"
#include "servers/root/service.h"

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

std::string_view member(std::string_view bundle, std::string_view name) {
    const auto bytes = find_member(bundle, name);
    if (!bytes) {
        give_up(Status::crash, Line{"the bundle has no '%.*s'", int(name.size()), name.data()});
    }
    return *bytes;
}

Manifest read_manifest(std::string_view bundle) {
    auto manifest = parse_manifest(member(bundle, "manifest"));
    if (!manifest) {
        const auto [problem, subject] = manifest.error();
        give_up(Status::crash,
                Line{"the manifest %s: %.*s", problem, int(subject.size()), subject.data()});
    }
    return *std::move(manifest);
}

void check_kernel() {
    // No Pistachio has this feature.
    if (l4::kip().has_feature(l4::feature::io_port_control)) {
        return;
    }
    if (const char* fault = find_kernel_fault()) {
        give_up(Status::crash, Line{"this kernel would corrupt data: %s", fault});
    }
}

std::int64_t time_at_clock_zero() {
    return read_real_time_clock() * 1'000'000'000 - std::int64_t(l4::system_clock()) * 1000;
}

class Loader {
public:
    Loader(std::string_view bundle, const task::Startup& common)
        : bundle_(bundle), common_(common) {}

    void load(Task& task, const TaskRecord& record, const Device& device,
              std::string_view input = {}) const {
        std::string strings{record.name};
        strings += '\0';
        for (const auto* list : {&record.arguments, &record.environment}) {
            for (const std::string_view text : *list) {
                strings.append(text) += '\0';
            }
        }
        Launch launch{.startup = common_, .strings = strings, .input = input, .device = device};
        launch.startup.argument_count = 1 + record.arguments.size();
        launch.device.memory = record.memory;
        launch.device.driver = device.driver || record.is_driver;
        if (!record.input.empty()) {
            launch.input = member(bundle_, record.input);
        }
        const auto loaded = task.load(ProgramFile{member(bundle_, record.program)}, launch);
        if (!loaded) {
            give_up(Status::failure, Line{"cannot start %s: its program %s", task.name.c_str(),
                                          loaded.error().reason});
        }
    }

    void start(Task& task, const TaskRecord& record, const Device& device = {},
               std::string_view input = {}) const {
        load(task, record, device, input);
        if (!task.run()) {
            give_up(Status::crash, Line{"the kernel would not start %s", task.name.c_str()});
        }
    }

private:
    std::string_view bundle_;
    const task::Startup& common_;
};

void start_console(Task& console, const Manifest& manifest, const Loader& loader) {
    const std::vector<std::string> devices = this_pc::console_arguments();
    TaskRecord record{.name = console.name,
                      .program = manifest.console,
                      .arguments = {manifest.framed ? "framed=1" : "framed=0"}};
    record.arguments.insert(record.arguments.end(), devices.begin(), devices.end());
    loader.start(console, record,
                 {.driver = true, .interrupt_line = task::SerialPort::interrupt_line},
                 this_pc::font());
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

    static_assert(1 + max_servers + max_apps <= TaskTable::capacity);
    TaskTable tasks{l4::myself().number() + own_thread_count};
    Task& console = *tasks.create(Role::console, "console");
    const task::Startup common{
        .version = task::Startup::current_version,
        .root_thread = l4::myself().raw,
        .director_thread = id_of(OwnThread::director).raw,
        .console_thread = console.id.raw,
        .time_at_clock_zero = time_at_clock_zero(),
        .server_slots = {task::slot_of(console.id.raw) + 1, manifest.servers.size()}};

    // No task gets to run before this thread first waits.
    const Loader loader{bundle, common};
    start_console(console, manifest, loader);
    Wiring wiring;
    for (const TaskRecord& record : manifest.servers) {
        Task& server = *tasks.create(Role::server, record.name);
        loader.start(server, record);
        wiring.servers.push_back({.record = &record, .id = server.id});
    }
    for (const TaskRecord& record : manifest.apps) {
        Task& app = *tasks.create(Role::app, record.name);
        loader.load(app, record, {});
        wiring.apps.push_back({.record = &record, .id = app.id});
        wiring.apps.back().inspectors.resize(record.is_operator ? wiring.servers.size() : 0);
    }

    constexpr std::string_view director = "root/director";
    l4::name_in_traces(id_of(OwnThread::director), director.data(), director.size());
    if (!start_director(wiring)) {
        give_up(Status::crash, Line{"the kernel would not start a thread"});
    }
    set_console({console.id.raw});
    Supervisor supervisor{tasks, wiring, common};
    serve(supervisor);
}

} // namespace root
