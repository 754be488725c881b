#include "host/proxy/watchers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace proxy {
namespace {

void tell(const Descriptor& connection, const std::string& text) {
    send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool has_left(const Descriptor& connection) {
    pollfd state{.fd = connection.get()};
    return poll(&state, 1, 0) != 0;
}

} // namespace

bool is_users_own(const Descriptor& connection) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == getuid() || peer.uid == 0);
}

Watchers::Watchers(Descriptor listener) : listener_(std::move(listener)) {
    if (listener_.is_open()) {
        must(fcntl(listener_.get(), F_SETFL, O_NONBLOCK), "the listener");
    }
}

void Watchers::admit(bool has_failed) {
    std::erase_if(connections_, has_left);
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (is_users_own(connection)) {
        tell(connection, has_failed ? "failed\n" : "serving\n");
        connections_.push_back(std::move(connection));
    }
}

// The socket's name is free before anyone hears, so they can mount there again.
void Watchers::tell_end(int status, bool has_failed, std::string_view news) {
    listener_.close();
    for (const Descriptor& connection : std::exchange(connections_, {})) {
        tell(connection,
             std::to_string(status) + (has_failed ? " failed\n" : "\n") + std::string(news));
    }
}

} // namespace proxy
