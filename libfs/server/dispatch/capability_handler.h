// idl/capability.idl and idl/lease.idl
#pragma once

#include <protocol/capability.h>
#include <protocol/lease.h>

#include "libfs/server/exports/exports.h"

namespace fs {

class CapabilityHandler {
public:
    using Word = l4::Word;

    explicit CapabilityHandler(Exports& exports) : exports_(exports) {}

    Result<void> close(l4::ThreadId caller, CapabilityId id);
    Result<CapabilityId> delegate(l4::ThreadId caller, CapabilityId id, Word task, Rights rights,
                                  Account account);
    Result<protocol::Capability::DelegateExtentsReply>
    delegate_extents(l4::ThreadId caller, CapabilityId id, Word task, Rights rights,
                     Account account, Offset start, std::span<const Extent> extents);
    Result<void> hand_over(l4::ThreadId caller, CapabilityId id, Word task);
    Result<Word> revoke(l4::ThreadId caller, CapabilityId id, CapabilityId child_id);
    Result<Word> collect_written(l4::ThreadId caller, CapabilityId id, CapabilityId child_id);
    Result<protocol::Capability::ExtentsReply> extents(l4::ThreadId caller, CapabilityId id);
    Result<Word> lease(l4::ThreadId caller, CapabilityId id);
    Result<Word> reserve(l4::ThreadId caller, CapabilityId id, Offset length);
    Result<Word> measure(l4::ThreadId caller, CapabilityId id, Word number, Word stops);
    Result<void> claim(l4::ThreadId caller, CapabilityId id, Account owner, Offset offset,
                       Offset length, Word writes);

private:
    Result<Capability*> child_of(l4::ThreadId caller, CapabilityId id, CapabilityId child_id);

    Exports& exports_;
    std::vector<Extent> extents_; // a reply points into it until it is sent
};

} // namespace fs
