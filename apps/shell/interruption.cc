#include "apps/shell/interruption.h"

#include <protocol/console.h>
#include <pthread.h>
#include <task/startup.h>

#include <csignal>
#include <string_view>

namespace shell::interruption {
namespace {

constexpr std::uint64_t presses_that_kill = 3;

pthread_t main_thread;
bool watches_keyboard = false;

protocol::Console::Client console() {
    return {{task::own_startup().console_thread}};
}

void give_key_to(std::uint64_t use) {
    if (watches_keyboard) {
        static_cast<void>(console().use_interrupt_key(use));
    }
}

void note(int signal) {
    cause = signal;
}

// The console holds all input back until this asks again. So a program that is ending takes none of
// what was typed next, and the next command can't be taken for the one that was meant.
void* relay_presses(void* /*unused*/) {
    while (const auto presses = console().await_interrupt_key()) {
        const bool kills = *presses >= presses_that_kill;
        const bool warns = *presses == presses_that_kill - 1;
        static_cast<void>(console().write(
            protocol::stream_error,
            std::as_bytes(std::span(std::string_view(
                warns ? "^C\nshell: one more Ctrl-C stops it by force\n" : "^C\n")))));
        is_insisted_on = kills;
        cause = SIGINT;
        if (const int group = foreground; group != 0) {
            kill(-group, kills ? SIGKILL : SIGINT);
        }
        pthread_kill(main_thread, SIGINT); // to end a call that blocks
    }
    return nullptr;
}

} // namespace

void catch_signals() {
    struct sigaction action = {};
    action.sa_handler = note;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        if (struct sigaction old = {};
            sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) {
            sigaction(signal, &action, nullptr);
        }
    }
}

void pass_on() {
    if (const int signal = cause; signal != 0) {
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    }
}

void watch_keyboard() {
    catch_signals();
    main_thread = pthread_self();
    pthread_t watcher{};
    watches_keyboard = console().use_interrupt_key(protocol::key_is_input) &&
                       pthread_create(&watcher, nullptr, relay_presses, nullptr) == 0;
}

bool has_keyboard() {
    return watches_keyboard;
}

void begin_command() {
    forget();
    give_key_to(protocol::key_interrupts);
}

void end_command() {
    give_key_to(protocol::key_is_input);
    forget();
}

void leave_keyboard() {
    give_key_to(protocol::key_ends_run);
}

} // namespace shell::interruption
