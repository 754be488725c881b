#include "servers/root/supervision/director.h"

#include <protocol/lifecycle.h>
#include <protocol/server.h>

#include <array>
#include <utility>

#include "servers/root/tasks/own_thread.h"
#include "servers/root/tasks/task.h"

namespace root {
namespace {

constexpr l4::Time stuck_server_patience = l4::Time::period(500'000);

std::array<std::byte, 32 * 1024> director_stack;

void print_as(l4::Word kind, std::string_view text) {
    using task::console::Stream;
    print(kind == protocol::order_log ? Stream::log : Stream::error, text);
}

l4::Word error_of(const auto& result) {
    return result ? 0 : std::to_underlying(result.error());
}

[[noreturn]] void direct() {
    const protocol::Direction::Client service{l4::kip().root_task_id()};
    std::array<char, Line::capacity> buffer;
    while (const auto next = service.next_order(buffer)) {
        const auto [kind, thread, app] = next->order;
        const l4::Time patience =
            kind == protocol::order_try_stop ? stuck_server_patience : l4::Time::never();
        const protocol::Server::Client server{{thread},
                                              l4::Timeouts::make(patience, l4::Time::never())};
        if (kind == protocol::order_log || kind == protocol::order_report) {
            print_as(kind, {next->text.data(), next->text.size()});
        } else if (kind == protocol::order_connect) {
            const auto connection = server.connect(app, 0, protocol::own_principal);
            static_cast<void>(
                service.connected(error_of(connection), connection.value_or(protocol::FileId{})));
        } else {
            static_cast<void>(service.stopped(error_of(server.stop())));
        }
    }
    give_up(Status::crash, Line{"the director got no order"});
}

} // namespace

bool Director::start() {
    return start_own_thread(OwnThread::director, "root/director", direct, director_stack,
                            priority::director);
}

void Director::waits() {
    waiting_ = true;
    feed();
}

void Director::order(const protocol::DirectorOrder& order, std::string_view text) {
    waiting_ = false;
    static_cast<void>(
        protocol::Direction::reply_next_order(id_of(OwnThread::director), {{order, text}}));
}

void Director::print_rest() const {
    for (const Text& text : texts_) {
        print_as(text.kind, text.line);
    }
}

void Director::queue(l4::Word kind, const Line& line) {
    texts_.push_back({kind, std::string{line.text()}});
    feed();
}

void Director::feed() {
    if (waiting_ && !texts_.empty()) {
        order({.kind = texts_.front().kind}, texts_.front().line);
        texts_.erase(texts_.begin());
    }
}

} // namespace root
