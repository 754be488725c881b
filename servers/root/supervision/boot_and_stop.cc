// The supervisor's part in starting servers, and in stopping them.
#include <algorithm>
#include <ranges>
#include <string>

#include "servers/root/supervision/supervisor.h"

namespace root {
namespace {

bool is_dead_of_manifest(const WiredServer& server) {
    return server.dead() && !server.is_added;
}

// "SERVER WHAT: the error, in words".
Line explanation(const WiredServer& server, std::string_view what, protocol::Error error) {
    std::string words{protocol::name(error)};
    std::ranges::replace(words, '_', ' ');
    const std::string_view name = server.record->name;
    return Line{"%.*s %.*s: %s",  int(name.size()), name.data(),
                int(what.size()), what.data(),      words.c_str()};
}

} // namespace

void Supervisor::interrupt() {
    if (phase_ == Phase::running) {
        stop();
    } else if (phase_ == Phase::booting) {
        boot_interrupted_ = due_ = true;
        clean_ = false; // no app has run, so there is nothing to save
        servers.start_no_more();
    }
}

void Supervisor::started(WiredServer& server) {
    servers.started(server);
    due_ = true;
}

void Supervisor::failed(WiredServer& server, protocol::Error error, const Dependency* on) {
    if (on != nullptr) {
        report_unopened(*on, error);
    } else { // The server has told the user why.
        director_.log(explanation(server, "did not start", error));
    }
    lose(server, Death::failed_to_start);
    if (phase_ == Phase::booting) {
        fail_boot();
    }
}

void Supervisor::report_unopened(const Dependency& on, protocol::Error error) {
    const std::string what = std::string{"cannot open /"}.append(on.relative_path());
    director_.report(explanation(servers.all()[on.server], what, error));
}

void Supervisor::continue_boot() {
    if (std::ranges::any_of(servers.all(), &WiredServer::coming)) {
        return;
    }
    if (boot_interrupted_) {
        stop();
        return;
    }
    for (; connected_apps_ < apps_.size(); ++connected_apps_) {
        if (const WiredApp& app = apps_[connected_apps_]; !app.record->on.empty()) {
            const WiredServer& server = servers.all()[app.record->on.front().server];
            director_.order({protocol::order_connect, server.id.raw, app.id.raw});
            return;
        }
    }
    phase_ = Phase::running;
    quotas.begin();
    for (const WiredApp& wired : apps_) {
        if (Task& app = *tasks.find(wired.id); !app.run()) {
            director_.report(Line{"the kernel has no room for %s", app.name.c_str()});
            fail_boot();
            return;
        }
    }
    if (apps_.empty()) {
        stop();
    }
}

void Supervisor::connected(const protocol::Result<void>& outcome,
                           const protocol::FileId& connection) {
    const WiredApp& app = apps_[connected_apps_++];
    if (outcome) {
        tasks.find(app.id)->set_root_directory(connection);
    } else {
        report_unopened(app.record->on.front(), outcome.error());
        fail_boot();
    }
}

void Supervisor::fail_boot() {
    worsen(Status::failure);
    servers.start_no_more();
    stop();
}

// A start can take minutes, as when it derives a key. What the server has written so far is flushed
// as those below it stop.
void Supervisor::cut_boot_short() {
    for (WiredServer& server : servers.all()) {
        if (server.state == WiredServer::State::starting) {
            kill(server);
        }
    }
    servers.start_no_more();
}

void Supervisor::stop() {
    phase_ = Phase::stopping;
    due_ = true;
    for (const WiredApp& app : apps_) {
        tear_down(*tasks.find(app.id), {.crashed = false, .status = 0});
    }
    servers.forget_apps(); // stopping a server closes everything, and tells how that went
}

void Supervisor::continue_stop() {
    using enum WiredServer::State;
    clean_ = clean_ && std::ranges::none_of(servers.all(), [](const WiredServer& server) {
                 return server.state == ended && !server.is_added;
             });
    for (WiredServer& server : std::views::reverse(servers.all())) {
        if (server.coming()) {
            return;
        }
        if (server.state == running) {
            order_stop(server);
            return;
        }
    }
    finish();
}

void Supervisor::order_stop(WiredServer& server) {
    server.state = WiredServer::State::stopping;
    being_stopped_ = &server;
    const bool is_safe = clean_ || servers.kernel_allows_restart;
    director_.order({is_safe ? protocol::order_stop : protocol::order_try_stop, server.id.raw});
}

void Supervisor::stopped(const protocol::Result<void>& outcome) {
    WiredServer& server = *being_stopped_;
    if (server.state != WiredServer::State::stopping) {
        return; // it died of it
    }
    server.state = WiredServer::State::stopped;
    if (outcome) {
        if (server.is_added) {
            additions.stopped_cleanly(server);
        }
        return;
    }
    const Line line = explanation(server, "did not stop cleanly", outcome.error());
    if (server.is_added || std::ranges::none_of(servers.all(), is_dead_of_manifest)) {
        director_.report(line);
        worsen(Status::failure);
    } else { // as was to be expected
        director_.log(line);
    }
    clean_ = clean_ && server.is_added; // a pulled stick is no reason not to save a ramdisk
}

void Supervisor::finish() {
    director_.print_rest();
    end_run(servers.any_given_up ? Status::crash : status_, clean_);
}

} // namespace root
