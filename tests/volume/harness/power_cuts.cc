#include "tests/volume/harness/power_cuts.h"

#include <cstdlib>
#include <set>

namespace volume::test {
namespace {

using Events = std::vector<Disk::Event>;

Events atoms_of(const Disk::Event& write) {
    Events atoms;
    for (Offset done = 0; done < write.bytes.size();) {
        const Offset length = block::atom_size - (write.offset + done) % block::atom_size;
        atoms.push_back({write.offset + done, write.bytes.substr(done, length)});
        done += length;
    }
    return atoms;
}

} // namespace

std::string PowerCuts::run(const Disk& empty, const History& history) {
    const auto holds = [&](std::size_t events) {
        return barriers || history.is_end_of_sync(events);
    };
    return cut(empty, history.volume.disk.events, tries, holds,
               [&](const Disk& left, std::size_t events) {
                   ++states;
                   return examine(left, history, events);
               });
}

std::string PowerCuts::run_workload(const Disk& empty, unsigned seed, int steps) {
    Mounted volume(mounter_, empty);
    History history(volume);
    history.cut_unit = cut_unit;
    std::mt19937 choices(seed);
    for (int count = 0; count < steps; ++count) {
        history.do_something(choices);
    }
    history.remount();
    times_full += history.times_full;
    return run(empty, history);
}

std::size_t PowerCuts::states_wanted(std::size_t usual) {
    if (const char* text = std::getenv("CRASH_STATES")) {
        return std::strtoul(text, nullptr, 10);
    }
    return std::getenv("BAKLAVA_TEST_LONG") != nullptr ? 10'000 : usual;
}

std::string PowerCuts::run_workloads(const std::function<Disk(unsigned)>& empty, std::size_t usual,
                                     int steps) {
    for (unsigned seed = 0; states < states_wanted(usual); ++seed) {
        if (const std::string fault = run_workload(empty(seed), seed, steps); !fault.empty()) {
            return "seed " + std::to_string(seed) + ", " + fault;
        }
    }
    return "";
}

std::string PowerCuts::cut(Disk durable, const Events& events, int count,
                           const std::function<bool(std::size_t)>& holds, const Check& check) {
    Events unflushed;
    for (std::size_t done = 1; done <= events.size(); ++done) {
        const Events atoms = atoms_of(events[done - 1]);
        unflushed.insert(unflushed.end(), atoms.begin(), atoms.end());
        if (atoms.empty() && holds(done)) {
            for (const Disk::Event& atom : std::exchange(unflushed, {})) {
                durable.poke(atom.offset, atom.bytes);
            }
        }
        std::set<std::vector<bool>> tried;
        for (int attempt = 0; attempt < count; ++attempt) {
            const std::vector<bool> landed = choose(unflushed.size());
            if (!tried.insert(landed).second) {
                continue;
            }
            Disk left = durable;
            for (std::size_t index = 0; index < landed.size(); ++index) {
                if (landed[index]) {
                    left.poke(unflushed[index].offset, unflushed[index].bytes);
                }
            }
            if (const std::string fault = check(left, done); !fault.empty()) {
                return "cut after event " + std::to_string(done) + ": " + fault;
            }
        }
    }
    return "";
}

// Few, half or most of the sectors.
std::vector<bool> PowerCuts::choose(std::size_t count) {
    const unsigned sixths = 1 + 2 * (random() % 3);
    std::vector<bool> landed;
    while (landed.size() < count) {
        landed.push_back(random() % 6 < sixths);
    }
    return landed;
}

std::string PowerCuts::examine(const Disk& left, const History& history, std::size_t events) {
    Mounted viewed(mounter_, left, {.read_only = true});
    const auto items = read_items(*viewed, viewed.disk);
    if (!items) {
        return items.error() + "\n" + viewed.environment.warnings;
    }
    if (!viewed->stop() || viewed.disk.writes != left.writes) {
        return "a read-only mount wrote";
    }
    if (std::string fault = history.judge(*items, events); !fault.empty()) {
        return fault;
    }
    if (std::string fault = examine_further(left, history, events); !fault.empty()) {
        return fault;
    }
    Disk recorded = left;
    recorded.recording = true;
    Mounted repaired(mounter_, std::move(recorded));
    const bool delicate = is_delicate(repaired);
    if (std::string fault = check_repair(repaired, *items); !fault.empty()) {
        return fault;
    }
    if (random() % (delicate ? 8 : 64) != 0) {
        return "";
    }
    return cut(
        left, repaired.disk.events, 1, [](std::size_t) { return true; },
        [&](const Disk& left_again, std::size_t) {
            ++second_cuts;
            Mounted again(mounter_, left_again);
            return check_repair(again, *items);
        });
}

std::string PowerCuts::check_repair(Mounted& volume, const Items& expected) {
    if ((volume->features() & protocol::volume_read_only) != 0) {
        return volume.environment.warnings;
    }
    if (read_items(*volume, volume.disk) != expected) {
        return "the repair changed the files";
    }
    return check_disk(volume, expected);
}

} // namespace volume::test
