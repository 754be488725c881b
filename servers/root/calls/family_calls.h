// The Family interface.
#pragma once

#include <idl/dispatch.h>
#include <protocol/family.h>

#include "servers/root/supervision/supervisor.h"

namespace root {

class FamilyCalls {
public:
    explicit FamilyCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    idl::Deferrable<void> await_bell(l4::ThreadId caller, l4::Word seen);
    protocol::Result<void> ring_bell(l4::ThreadId caller, l4::Word id);
    protocol::Result<protocol::EndedChild> reap(l4::ThreadId caller, std::int64_t whom);
    protocol::Result<bool> send_signal(l4::ThreadId caller, std::int64_t whom, l4::Word number);
    idl::Deferrable<void> die_of(l4::ThreadId caller, l4::Word number);

private:
    protocol::Result<Task*> member(l4::ThreadId caller);
    [[nodiscard]] bool descends(const Task& task, const Task& ancestor) const;

    Supervisor& supervisor_;
};

} // namespace root
