// The manifest's tasks, as they stand now. Only the service thread comes here.
#pragma once

#include <l4/types.h>
#include <task/id.h>

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "servers/root/loading/manifest.h"

namespace root {

using ServerSet = std::bitset<max_servers>;

struct WiredServer {
    enum class State : std::uint8_t {
        waiting, // for its turn to start; `id` may still be its predecessor's
        starting,
        running,
        stopping,
        stopped,
        ended,  // for good
        vacant, // a place for a server to be added (additions.h)
    };

    const TaskRecord* record;
    std::size_t index;
    task::Id id;
    ServerSet below; // directly or not
    State state = State::waiting;
    bool is_added = false;
    bool has_started = false; // ever
    bool per_app = false;
    bool is_undecided = false;  // it has alternatives, and nothing is loaded yet
    bool starts_afresh = false; // its next start is as at boot

    l4::Word restarts = 0;
    l4::Word losses = 0;
    l4::Word crashes = 0;
    l4::Word former_losses = 0; // of added servers that were below it, and have left
    l4::Word former_crashes = 0;
    std::vector<l4::Word> recent_crashes; // the second of each
    unsigned failed_starts = 0;           // in a row
    bool disturbed = false;               // a server below has died since this one was launched

    std::vector<std::string> facts; // that it has told (idl/media.idl)
    std::size_t fact_bytes = 0;
    bool has_more_facts = false;

    l4::Word progress = 0; // at the watchdog's last look
    l4::Word stuck_seconds = 0;

    [[nodiscard]] l4::ThreadId thread() const { return {id.raw}; }
    [[nodiscard]] bool coming() const {
        return state == State::waiting || state == State::starting;
    }
    [[nodiscard]] bool dead() const { return state == State::waiting || state == State::ended; }
    [[nodiscard]] bool alive() const { return !dead() && state != State::vacant; }
};

struct WiredApp {
    const TaskRecord* record;
    task::Id id;
};

} // namespace root
