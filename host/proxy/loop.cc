#include "host/proxy/loop.h"

#include <sys/signalfd.h>

#include <csignal>

namespace proxy {
namespace {

constexpr int brief_milliseconds = 20;

} // namespace

Descriptor take_over_signals() {
    std::signal(SIGPIPE, SIG_IGN);
    std::vector<int> ending{SIGTERM, SIGINT};
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) { // else it runs under nohup
        ending.push_back(SIGHUP);
    }
    return receive_signals(ending);
}

void Loop::run_until(const std::function<bool()>& is_done, bool often) {
    while (!is_done()) {
        const bool had_event = handle_events(0);
        const bool is_untidy = session != nullptr && session->tidy();
        appliance_.runs_command = operators != nullptr && operators->is_answering();
        if (appliance_.serve() || had_event) {
            last_work_ = Clock::now();
            appliance_.set_poll_time(pace_.poll_time());
        } else if (quiet_time() < pace_.poll_time()) {
            pace_.yield();
        } else if (!is_done() && nap(often || appliance_.is_awaited() || is_untidy)) {
            last_work_ = Clock::now();
        }
    }
}

void Loop::run_once() {
    static_cast<void>(handle_events(0));
    appliance_.serve();
}

// Says whether there was work.
bool Loop::nap(bool briefly) {
    static_assert(channel::first_nap_microseconds == 1000);
    appliance_.begin_nap();
    bool has_worked = false;
    for (const int milliseconds : {1, briefly ? brief_milliseconds : -1}) {
        has_worked = has_worked || appliance_.serve() || handle_events(milliseconds);
    }
    appliance_.end_nap();
    return has_worked;
}

bool Loop::handle_events(int milliseconds) {
    enum : std::uint8_t { writers, openers, kernel, readers, watchers, commands, signals, machine };
    const auto input = [](int descriptor) { return pollfd{.fd = descriptor, .events = POLLIN}; };
    std::array<pollfd, machine + Appliance::descriptor_count> events{
        input(parts_.image.watch()),
        input(parts_.openers.descriptor()),
        input(session != nullptr ? session->descriptor() : -1),
        input(parts_.readers.descriptor()),
        input(watchers_.descriptor()),
        input(operators != nullptr ? operators->descriptor() : -1),
        input(signals_.get())};
    std::ranges::transform(appliance_.descriptors(), &events[machine], input);
    if (poll(events.data(), events.size(), milliseconds) <= 0) {
        return false;
    }
    if (events[writers].revents != 0) {
        parts_.image.look_for_others();
    }
    if (events[openers].revents != 0) {
        parts_.openers.note_knock();
    }
    if (events[kernel].revents != 0) {
        session->take_request();
    }
    if (events[readers].revents != 0) {
        parts_.readers.finish();
    }
    if (events[watchers].revents != 0) {
        watchers_.admit(!appliance_.is_running());
    }
    if (events[commands].revents != 0) {
        operators->serve();
    }
    if (events[signals].revents != 0) {
        signalfd_siginfo heard{};
        if (read(signals_.get(), &heard, sizeof heard) > 0 && signal_ == 0) {
            signal_ = int(heard.ssi_signo);
        }
    }
    appliance_.handle(std::span(events).subspan<machine>());
    return true;
}

} // namespace proxy
