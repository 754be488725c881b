// The Lifecycle interface.
#pragma once

#include <idl/dispatch.h>
#include <protocol/lifecycle.h>

#include "servers/root/supervision/supervisor.h"

namespace root {

class LifecycleCalls {
public:
    explicit LifecycleCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    idl::Deferrable<protocol::ServerLocation> locate(l4::ThreadId caller, l4::Word on);
    protocol::Result<protocol::Lifecycle::VouchReply> vouch(l4::ThreadId caller, l4::Word id,
                                                            l4::Word on, l4::Word principal);
    protocol::Result<void> vouch_operator(l4::ThreadId caller, l4::Word id);
    protocol::Result<void> started(l4::ThreadId caller, l4::Word per_app);
    idl::Deferrable<void> failed(l4::ThreadId caller, l4::Word error, l4::Word on);
    protocol::Result<void> choose(l4::ThreadId caller, std::string_view type);
    protocol::Result<protocol::Lifecycle::StandingOfReply> standing_of(l4::ThreadId caller,
                                                                       std::string_view label);

private:
    protocol::Result<WiredServer*> server_of(l4::ThreadId caller);
    protocol::Result<WiredServer*> starting_server_of(l4::ThreadId caller);

    // Whether the calls of `principal` go on down from `server` under the principal's label.
    bool acts_for(const WiredServer& server, const TaskRecord& principal);

    Supervisor& supervisor_;
};

} // namespace root
