// The Spawn interface.
#pragma once

#include <protocol/spawn.h>

#include "servers/root/supervision/supervisor.h"

namespace root {

class SpawnCalls {
public:
    explicit SpawnCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    protocol::Result<l4::Word> create(l4::ThreadId caller, std::string_view name,
                                      std::string_view app);
    protocol::Result<void> load(l4::ThreadId caller, l4::Word id, std::span<const std::byte> piece);
    protocol::Result<void> start(l4::ThreadId caller, l4::Word id,
                                 const protocol::LaunchFiles& files, l4::Word argument_count,
                                 std::span<const char> strings);
    protocol::Result<void> load_built_in(l4::ThreadId caller, l4::Word id, l4::Word which);
    protocol::Result<void> bequeath(l4::ThreadId caller, l4::Word id, std::int64_t group,
                                    l4::Word caught, l4::Word ignored,
                                    std::span<const std::byte> legacy);
    protocol::Result<void> discard(l4::ThreadId caller, l4::Word id);

private:
    protocol::Result<Task*> child_of(l4::ThreadId caller, l4::Word id);
    protocol::Result<Task*> unstarted_child_of(l4::ThreadId caller, l4::Word id);

    Supervisor& supervisor_;
};

} // namespace root
