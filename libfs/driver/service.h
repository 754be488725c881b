// A server of the stack that exports no files. Its handler derives from Service, and gives
// protocol::Server and protocol::Inspect to idl::serve beside its own interface.
#pragma once

#include <protocol/server.h>
#include <task/id.h>

#include <map>
#include <string>

#include "libfs/common/types.h"

namespace driver {

class Service {
public:
    Service() = default;
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    virtual ~Service() = default;

    // Lets the servers above start.
    static void announce_start();

    // The connection names no file. It makes the caller a client, if the stack has put it here.
    fs::Result<fs::FileId> connect(l4::ThreadId caller, l4::Word holder, l4::Word on,
                                   l4::Word principal);
    void task_ended(l4::ThreadId caller, l4::Word task);
    fs::Result<void> stop(l4::ThreadId caller);
    void wake(l4::ThreadId /*caller*/) {}

    fs::Result<protocol::Statistics> statistics(l4::ThreadId caller) const;
    fs::Result<void> reset_statistics(l4::ThreadId caller);
    static fs::Result<protocol::Inspect::CapabilitiesReply> capabilities(l4::ThreadId caller,
                                                                         l4::Word position);
    static fs::Result<std::string_view> path_of(l4::ThreadId caller, l4::Word capability);

protected:
    // Begins each request. Gives the path of the client's `on`, which says what it may do.
    [[nodiscard]] fs::Result<std::string_view> admit(l4::ThreadId caller);

    virtual void forget(task::Id /*ended*/) {}
    virtual void shut_down() {}

private:
    std::map<task::Id, std::string> clients_;
    std::uint64_t requests_ = 0;
    bool is_stopped_ = false;
};

} // namespace driver
