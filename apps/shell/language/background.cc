#include "apps/shell/language/background.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

struct Known {
    int number;
    std::string source;
    Job job{Job::Place::background};
    int killed_by = 0; // the latest signal from `kill`
    bool has_ended = false;

    // To end as one was told to is no failure.
    [[nodiscard]] bool has_failed() const {
        return job.status() != 0 &&
               (killed_by == 0 || job.status() != interruption::status_of(killed_by));
    }

    [[nodiscard]] std::string state() const {
        const int signal = job.status() - interruption::status_of(0);
        if (!has_ended || job.status() == 0) {
            return has_ended ? "Done" : "Running";
        }
        return signal > 0 && signal < NSIG ? strsignal(signal)
                                           : "Exit " + std::to_string(job.status());
    }

    [[nodiscard]] std::string line(const std::string& state) const {
        return "[" + std::to_string(number) + "] " + state + "  " + source + "\n";
    }
};

std::list<Known> known;

// %N, %% for the latest, or the process ID that `&` printed.
std::list<Known>::iterator find_job(const std::string& name) {
    if ((name == "%%" || name == "%+") && !known.empty()) {
        return std::prev(known.end());
    }
    return std::ranges::find_if(known, [&](const Known& each) {
        return name == "%" + std::to_string(each.number) ||
               (each.job.group() != 0 && name == std::to_string(each.job.group()));
    });
}

bool wait_for_all() {
    return std::ranges::all_of(known, [](Known& each) { return each.has_ended = each.job.wait(); });
}

// Gives the status of the last that failed.
int forget_ended() {
    int status = 0;
    known.remove_if([&](const Known& each) {
        if (each.has_ended && each.has_failed()) {
            complain("shell: " + each.line(each.state()));
            status = each.job.status();
        }
        return each.has_ended;
    });
    return status;
}

void stop_all() {
    constexpr int pauses = 200;
    constexpr int pause_microseconds = 10'000;
    for (const Known& each : known) {
        static_cast<void>(each.job.signal(SIGTERM));
    }
    const auto has_ended = [](Known& each) { return each.job.has_ended(); };
    for (int count = 0; count < pauses && !std::ranges::all_of(known, has_ended); ++count) {
        usleep(pause_microseconds);
    }
    for (Known& each : known) {
        if (!each.job.has_ended()) {
            static_cast<void>(each.job.signal(SIGKILL));
        }
        while (!each.job.has_ended()) {
            usleep(pause_microseconds);
        }
        complain("shell: " + each.line("Cut off"));
    }
    known.clear();
}

} // namespace

void background::start(const Statement& statement) {
    const std::string source =
        statement.source.substr(0, statement.source.find_last_not_of(" \t") + 1);
    Known& added = known.emplace_back(Known{known.empty() ? 1 : known.back().number + 1, source});
    const Pipeline& first = statement.pipelines.front();
    if (statement.pipelines.size() == 1 && first.timing == Pipeline::Timing::none) {
        added.job.start_pipeline(first.commands);
    } else {
        added.job.start_command({"sh", copy_option, statement.source});
    }
    if (interruption::has_keyboard()) {
        complain("[" + std::to_string(added.number) + "] " + std::to_string(added.job.group()) +
                 "\n");
    }
}

void background::collect() {
    for (Known& each : known) {
        each.has_ended = each.has_ended || each.job.has_ended();
    }
}

void background::announce() {
    collect();
    known.remove_if([](const Known& each) {
        if (each.has_ended) {
            complain(each.line(each.state()));
        }
        return each.has_ended;
    });
}

bool background::finish(Parting parting) {
    collect();
    for (Known& each : known) {
        if (!each.has_ended && parting == Parting::wait && interruption::has_keyboard()) {
            complain("shell: waiting, until Ctrl-C, for " + each.line("Running"));
        }
    }
    if (parting == Parting::wait) {
        wait_for_all();
    }
    collect();
    const bool all_is_well = forget_ended() == 0 && known.empty();
    stop_all();
    return all_is_well;
}

bool background::signal(Invocation& call, const std::string& name, int number) {
    const auto found = find_job(name);
    if (found == known.end()) {
        return name.starts_with('%') && !call.fail(name + ": no such job");
    }
    if (!found->job.has_ended() && call.check(found->job.signal(number), name)) {
        found->killed_by = number;
    }
    return true;
}

void commands::jobs(Invocation& call) {
    if (call.expect_operands(0)) {
        background::collect();
        for (const Known& each : known) {
            call.print(each.line(each.state()));
        }
    }
}

void commands::wait(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    if (call.operands().empty() && wait_for_all()) {
        call.set_status(forget_ended());
    }
    for (const std::string& name : call.operands()) {
        const auto found = find_job(name);
        if (found == known.end()) {
            call.fail(name + ": no such job");
        } else if (found->job.wait()) {
            if (found->job.status() != 0) { // a later success must not hide it
                call.set_status(found->job.status());
            }
            known.erase(found);
        }
    }
}

} // namespace shell
