#include "servers/root/supervision/death_notices.h"

#include <protocol/director.h>
#include <protocol/server.h>

#include <array>
#include <utility>

#include "servers/root/tasks/own_thread.h"
#include "servers/root/tasks/task.h"

namespace root {
namespace {

std::array<std::byte, 4096> courier_stack;

[[noreturn]] void carry_notices() {
    constexpr auto patience = l4::Timeouts::make(l4::Time::period(500'000), l4::Time::never());
    const protocol::Direction::Client service{l4::kip().root_task_id()};
    for (bool delivered = false;;) {
        if (const auto notice = service.next_notice(delivered ? 1 : 0)) {
            delivered = protocol::Server::Client{{notice->server}, patience}
                            .task_ended(notice->ended)
                            .has_value();
        }
    }
}

} // namespace

bool DeathNotices::start_courier() {
    return start_own_thread(OwnThread::courier, "root/courier", carry_notices, courier_stack,
                            priority::director);
}

bool DeathNotices::send(const Notice& notice) {
    const protocol::Server::Client server{notice.server, l4::Timeouts::zero()};
    const auto sent = server.task_ended(notice.ended.raw);
    return sent || sent.error() == protocol::Error::server_gone;
}

std::vector<task::Id> DeathNotices::withdraw(l4::ThreadId server) {
    std::vector<task::Id> unheard;
    std::erase_if(pending_, [&](const Notice& notice) {
        if (notice.server == server) {
            unheard.push_back(notice.ended);
        }
        return notice.server == server;
    });
    return unheard;
}

void DeathNotices::give_courier(Notice notice) {
    courier_waiting_ = false;
    carried_ = notice;
    last_visited_ = notice.server;
    static_cast<void>(protocol::Direction::reply_next_notice(
        id_of(OwnThread::courier), {{notice.server.raw, notice.ended.raw}}));
}

void DeathNotices::recall_courier() {
    if (carried_) {
        l4::exchange_registers(id_of(OwnThread::courier), {.control = l4::exchange::sending});
    }
}

void DeathNotices::courier_waits(bool delivered) {
    if (const auto carried = std::exchange(carried_, {}); carried && delivered) {
        std::erase(pending_, *carried);
    }
    courier_waiting_ = true;
}

} // namespace root
