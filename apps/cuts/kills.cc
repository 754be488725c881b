// Two apps: one works on files and checks them, until the other has finished killing servers.
#include <l4/ipc.h>
#include <task/stack.h>
#include <task/task.h>

#include <algorithm>
#include <cstdio>

#include "apps/cuts/workload.h"

namespace cuts {

void work_during_kills(Random random, const Directories& directories) {
    Workload workload(Random{random.next()}, directories);
    while (const auto killer = task::find("killer")) {
        if (random.one_in(16)) {
            l4::ipc(*killer, l4::ThreadId::nil(), l4::Timeouts::zero(), {});
        }
        workload.step();
    }
    workload.finish();
}

// The kernel hands this task the processor when another's time slice ends or a device is awaited,
// so the victim is at any instruction. In a burst, it is still recovering from the last kill.
// Between bursts this waits for a word from the workload, which so gets on however slow the host.
void kill_servers(Random random, std::uint64_t kills, std::span<char*> names) {
    constexpr std::int64_t microsecond = 1000;
    const l4::ThreadId worker = task::find("shell").value_or(l4::ThreadId::nil());
    const char* name = random.among(names);
    for (std::uint64_t done = 0; done < kills;) {
        const bool in_burst = done != 0 && random.one_in(4);
        if (!in_burst) {
            l4::receive(worker);
        }
        task::sleep(std::int64_t(random.below(random.one_in(3) ? 30'000 : 3'000)) * microsecond);
        if (!in_burst || random.one_in(2)) {
            name = names[done < names.size() ? done : random.below(names.size())];
        } else if (done < names.size()) {
            continue; // each has its turn first
        }
        if (!task::find("shell")) {
            return;
        }
        const auto servers = task::servers().value();
        const auto server = std::ranges::find(servers, name, &task::ServerInfo::name);
        if (server == servers.end()) {
            fail("there is no server " + std::string(name));
        }
        if (task::kill(task::id_of(server->thread.raw))) {
            std::printf("killed %s %s\n", name, server->restarting ? "recovering" : "serving");
            ++done;
        }
    }
    const auto servers = task::servers().value();
    for (const task::ServerInfo& server : servers) {
        std::printf("losses %s %lu\n", server.name.c_str(), server.losses);
    }
}

} // namespace cuts
