#include "servers/root/death_notices.h"

#include <protocol/server.h>

#include "servers/root/interrupts.h"

namespace root {

void DeathNotices::deliver(task::Id caller) {
    std::erase_if(pending_, [caller](const Notice& notice) {
        if (task::id_of(notice.server.raw) == caller || interrupts::is_waiting(notice.server)) {
            return false;
        }
        const protocol::Server::Client server{notice.server, l4::Timeouts::zero()};
        const auto sent = server.task_ended(notice.ended.raw);
        return sent || sent.error() == protocol::Error::server_gone;
    });
}

} // namespace root
