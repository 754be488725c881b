// A client's end of a driver::Service, which outlives that server's restarts.
#pragma once

#include <task/restart.h>

#include "libfs/common/types.h"

namespace driver {

template <typename Interface>
class Link {
public:
    explicit Link(std::size_t on) : on_(on) {}

    // Gives `request` a client stub. If the server dies meanwhile, its successor is asked.
    auto call(auto request) -> decltype(request(std::declval<typename Interface::Client>())) {
        for (;; server_ = l4::ThreadId::nil()) {
            if (server_.is_nil()) {
                server_ = TRY(task::connect(on_)).location.thread;
            }
            auto answer = request(typename Interface::Client{server_});
            if (answer || answer.error() != fs::Error::server_gone) {
                return answer;
            }
        }
    }

private:
    std::size_t on_;
    l4::ThreadId server_ = l4::ThreadId::nil();
};

} // namespace driver
