// The Stack interface.
#pragma once

#include <idl/dispatch.h>
#include <protocol/stack.h>

#include <string>

#include "servers/root/supervision/supervisor.h"

namespace root {

class StackCalls {
public:
    explicit StackCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    protocol::Result<protocol::Stack::ServerReply> server(l4::ThreadId caller, l4::Word index);
    protocol::Result<std::string_view> server_on(l4::ThreadId caller, l4::Word index,
                                                 l4::Word position);
    protocol::Result<std::string_view> name_of(l4::ThreadId caller, l4::Word id);
    protocol::Result<l4::Word> find(l4::ThreadId caller, std::string_view name);
    protocol::Result<void> kill(l4::ThreadId caller, l4::Word id);
    idl::Deferrable<void> power_off(l4::ThreadId caller, l4::Word status);
    protocol::Result<void> cycle_power(l4::ThreadId caller, l4::Word id);

private:
    protocol::Result<const WiredServer*> server_at(l4::ThreadId caller, l4::Word index);
    // For an operator's call.
    protocol::Result<WiredServer*> victim(l4::ThreadId caller, l4::Word id);
    // Null unless the caller is an operator.
    Task* operator_of(l4::ThreadId caller);

    Supervisor& supervisor_;
    std::string reply_;
};

} // namespace root
