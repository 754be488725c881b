// Tells the servers which tasks have ended, without ever waiting for one of them.
//
// An idle server gets its notices at once. One that clients keep busy may never be idle, so a
// thread of the root task, the courier, stands in its queue with one notice at a time.
#pragma once

#include <l4/types.h>
#include <task/id.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

namespace root {

class DeathNotices {
public:
    struct Notice {
        l4::ThreadId server;
        task::Id ended;
        task::Id app; // that the task belonged to, if any

        friend bool operator==(const Notice&, const Notice&) = default;
    };

    [[nodiscard]] static bool start_courier();

    void post(l4::ThreadId server, task::Id ended, task::Id app = {}) {
        pending_.push_back({server, ended, app});
    }

    // Sends to each server that `may_send` allows and that is ready for it.
    void deliver(auto may_send) {
        std::erase_if(pending_, [&](const Notice& notice) {
            return may_send(notice.server) && send(notice);
        });
    }

    void drop(auto is_about) {
        std::erase_if(pending_, [&](const Notice& notice) { return is_about(notice.ended); });
    }

    // Drops the notices to a server that has ended, and says whom they were about.
    [[nodiscard]] std::vector<task::Id> withdraw(l4::ThreadId server);

    // Sends the courier off, if it is there. It takes the servers in turn, but first those notices
    // that are `urgent`.
    void send_courier(auto urgent) {
        const auto rank = [&](const Notice& notice) {
            return std::tuple{!urgent(notice), notice.server.raw <= last_visited_.raw,
                              notice.server.raw};
        };
        if (courier_waiting_ && !pending_.empty()) {
            give_courier(std::ranges::min(pending_, {}, rank));
        }
    }

    // Takes the courier out of the queue that it stands in.
    void recall_courier();
    void courier_waits(bool delivered);

    [[nodiscard]] const std::vector<Notice>& pending() const { return pending_; }

private:
    static bool send(const Notice& notice);
    void give_courier(Notice notice);

    bool courier_waiting_ = false;
    std::optional<Notice> carried_;
    l4::ThreadId last_visited_;
    std::vector<Notice> pending_;
};

} // namespace root
