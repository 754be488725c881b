// Serves idl/media.idl.
#pragma once

#include <protocol/media.h>

#include "servers/root/supervision/supervisor.h"

namespace root {

class MediaCalls {
public:
    explicit MediaCalls(Supervisor& supervisor) : supervisor_(supervisor) {}

    protocol::Result<void> tell(l4::ThreadId caller, std::span<const char> fact);
    protocol::Result<l4::Word> edition(l4::ThreadId caller);
    protocol::Result<protocol::Media::ShownReply> shown(l4::ThreadId caller, l4::Word index);

    protocol::Result<void> begin_turn(l4::ThreadId caller);
    protocol::Result<void> end_turn(l4::ThreadId caller);
    protocol::Result<void> leave_turn(l4::ThreadId caller);
    protocol::Result<protocol::Media::RecipeReply> recipe(l4::ThreadId caller, l4::Word index);
    protocol::Result<void> add(l4::ThreadId caller, std::string_view recipe, std::string_view name,
                               std::string_view on, std::span<const char> arguments);
    protocol::Result<void> check_running(l4::ThreadId caller, std::string_view name);
    protocol::Result<std::span<const char>> fact(l4::ThreadId caller, std::string_view name,
                                                 l4::Word index);
    protocol::Result<void> show(l4::ThreadId caller, std::string_view name, std::string_view point,
                                l4::Word read_only);
    protocol::Result<void> remove(l4::ThreadId caller, std::string_view name);

private:
    protocol::Result<void> may_look(l4::ThreadId caller);
    protocol::Result<Additions*> turn_of(l4::ThreadId caller);
    protocol::Result<const WiredServer*> server_named(l4::ThreadId caller, std::string_view name);

    Supervisor& supervisor_;
};

} // namespace root
