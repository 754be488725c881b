// The cost of one transfer. The servers' statistics say which path its bytes took.
#include <baklava.h>
#include <protocol/server.h>
#include <task/stack.h>

#include <utility>

#include "apps/bench/test_file.h"
#include "libfs/common/result.h"

namespace bench {
namespace {

// A format writes its tables back by the clock, and then takes its write routes back. A mapped case
// is warmed again and repeated if it met that.
constexpr int most_attempts = 3;

struct Traffic {
    std::uint64_t lowest_bytes = 0;   // that the lowest server moved in one mode, or in any
    std::uint64_t upper_requests = 0; // of all the other servers
    std::uint64_t requests = 0;       // of all

    Traffic operator-(const Traffic& earlier) const {
        return {lowest_bytes - earlier.lowest_bytes, upper_requests - earlier.upper_requests,
                requests - earlier.requests};
    }
};

bool may_map(fs::Mode mode) {
    return mode == fs::Mode::mapped || mode == fs::Mode::automatic;
}

Traffic traffic(fs::Mode mode) {
    const auto servers = task::servers();
    require(servers.has_value(), "can't list the servers");
    Traffic result;
    for (const task::ServerInfo& server : *servers) {
        const auto counts = protocol::Inspect::Client{server.thread}.statistics();
        require(counts.has_value(), "can't read a server's statistics");
        result.requests += counts->requests;
        if (!server.on.empty()) {
            result.upper_requests += counts->requests;
            continue;
        }
        for (std::size_t index = 0; index < fs::mode_names.size(); ++index) {
            if (may_map(mode) || index == std::to_underlying(mode)) {
                result.lowest_bytes += counts->modes[index].bytes;
            }
        }
    }
    return result;
}

// Gives the traffic of the samples alone.
Outcome<Traffic> sample(TestFile& file, const Case& wanted, bool maps, Samples& samples) {
    const fs::Mode mode = TestFile::mode_of(wanted);
    if (maps) {
        TRY(file.map_all(wanted.operation == "write"));
    }
    TRY(file.warm_up(wanted, samples));
    const Traffic before = traffic(mode);
    TRY(file.take(wanted, samples));
    const Traffic caused = traffic(mode) - before;
    TRY(file.check_writes(wanted.bytes));
    return caused;
}

// Whether the routes end at a server that has the bytes in memory.
Outcome<bool> can_map(TestFile& file, bool writing) {
    baklava_set_transfer("mapped");
    const std::size_t middle = file.filled() / 2;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        const Traffic before = traffic(fs::Mode::mapped);
        TRY(file.touch(middle, writing));
        if (traffic(fs::Mode::mapped).requests == before.requests) {
            return true;
        }
    }
    return false;
}

} // namespace

Figure measure_transfer(TestFile& file, const Case& wanted, bool direct) {
    const bool maps = direct && may_map(TestFile::mode_of(wanted));
    Samples samples(wanted.samples);
    Traffic caused;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        const auto outcome = sample(file, wanted, maps, samples);
        if (!outcome) {
            fail(outcome.error().c_str());
        }
        caused = *outcome;
        if (!maps || caused.lowest_bytes == 0) {
            break;
        }
    }
    if (direct) {
        const std::size_t pieces = wanted.operation == "read_batch" ? TestFile::batch : 1;
        require(caused.upper_requests == 0, "a direct transfer went through an upper server");
        require(maps ? caused.lowest_bytes == 0
                     : caused.lowest_bytes >= wanted.samples * pieces * wanted.bytes,
                "the mode did not carry the bytes");
    } else {
        require(caused.upper_requests >= wanted.samples,
                "a proxied transfer bypassed the upper servers");
    }
    return samples.figure();
}

Outcome<Figure> measure_any_transfer(TestFile& file, const Case& wanted) {
    const bool maps =
        may_map(TestFile::mode_of(wanted)) && TRY(can_map(file, wanted.operation == "write"));
    Samples samples(wanted.samples);
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        if (TRY(sample(file, wanted, maps, samples)).requests == 0 || !maps) {
            break;
        }
    }
    MARK(mark_result);
    return samples.figure();
}

} // namespace bench
