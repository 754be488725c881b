// Cuts a History at every write. Of what was written since the last flush, any sectors may be lost.
//
// Each state must read as the History allows when it is mounted read-only, and the same once a
// mount for writing has repaired it. Some repairs are cut in their turn.
#pragma once

#include <functional>

#include "tests/volume/harness/history.h"

namespace volume::test {

class PowerCuts {
public:
    PowerCuts(Mounter mounter, unsigned seed) : random(seed), mounter_(mounter) {}
    virtual ~PowerCuts() = default;

    // Gives the first broken promise. `empty` is the disk as the history found it.
    std::string run(const Disk& empty, const History& history);

    // The same for a seeded workload of `steps` operations.
    std::string run_workload(const Disk& empty, unsigned seed, int steps = 120);
    // Runs such workloads on `empty(seed)` until there were states_wanted().
    std::string run_workloads(const std::function<Disk(unsigned)>& empty, std::size_t usual,
                              int steps = 120);

    // `usual`, or 10,000 with BAKLAVA_TEST_LONG, or as many as CRASH_STATES says.
    [[nodiscard]] static std::size_t states_wanted(std::size_t usual);

    bool barriers = true; // if not, the device honours only the last flush of a sync
    int tries = 3;        // for each write
    Offset cut_unit = 0;  // see History
    std::size_t states = 0;
    std::size_t second_cuts = 0;
    std::size_t times_full = 0; // in the workloads

protected:
    // What a format adds. Each string is a fault, or empty.
    virtual std::string examine_further(const Disk& /*left*/, const History& /*history*/,
                                        std::size_t /*events*/) {
        return "";
    }
    // Such a repair is cut more often than others.
    virtual bool is_delicate(const Mounted& /*repaired*/) { return false; }
    // The verdict of the format's own checker.
    virtual std::string check_disk(Mounted& repaired, const Items& items) = 0;

    // Calls `check(disk, events done)` for up to `count` states after each of the events. `holds`
    // says whether the flush that ends so many of them is honoured.
    using Check = std::function<std::string(const Disk&, std::size_t)>;
    std::string cut(Disk durable, const std::vector<Disk::Event>& events, int count,
                    const std::function<bool(std::size_t)>& holds, const Check& check);

    std::mt19937 random;

private:
    std::vector<bool> choose(std::size_t count);
    std::string examine(const Disk& left, const History& history, std::size_t events);
    std::string check_repair(Mounted& volume, const Items& expected);

    Mounter mounter_;
};

} // namespace volume::test
