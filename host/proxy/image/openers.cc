#include "host/proxy/image/openers.h"

#include <fcntl.h>

#include <csignal>

#include "host/proxy/system/process.h"

namespace proxy {
namespace {

// An open with O_NONBLOCK fails where another would wait. Its next try must not meet a new lease.
constexpr std::chrono::seconds time_to_try_again{3};

} // namespace

Openers::Openers(const Image& image) : image_(image), knocks_(receive_signals({SIGIO})) {}

bool Openers::are_held() {
    if (state_ == State::free && !image_.read_only() && Clock::now() >= free_until_ &&
        fcntl(image_.file().get(), F_SETLEASE, F_WRLCK) == 0) {
        state_ = State::held;
    }
    return state_ == State::held || state_ == State::behind_umount || image_.read_only();
}

void Openers::note_knock() {
    if (!read_available(knocks_).empty() && state_ == State::held) {
        state_ = State::waiting;
    }
}

void Openers::let_in() {
    fcntl(image_.file().get(), F_SETLEASE, F_UNLCK);
    state_ = State::free;
    free_until_ = Clock::now() + time_to_try_again;
}

} // namespace proxy
