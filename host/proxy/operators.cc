#include "host/proxy/operators.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "host/proxy/watchers.h"

namespace proxy {
namespace {

std::string_view take_text(fs::ConstBytes& bytes, std::size_t length) {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), length);
    bytes = bytes.subspan(length);
    return text;
}

// The operator holds the directory, so the kernel has looked each name up.
NodePointer directory_at(NodePointer node, std::string_view path) {
    while (node != nullptr && !path.empty()) {
        node = node->child(std::string(fs::take_name(path)));
    }
    return node;
}

} // namespace

Operators::Operators(Tree& tree, Workers& workers, Settings& settings)
    : tree_(tree), workers_(workers), settings_(settings),
      listener_(std::move(settings.operators.listener)) {
    if (listener_.is_open()) {
        must(fcntl(listener_.get(), F_SETFL, O_NONBLOCK), "the operators' listener");
    }
}

void Operators::call(std::string_view address) {
    Descriptor connection(must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "socket"));
    sockaddr_un place{.sun_family = AF_UNIX};
    const std::size_t length = address.copy(&place.sun_path[1], sizeof place.sun_path - 1);
    if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&place),
                offsetof(sockaddr_un, sun_path) + 1 + length) == 0) {
        admit(std::move(connection));
    }
}

void Operators::admit(Descriptor connection) {
    const std::string& greeting = settings_.operators.greeting;
    if (is_users_own(connection) &&
        send(connection.get(), greeting.data(), greeting.size(), MSG_DONTWAIT) > 0) {
        connection_ = std::move(connection);
        request_.resize(sizeof(Header) + protocol::max_path + protocol::max_command_words +
                        protocol::max_command_bytes);
    }
}

int Operators::descriptor() const {
    return is_answering_ ? -1 : is_serving() ? connection_.get() : listener_.get();
}

void Operators::serve() {
    if (!is_serving()) {
        return admit(Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    }
    const ssize_t length =
        recv(connection_.get(), request_.data(), request_.size(), MSG_DONTWAIT | MSG_TRUNC);
    Header header{};
    std::memcpy(&header, request_.data(), sizeof header);
    if (length < ssize_t(sizeof header + header.path_length + header.words_length) ||
        length > std::ssize(request_)) {
        return connection_.close();
    }
    is_answering_ = true;
    const bool collects = session != nullptr && (header.flags & needs_dirty_pages) != 0;
    after(collects ? session->let_go() : nullptr, [this, header, length] {
        relay(header, std::span(request_).first(length).subspan(sizeof header));
    });
}

void Operators::relay(const Header& header, fs::ConstBytes rest) {
    const NodePointer top = directory_at(tree_.root(), take_text(rest, header.path_length));
    const std::string_view words = take_text(rest, header.words_length);
    if (top == nullptr) {
        return reply({ENOENT});
    }
    if ((header.flags & carries_out) == 0) {
        const fs::call::Inquire inquire{.position = header.position, .words = words};
        return tree_.ask(top, nullptr, inquire, [this](const auto& told) {
            told ? reply({0, told->outcome, told->next}, told->answer)
                 : reply({std::uint64_t(told.error())});
        });
    }
    const bool lapses = (header.flags & changes_files) != 0;
    // One that fails may have done a part.
    tree_.carry_out(top, {.data = rest, .words = words}, lapses, [=, this](const Result<>& done) {
        after(session != nullptr && lapses ? session->lapse() : nullptr,
              [=, this] { reply({std::uint64_t(done ? 0 : done.error())}); });
    });
}

// The kernel may need answers before the work can end, and those may need the other workers.
void Operators::after(Workers::Work work, const std::function<void()>& then) {
    work ? workers_.start(std::move(work), [then](Result<> /*result*/) { then(); }) : then();
}

void Operators::reply(const Reply& reply, fs::ConstBytes answer) {
    std::array parts{iovec{const_cast<Reply*>(&reply), sizeof reply},
                     iovec{const_cast<std::byte*>(answer.data()), answer.size()}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    if (sendmsg(connection_.get(), &message, MSG_DONTWAIT) < 0) {
        connection_.close();
    }
    is_answering_ = false;
}

} // namespace proxy
