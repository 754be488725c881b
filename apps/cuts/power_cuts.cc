// The moment of a cut is a count of the disks' requests. The workload finishes the step that passes
// it and closes its files. Then the `power` server takes back all that came later, and some of what
// was not flushed, and the servers above start as at boot. So no call spans a cut, as none would.
#include <protocol/power.h>
#include <protocol/stack.h>
#include <task/restart.h>
#include <task/stack.h>

#include <algorithm>
#include <cstdio>

#include "apps/cuts/workload.h"
#include "libfs/client/handle.h"

namespace cuts {
namespace {

constexpr std::size_t switch_dependency = 1;

void expect(const auto& result) {
    if (!result) {
        fail("the disks' power switch gave " + std::string(protocol::name(result.error())));
    }
}

class Switch {
public:
    Switch() { connect(); }

    protocol::PowerState state() {
        protocol::PowerState state{};
        expect(handle_.read_all(0, std::as_writable_bytes(std::span{&state, 1}), fs::Mode::string));
        return state;
    }

    // Returns once the stack has started again.
    void cut(std::uint64_t requests, std::uint64_t seed, const std::string& when) {
        const protocol::PowerCut order{.requests = requests, .seed = seed};
        expect(handle_.write_all(0, std::as_bytes(std::span{&order, 1}), fs::Mode::string));
        expect(handle_.flush());
        const protocol::PowerState left = state();
        std::printf("cut %lu %lu %s\n", left.unflushed, left.lost, when.c_str());
        const task::Id server = task::id_of(handle_.base().server);
        expect(handle_.close());
        expect(protocol::Stack::Client{{task::own_startup().root_thread}}.cycle_power(server.raw));
        if (!task::locate(0)) {
            fail("the stack did not start again");
        }
        connect();
    }

private:
    void connect() {
        auto connected = fs::Handle::connect(switch_dependency);
        expect(connected);
        handle_ = *std::move(connected);
    }

    fs::Handle handle_;
};

} // namespace

void cut_power(Random random, std::uint64_t cuts, const Directories& directories) {
    Switch power;
    std::uint64_t moment = 0;
    Workload workload(Random{random.next()}, directories,
                      [&] { return power.state().requests <= moment; });
    for (std::uint64_t done = 0; done < cuts; ++done) {
        moment = power.state().requests + 1 + random.below(random.one_in(3) ? 300 : 60);
        // A stack that writes nothing loses power too.
        for (auto steps = 1 + random.below(100); steps != 0 && power.state().requests < moment;
             --steps) {
            workload.step();
        }
        const std::uint64_t requests = power.state().requests;
        const std::string when = (requests > moment ? "during " : "after ") + workload.last_step();
        workload.close_all();
        power.cut(std::min(moment, requests), random.next(), when);
        if (const std::uint64_t repairs = power.state().requests; repairs > 1 && random.one_in(3)) {
            power.cut(1 + random.below(repairs), random.next(), "while the stack started again");
        }
        workload.recover();
    }
    workload.finish();
}

} // namespace cuts
