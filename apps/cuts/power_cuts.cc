// The moment of a cut is a count of the disks' requests. The workload finishes the step that passes
// it and closes its files. Then the `power` server takes back all that came later, and some of what
// was not flushed, and the servers above start as at boot. So no call spans a cut, as none would.
#include <algorithm>

#include "apps/cuts/switch.h"
#include "apps/cuts/workload.h"

namespace cuts {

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
