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
#include "servers/root/physical_memory.h"
#include "servers/root/real_time_clock.h"
#include "servers/root/service.h"

namespace root {
namespace {

std::string_view claim_bundle() {
    const task::Range page{l4::kip().boot_info, sizeof(l4::BootInfo)};
    const auto* info = reinterpret_cast<const l4::BootInfo*>(physical::bytes(page).data());
    if (!physical::claim(page) || !info->valid() || !physical::claim({page.start, info->size})) {
        give_up(Status::crash, Line{"the loader left no BootInfo"});
    }
    const auto* module = info->find<l4::BootModule>();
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

void claim_device_memory(const std::vector<TaskRecord>& records) {
    for (const TaskRecord& record : records) {
        if (!physical::claim(record.memory)) {
            give_up(Status::crash,
                    Line{"the %lu bytes at 0x%lx, for %.*s, are not free RAM", record.memory.size,
                         record.memory.start, int(record.name.size()), record.name.data()});
        }
    }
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

    void load(Task& task, const TaskRecord& record, const Device& device) const {
        std::string strings{record.name};
        strings += '\0';
        for (const auto* list : {&record.arguments, &record.environment}) {
            for (const std::string_view text : *list) {
                strings.append(text) += '\0';
            }
        }
        Launch launch{.startup = common_, .strings = strings, .device = device};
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

    void start(Task& task, const TaskRecord& record, const Device& device = {}) const {
        load(task, record, device);
        if (!task.run()) {
            give_up(Status::crash, Line{"the kernel would not start %s", task.name.c_str()});
        }
    }

private:
    std::string_view bundle_;
    const task::Startup& common_;
};

} // namespace

void boot() {
    const std::string_view bundle = claim_bundle();
    const Manifest manifest = read_manifest(bundle);
    set_framing(manifest.framed);
    claim_device_memory(manifest.servers);
    claim_device_memory(manifest.apps);
    check_kernel();

    static_assert(1 + max_servers + max_apps <= TaskTable::capacity);
    TaskTable tasks{l4::myself().number() + own_thread_count};
    Task& console = *tasks.create(Role::console, "console");
    const task::Startup common{.version = task::Startup::current_version,
                               .root_thread = l4::myself().raw,
                               .director_thread = id_of(OwnThread::director).raw,
                               .console_thread = console.id.raw,
                               .time_at_clock_zero = time_at_clock_zero()};

    // No task gets to run before this thread first waits.
    const Loader loader{bundle, common};
    loader.start(console,
                 {.name = console.name,
                  .program = manifest.console,
                  .arguments = {manifest.framed ? "framed=1" : "framed=0"}},
                 {.driver = true, .interrupt_line = task::SerialPort::interrupt_line});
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

    if (!start_director(wiring)) {
        give_up(Status::crash, Line{"the kernel would not start a thread"});
    }
    set_console({console.id.raw});
    Supervisor supervisor{tasks, wiring, common};
    serve(supervisor);
}

} // namespace root
