// The Spawn interface.
#pragma once

#include <idl/dispatch.h>
#include <protocol/spawn.h>

#include "servers/root/supervision/supervisor.h"

namespace root {

class SpawnCalls {
public:
    explicit SpawnCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    protocol::Result<l4::Word> create(l4::ThreadId caller, std::string_view name);
    protocol::Result<void> load(l4::ThreadId caller, l4::Word id, std::span<const std::byte> piece);
    protocol::Result<void> start(l4::ThreadId caller, l4::Word id,
                                 const protocol::LaunchFiles& files, l4::Word argument_count,
                                 std::span<const char> strings);
    idl::Deferrable<protocol::Spawn::WaitReply> wait(l4::ThreadId caller, l4::Word id);
    protocol::Result<void> discard(l4::ThreadId caller, l4::Word id);

private:
    protocol::Result<Task*> child_of(l4::ThreadId caller, l4::Word id);
    protocol::Result<Task*> unstarted_child_of(l4::ThreadId caller, l4::Word id);

    Supervisor& supervisor_;
};

} // namespace root
