// idl/subtree.idl
#pragma once

#include "libfs/server/dispatch/directory_handler.h"

namespace fs {

class SubtreeHandler {
public:
    using Word = l4::Word;
    using Replies = protocol::Subtree;

    SubtreeHandler(Exports& exports, DirectoryHandler& directories)
        : exports_(exports), directories_(directories) {}

    Result<protocol::Entrance> enter(l4::ThreadId caller, CapabilityId id, Word task, Rights rights,
                                     Word uses, std::span<const std::uint32_t> fences,
                                     std::string_view path);
    Result<Replies::WatchDirectoryReply> watch_directory(l4::ThreadId caller, CapabilityId id,
                                                         Word counter, std::string_view path);
    Result<Replies::OpenBeneathReply> open_beneath(l4::ThreadId caller, CapabilityId id,
                                                   Rights rights, Word flags,
                                                   const protocol::Creation& made, Word tray,
                                                   Offset length, Offset size,
                                                   std::string_view path);
    Result<Replies::ListBeneathReply> list_beneath(l4::ThreadId caller, CapabilityId id,
                                                   Word position, Word lookups);
    Result<std::span<const Word>> filter_names(l4::ThreadId caller, CapabilityId id, Word lookups);

private:
    Result<Subtree*> authorize_listing(l4::ThreadId caller, CapabilityId id, Word lookups);
    Result<Capability*> authorize_route(l4::ThreadId caller, CapabilityId id, Rights needed);
    Result<CapabilityId> add_route(Capability& parent, Origin origin, task::Id holder,
                                   Rights rights, const std::shared_ptr<Object>& route);

    Exports& exports_;
    DirectoryHandler& directories_;
    std::vector<Word> filter_; // a reply points into it until it is sent
};

} // namespace fs
